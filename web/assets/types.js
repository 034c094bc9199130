// The shapes of the gateway's JSON, and of what the console keeps.

/**
 * @typedef {"planned" | "awaiting_approval" | "running" | "paused" | "succeeded" | "failed"
 *   | "timed_out" | "cancelled" | "denied" | "error" | "skipped" | "lost"} Status
 */

/** @typedef {{name: string, operator: boolean, viewer?: boolean, hosts?: string[], advisor: boolean, version: string}} Identity */

/**
 * @typedef {object} Host
 * @property {string} name
 * @property {string} mode
 * @property {boolean} allow_network
 * @property {string} [address]
 * @property {string} [user]
 * @property {string} [workspace]
 * @property {string[]} [groups]
 */

/**
 * @typedef {object} Session
 * @property {string} id
 * @property {string} caller
 * @property {string} host
 * @property {string} user
 * @property {string} name
 * @property {string} cwd
 * @property {string} last_used
 * @property {boolean} [link_down]
 * @property {{id: string, command: string, status: Status, started_at: string}} [run]
 */

/** @typedef {{host: string, user: string, session: string, cwd: string, batch?: number}} Target */

/**
 * @typedef {object} Approval A plan that waits for a person.
 * @property {string} id
 * @property {string} caller
 * @property {string} action
 * @property {string} command
 * @property {string} [stdin]
 * @property {string} [diff]
 * @property {Record<string, string>} [env]
 * @property {string} [owner]
 * @property {string} [intent]
 * @property {boolean} [tty]
 * @property {number} [timeout_seconds]
 * @property {boolean} [unseen] it is typed input that is not shown
 * @property {Target[]} targets
 * @property {number} [batches]
 * @property {number} [max_failures]
 * @property {{scope: string, covers: string}[]} [offers]
 * @property {number} [grant_seconds]
 * @property {string} [barred] why this operator may not approve it
 * @property {string} risk
 * @property {string[] | null} effects
 * @property {string[] | null} reasons
 * @property {string} expires_at
 */

/** @typedef {{approve: boolean, reason?: string, for?: string, scope?: string}} Answer */

/** @typedef {{id: string, caller: string, command: string, hosts: string[], expires_at: string}} Approved */

/**
 * @typedef {object} Grant
 * @property {string} id
 * @property {string} caller
 * @property {string} scope
 * @property {string} covers
 * @property {{host: string, user: string}[]} targets
 * @property {{who: string}} by
 * @property {string} expires_at
 */

/**
 * @typedef {object} Snapshot
 * @property {(Event & {output?: Event[]})[]} [runs]
 * @property {Approval[]} [approvals]
 * @property {Approved[]} approved
 * @property {Session[]} sessions
 * @property {Host[]} hosts
 * @property {Grant[]} grants
 * @property {string} tag
 */

/**
 * @typedef {object} PlanArguments Those of terminal_plan.
 * @property {string} command
 * @property {string} [host]
 * @property {string[]} [hosts]
 * @property {number} [batch_size]
 * @property {string} [session]
 * @property {string} [cwd]
 * @property {number} [timeout_seconds]
 * @property {Record<string, string>} [env]
 * @property {string} [stdin]
 * @property {boolean} [tty]
 */

/**
 * @typedef {object} Plan
 * @property {string} id
 * @property {"allow" | "ask" | "deny"} decision
 * @property {string[] | null} effects
 * @property {string} risk
 * @property {string} reason
 * @property {string} [reason_code]
 * @property {string[]} [reasons]
 * @property {string} [command]
 * @property {string} [host]
 * @property {string} [session]
 * @property {string} [cwd]
 * @property {string} [mode]
 * @property {string} [notice]
 * @property {Plan[]} [plans] one for each host of a call on many
 */

/**
 * @typedef {object} Result
 * @property {string} [id]
 * @property {Status} status
 * @property {number} [exit_code]
 * @property {string} [signal]
 * @property {string} stdout
 * @property {string} stderr
 * @property {boolean} truncated
 * @property {string} [host]
 * @property {string} [session]
 * @property {string} [reason]
 * @property {Result[]} [results] one for each host of a call on many
 */

