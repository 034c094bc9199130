// The runs that the console knows of, gathered into their calls.

import { bytes } from "./format.js";

/** @import {Call, Chunk, Event, Run, Snapshot, Status} from "./types.js" */

const keptRuns = 100; // of each kind that trimCalls tells apart
const keptCharacters = 32_000; // of one run's output
const keptChunks = 1000;

/** @type {Map<string, Call>} in the order in which they were asked for or last had a run end */
export const calls = new Map();

/** @param {{status: Status}} run */
export const isActive = ({ status }) => status === "running" || status === "paused";

/** @param {{status: Status}} run */
export const isOver = (run) => !isActive(run) && run.status !== "planned" && run.status !== "awaiting_approval";

/** @param {Call} call */
export const runsOf = (call) => [...call.runs.values()];

/** @param {Call | undefined} call */
export const hasBegun = (call) => !!call && runsOf(call).some((run) => isActive(run) || isOver(run));

/** @param {Call} call */
export const hasEnded = (call) => runsOf(call).every(isOver);

/**
 * @param {Run} run
 * @param {Chunk["kind"]} kind
 * @param {string} text
 */
function append(run, kind, text) {
  run.output.push({ kind, text });
  run.kept += text.length;
  while (run.kept > keptCharacters || run.output.length > keptChunks) {
    run.kept -= run.output.shift()?.text.length ?? 0;
    run.clipped = true;
  }
}

/**
 * @param {Run} run
 * @param {Event} event
 */
function addOutput(run, { stream = "stdout", text, offset = 0, end = 0, skipped = 0 }) {
  if (end <= run.have[stream]) return; // the snapshot had it
  const missed = Math.max(offset - run.have[stream], skipped);
  if (missed > 0) append(run, "gap", `${bytes(missed)} not shown`);
  if (text) append(run, stream, text);
  run.have[stream] = end;
}

/**
 * The first events after a snapshot may be older than it. They end in the same
 * state, and none reopens a run that is over.
 * @param {Event} event
 */
export function applyEvent(event) {
  const id = event.call_id ?? event.id;
  /** @type {Call} */
  const call = calls.get(id) ?? { id, caller: event.caller, runs: new Map(), version: 0 };
  /** @type {Run} */
  const run = call.runs.get(event.id) ?? { id: event.id, host: "", status: "planned", output: [], kept: 0, have: { stdout: 0, stderr: 0 } };
  if (run.end && event.type !== "output") return;
  if (event.type === "finish") calls.delete(id);
  calls.set(id, call);
  call.runs.set(run.id, run);
  call.version++;

  if (!hasBegun(call)) call.startedAt = event.started_at;
  Object.assign(call, { command: event.command ?? call.command, session: event.session, batches: event.batches });
  Object.assign(run, { host: event.host ?? "", batch: event.batch, status: event.status ?? run.status });
  if (event.link) run.linkDown = event.link === "down";
  if (event.type === "output") addOutput(run, event);
  if (event.type === "screen") run.screen = event.text;
  if (event.type === "finish") {
    if (event.skipped) append(run, "gap", `${bytes(event.skipped)} not shown`);
    Object.assign(run, { end: event, screen: "", linkDown: false });
  }
}

/** @param {NonNullable<Snapshot["runs"]>} runs */
export function replaceCalls(runs) {
  calls.clear();
  for (const { output = [], ...run } of runs.toSorted((a, b) => Date.parse(a.time) - Date.parse(b.time))) {
    [run, ...output].forEach(applyEvent);
  }
}

/**
 * Lets the oldest calls go, unless they are under way. Plans, the operator's
 * results and everyone else's are counted apart, so that none pushes another out.
 * @param {string} me
 */
export function trimCalls(me) {
  /** @type {Record<string, number>} */
  const counts = {};
  for (const call of [...calls.values()].reverse()) {
    const begun = hasBegun(call);
    if (begun && !hasEnded(call)) continue;
    const kind = [begun, call.caller === me].join();
    if (counts[kind] >= keptRuns) calls.delete(call.id);
    counts[kind] = (counts[kind] ?? 0) + call.runs.size;
  }
}
