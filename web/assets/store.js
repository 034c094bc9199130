// What the console knows of the gateway, kept current by events and by polling.

import { callTool, Failure, fetchApprovals, readEvents, request } from "./api.js";
import { bytes } from "./format.js";

/** @import {Approval, Chunk, Event, Identity, Result, Run, Session, Status} from "./types.js" */

const pollEveryMS = 1500;
const keptRuns = 100;
const keptCharacters = 32_000; // of one run's output

export const state = {
  /** @type {Identity} */
  me: { name: "", operator: false, advisor: false, version: "" },
  /** Whether events are arriving. */
  live: false,
  /** Why the last poll failed, if it did. */
  problem: "",
  /** @type {Approval[]} */
  approvals: [],
  /** @type {Session[]} */
  sessions: [],
  /** @type {Map<string, Run>} oldest first */
  runs: new Map(),
};

const changes = new EventTarget();
let changePending = false;

/**
 * Calls render now and after every change, until signal is aborted.
 * @param {AbortSignal} signal
 * @param {() => void} render
 */
export function observe(signal, render) {
  changes.addEventListener("change", render, { signal });
  render();
}

// Many events in a row cause one redraw.
function changed() {
  if (changePending) return;
  changePending = true;
  setTimeout(() => {
    changePending = false;
    changes.dispatchEvent(new CustomEvent("change"));
  }, 40);
}

/** @param {Status} status */
export const isActive = (status) => status === "running" || status === "paused";

/** @param {Status} status */
export const isOver = (status) => !isActive(status) && status !== "planned" && status !== "awaiting_approval";

/** The runs that have started or ended: active ones first, then the newest. */
export function recentRuns() {
  const runs = [...state.runs.values()].reverse();
  return [...runs.filter((run) => isActive(run.status)), ...runs.filter((run) => isOver(run.status))];
}

/**
 * Records what one source says about a run. Sources race, so none may reopen a
 * run that is over, or blank what another has said.
 * @param {string} id
 * @param {Partial<Run>} facts
 */
function updateRun(id, facts) {
  const run = state.runs.get(id) ?? { id, status: "planned", since: Date.now(), output: [], heard: new Set() };
  const status = isOver(run.status) ? run.status : (facts.status ?? run.status);
  Object.assign(run, Object.fromEntries(Object.entries(facts).filter(([, value]) => value !== undefined)), { status });
  state.runs.set(id, run);
  for (const old of state.runs.values()) {
    if (state.runs.size <= keptRuns) break;
    if (!isActive(old.status)) state.runs.delete(old.id);
  }
  changed();
  return run;
}

/**
 * @param {Run} run
 * @param {Chunk["kind"]} kind
 * @param {string | undefined} text
 */
function append(run, kind, text) {
  if (!text) return;
  run.output.push({ kind, text });
  let kept = run.output.reduce((sum, chunk) => sum + chunk.text.length, 0);
  while (run.output.length > 1 && kept > keptCharacters) {
    kept -= run.output.shift()?.text.length ?? 0;
    run.clipped = true;
  }
}

/** @param {Event} event */
function applyEvent(event) {
  const { id, caller, host, session, command, status } = event;
  const run = updateRun(id, { caller, host, session, command, status });
  if (event.type === "start") run.heard.add("stdout").add("stderr");
  if (event.type === "finish") updateRun(id, { exitCode: event.exit_code, reason: event.reason });
  if (!run.settled) {
    const unheard = event.stream && !run.heard.has(event.stream) ? event.offset : event.skipped;
    if (unheard) append(run, "gap", `${bytes(unheard)} not shown`);
    if (event.stream) {
      run.heard.add(event.stream);
      append(run, event.stream, event.text);
    }
  }
  if (event.type === "approval") refresh();
}

/**
 * Records a tool's result. Its output counts only if no event brought any.
 * @param {Result} result
 */
export function recordResult(result) {
  result.results?.forEach(recordResult);
  if (!result.id) return;
  const { status, host, session, reason, signal } = result;
  const run = updateRun(result.id, { status, host, session, reason, signal, exitCode: result.exit_code });
  if (isOver(status) && run.output.length === 0) {
    append(run, "stdout", result.stdout);
    append(run, "stderr", result.stderr);
    run.settled = run.output.length > 0;
  }
}

/**
 * Reads how a run stands. Naming an offset leaves its owner's place in the
 * output where it is.
 * @param {string} id
 * @returns {Promise<Result>}
 */
const readFirstPage = (id) => callTool("read_terminal_output", { id, offset: 0, wait_seconds: 0 });

/**
 * Catches up with the runs that began or ended while no events were arriving.
 * @param {Session[]} sessions
 */
async function reconcile(sessions) {
  for (const { run: found, caller, host, name } of sessions) {
    if (!found || state.runs.has(found.id)) continue;
    const { command, status } = found;
    const run = updateRun(found.id, { caller, host, session: name, command, status, since: Date.parse(found.started_at) });
    const page = await readFirstPage(run.id);
    if (run.output.length > 0) continue;
    append(run, "stdout", page.stdout);
    if (page.stdout && !page.truncated) run.heard.add("stdout");
  }
  const current = new Set(sessions.map((session) => session.run?.id));
  for (const run of state.runs.values()) {
    if (!isActive(run.status) || current.has(run.id)) continue;
    const { status, reason, exit_code: exitCode } = await readFirstPage(run.id);
    updateRun(run.id, { status, reason, exitCode });
  }
}

// Refreshes overlap, and an older answer must not replace a newer one.
const refreshes = { begun: 0, shown: 0 };

/** Reads the present state. Other processes' approvals show up in no event. */
export async function refresh() {
  const turn = ++refreshes.begun;
  try {
    /** @type {[{sessions: Session[]}, Approval[]]} */
    const [{ sessions }, approvals] = await Promise.all([request("GET", "sessions"), state.me.operator ? fetchApprovals() : []]);
    if (turn < refreshes.shown) return;
    refreshes.shown = turn;
    Object.assign(state, { sessions, approvals, problem: "" });
    await reconcile(sessions);
  } catch (error) {
    state.problem = error instanceof Error ? error.message : String(error);
    if (error instanceof Failure && error.status === 401) location.reload(); // back to the sign-in, which says why
  }
  changed();
}

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function poll() {
  for (;;) {
    await sleep(pollEveryMS);
    await refresh();
  }
}

async function listen() {
  /** @param {boolean} live */
  const setLive = (live) => {
    state.live = live;
    changed();
  };
  for (;;) {
    // The poll reports why the gateway cannot be reached.
    await readEvents(() => setLive(true), applyEvent).catch(() => {});
    setLive(false);
    await sleep(pollEveryMS);
  }
}

/**
 * Follows the gateway for as long as the page lives.
 * @param {Identity} me
 */
export async function follow(me) {
  state.me = me;
  listen();
  await refresh();
  poll();
}