/**
 * @typedef {object} Event
 * @property {"plan" | "approval" | "start" | "link" | "output" | "screen" | "finish" | "gap"} type
 * @property {string} time
 * @property {string} id
 * @property {string} [call_id]
 * @property {number} [batch]
 * @property {number} [batches]
 * @property {string} [started_at]
 * @property {"down" | "up"} [link]
 * @property {string} [signal]
 * @property {string} [reason_code]
 * @property {string} caller
 * @property {string} [host]
 * @property {string} [session]
 * @property {string} [command]
 * @property {Status} [status]
 * @property {number} [exit_code]
 * @property {string} [reason]
 * @property {"stdout" | "stderr"} [stream]
 * @property {string} [text]
 * @property {number} [offset]
 * @property {number} [end]
 * @property {number} [skipped]
 */

/** @typedef {{kind: "stdout" | "stderr" | "gap", text: string}} Chunk */

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string} host
 * @property {Status} status
 * @property {Chunk[]} output
 * @property {number} kept the characters in output
 * @property {{stdout: number, stderr: number}} have how far each stream is accounted for
 * @property {boolean} [clipped] the start of the output has been let go
 * @property {string} [screen] what its terminal shows beyond the output
 * @property {number} [batch]
 * @property {boolean} [linkDown]
 * @property {Event} [end] its finish
 */

/**
 * @typedef {object} Call A run, or the runs of one command on many hosts.
 * @property {string} id
 * @property {string} caller
 * @property {Map<string, Run>} runs
 * @property {number} version goes up with every change
 * @property {string} [command]
 * @property {string} [session]
 * @property {string} [startedAt]
 * @property {number} [batches]
 * @property {Approved} [approved] if that is all that is known of it
 */

/**
 * @typedef {object} Receipt As the ledger holds it, never a redacted one.
 * @property {string} id
 * @property {number} seq
 * @property {string} prev
 * @property {string} [parent_id]
 * @property {string} [gateway]
 * @property {string} [intent]
 * @property {string} [reason_code]
 * @property {string} [stdin]
 * @property {string} [diff]
 * @property {string} [stdout_kept_sha256]
 * @property {string} [stderr_kept_sha256]
 * @property {string} action
 * @property {string} caller
 * @property {string} host
 * @property {string} user
 * @property {string} session
 * @property {string} cwd
 * @property {string} command
 * @property {string[] | null} env_names
 * @property {string} mode
 * @property {string} risk
 * @property {string[] | null} effects
 * @property {string} decision
 * @property {{who?: string, how: string, when: string, grant?: string} | null} approval
 * @property {string} confinement
 * @property {Status} status
 * @property {string} reason
 * @property {string} started_at
 * @property {string} finished_at
 * @property {number} duration_ms
 * @property {number | null} exit_code
 * @property {string} signal
 * @property {string} stdout
 * @property {string} stderr
 * @property {number} stdout_bytes
 * @property {number} stderr_bytes
 * @property {boolean} output_truncated
 * @property {{ed25519: string, hmac_sha256: string, key_id: string}} signature
 */

/**
 * @typedef {object} ReceiptPage
 * @property {Receipt[]} receipts newest first
 * @property {{seq: number, problem: string}[]} [flagged] rows that fail their check
 * @property {number} [next] where the search goes on
 */

/** @typedef {{valid: boolean, id?: string, reason?: string, checked: "body" | "ledger"}} Verdict */

/** @typedef {{id: string, title: string, description: string, command: string}} Scenario */

/**
 * @typedef {object} Recipe
 * @property {string} id
 * @property {string} title
 * @property {string} intent
 * @property {string[]} prerequisites
 * @property {{mode: string, network: boolean, writes: boolean}} permissions
 * @property {string} risk
 * @property {{name: string, command: string}[]} steps
 * @property {string} expected_output
 */

/** @typedef {{name: string, command: string, expected_status: string, passed: boolean, result: Result}} StepResult */

/** @typedef {{id?: string, status: Status, passed?: boolean, reason?: string, steps?: StepResult[]}} RecipeResult */

export {};
