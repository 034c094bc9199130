// What the console knows of the gateway. Each connection begins with a snapshot
// that replaces all of it. From then on events alone change the runs, and later
// snapshots alone change the rest, so no two sources race.

import { Failure, fetchSnapshot, subscribe } from "./api.js";
import { applyEvent, replaceCalls, trimCalls } from "./calls.js";
import { messageOf } from "./format.js";

/** @import {Approval, Approved, Grant, Host, Identity, Session, Snapshot} from "./types.js" */

const pollEveryMS = 1000;
const gatherMS = 30;
const redrawEveryMS = 200; // at most, so that a busy gateway leaves time for the keys

export const state = {
  /** @type {Identity} */
  me: { name: "", operator: false, advisor: false, version: "" },
  /** Why what is here may be out of date, or "" while it is current. */
  problem: "",
  /** When it was last known to be current. */
  asOf: 0,
  /** @type {Approval[]} */
  approvals: [],
  /** @type {Approved[]} */
  approved: [],
  /** @type {Session[]} */
  sessions: [],
  /** @type {Host[]} */
  hosts: [],
  /** @type {Grant[]} */
  grants: [],
};

const changes = new EventTarget();
let changePending = false;
let drawnAt = 0;

/**
 * Calls render now and after every change, until signal is aborted.
 * @param {AbortSignal} signal
 * @param {() => void} render
 */
export function observe(signal, render) {
  changes.addEventListener("change", render, { signal });
  render();
}

/** Has the views drawn again. Many changes in a row cause one redraw. */
export function changed() {
  if (changePending) return;
  changePending = true;
  setTimeout(() => {
    [changePending, drawnAt] = [false, performance.now()];
    trimCalls(state.me.name);
    changes.dispatchEvent(new CustomEvent("change"));
  }, Math.max(gatherMS, drawnAt + redrawEveryMS - performance.now()));
}

/** @param {Snapshot} snapshot */
function take({ runs, tag, ...lists }) {
  if (runs) replaceCalls(runs);
  Object.assign(state, lists, { problem: "", asOf: Date.now() });
  changed();
  return tag;
}

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let wake = () => {};
let woken = new Promise((resolve) => (wake = () => resolve(null)));

/** Has the next snapshot taken at once. */
export const refresh = () => wake();

/**
 * @param {AbortSignal} signal
 * @param {string} tag
 */
async function poll(signal, tag) {
  for (;;) {
    await Promise.all([sleep(redrawEveryMS), Promise.race([woken, sleep(pollEveryMS)])]);
    woken = new Promise((resolve) => (wake = () => resolve(null)));
    tag = take(await fetchSnapshot(signal, tag));
  }
}

/**
 * Follows the gateway until the connection fails.
 * @param {AbortSignal} signal
 * @param {() => void} onCurrent
 */
async function connect(signal, onCurrent) {
  const readEvents = await subscribe(signal);
  const tag = take(await fetchSnapshot(signal, ""));
  onCurrent();
  await Promise.race([
    poll(signal, tag),
    readEvents((event) => {
      if (event.type === "gap") throw new Failure(0, "Another gateway was out of reach."); // so that a new snapshot is taken
      applyEvent(event);
      if (event.type === "approval" || event.type === "link") refresh();
      changed();
    }),
  ]);
}

/**
 * Follows the gateway for as long as the page lives.
 * @param {Identity} me
 * @param {() => void} onAttempt called whenever connecting has worked or failed
 */
export async function follow(me, onAttempt) {
  state.me = me;
  for (;;) {
    const connection = new AbortController();
    await connect(connection.signal, onAttempt).catch((error) => {
      state.problem = messageOf(error);
      if (error instanceof Failure && [401, 403].includes(error.status)) location.reload(); // back to the sign-in, which says why
    });
    connection.abort();
    changed();
    onAttempt();
    await sleep(pollEveryMS);
  }
}
