// The shapes of the gateway's JSON, and of what the console keeps.

/**
 * @typedef {"planned" | "awaiting_approval" | "running" | "paused" | "succeeded" | "failed"
 *   | "timed_out" | "cancelled" | "denied" | "error" | "lost"} Status
 * "planned" is the console's own word for a plan that no one has executed.
 */

/** @typedef {{name: string, operator: boolean, advisor: boolean, version: string}} Identity */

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
 * @property {{id: string, command: string, status: Status, started_at: string}} [run]
 */

/**
 * @typedef {object} Approval A plan that waits for a person.
 * @property {string} id
 * @property {string} caller
 * @property {string} action
 * @property {string} command
 * @property {string} [stdin]
 * @property {string} [diff]
 * @property {Record<string, string>} [env]
 * @property {{host: string, user: string, session: string, cwd: string}[]} targets
 * @property {string} risk
 * @property {string[] | null} effects
 * @property {string[] | null} reasons
 * @property {string} expires_at
 */

/**
 * @typedef {object} Plan
 * @property {string} id
 * @property {"allow" | "ask" | "deny"} decision
 * @property {string[] | null} effects
 * @property {string} risk
 * @property {string} reason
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
 * @property {"plan" | "approval" | "start" | "output" | "finish"} type
 * @property {string} id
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
 * @property {number} [skipped]
 */

/** @typedef {{kind: "stdout" | "stderr" | "gap", text: string}} Chunk */

/**
 * @typedef {object} Run What the console has learnt of a run.
 * @property {string} id
 * @property {Status} status
 * @property {number} since when it began, or was first heard of
 * @property {Chunk[]} output
 * @property {Set<string>} heard the streams whose start is accounted for
 * @property {boolean} [clipped] the start of the output has been let go
 * @property {boolean} [settled] the output came whole with a result; events add nothing
 * @property {string} [caller]
 * @property {string} [host]
 * @property {string} [session]
 * @property {string} [command]
 * @property {number} [exitCode]
 * @property {string} [signal]
 * @property {string} [reason]
 */

/**
 * @typedef {object} Receipt As the ledger holds it, never a redacted one.
 * @property {string} id
 * @property {number} seq
 * @property {string} prev
 * @property {string} [parent_id]
 * @property {string} [gateway]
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
 * @property {{who?: string, how: string, when: string} | null} approval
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

/** @typedef {{status: Status, passed?: boolean, reason?: string, steps?: StepResult[]}} RecipeResult */

export {};
