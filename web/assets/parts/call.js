// A call as it happens: one run, or many hosts batch by batch, with its controls.

import { addressOf } from "../address.js";
import { callTool } from "../api.js";
import { calls, hasBegun, hasEnded, isOver, runsOf } from "../calls.js";
import { el, escapeInvisible, fill, h } from "../dom.js";
import { formatTime, joinWithDots, nameHosts } from "../format.js";
import { observe, state } from "../store.js";
import { steadyList } from "./list.js";
import { endingOf, runOutput, statusOf } from "./run.js";
import { action, linkButton, pill, prose, redrawer, toneOf } from "./widgets.js";

/** @import {Call, Result, Run} from "../types.js" */

/**
 * @param {string} id
 * @param {"pause" | "resume" | "cancel"} what
 */
export async function control(id, what) {
  /** @type {Result} */
  const result = await callTool("terminal_control", { id, action: what });
  if (result.id) return;
  const call = calls.get(id);
  if (!state.me.hosts || !call || call.runs.has(id)) throw new Error(result.reason);
  // The call reaches beyond this operator's hosts, so each of theirs is told by itself.
  await Promise.all(runsOf(call).filter((run) => !isOver(run)).map((run) => control(run.id, what)));
}

const inOrder = new Intl.Collator([], { numeric: true }).compare;

/** @param {Run[]} runs */
function failures(runs) {
  const failed = runs.filter((run) => isOver(run) && run.status !== "succeeded");
  return [...Map.groupBy(failed, (run) => joinWithDots(statusOf(run).replace("_", " "), endingOf(run)))].map(([how, alike]) =>
    h("p.meta", h("strong", alike.map(({ host }) => host).join(", ")), ": ", ...prose(how)));
}

/** A chip for each host of a call, which shows that host's output. */
function hostChips() {
  const [batches, trouble, heading] = [h("div.stack.tight"), h("div.stack.tight"), h("div.row")];
  const [drawBatches, drawTrouble, drawHeading] = [batches, trouble, heading].map(redrawer);
  const output = runOutput();
  const detail = h("div.stack", heading, output.element);
  /** @type {Map<string, HTMLElement>} by run */
  const chips = new Map();
  let chosen = "";
  /** @type {Call} */
  let shown;

  /** @param {Run} run */
  function chip({ id, host }) {
    const onclick = () => {
      chosen = chosen === id ? "" : id;
      update(shown);
    };
    const button = el("button", { type: "button", onclick }, host);
    chips.set(id, button);
    return button;
  }

  /** @param {Call} call */
  function update(call) {
    shown = call;
    const runs = runsOf(call).sort((a, b) => (a.batch ?? 0) - (b.batch ?? 0) || inOrder(a.host, b.host));
    drawBatches(runs.length, () => [...Map.groupBy(runs, (run) => run.batch)].map(([batch, members]) =>
      h("div.row.batch", !!batch && h("span.meta", `Batch ${batch} of ${call.batches}`), ...members.map(chip))));
    for (const run of runs) {
      const label = escapeInvisible(`${run.host}: ${statusOf(run).replace("_", " ")}`);
      Object.assign(chips.get(run.id) ?? {}, { className: `chip ${toneOf(statusOf(run))}`, title: label, ariaLabel: label, ariaPressed: String(run.id === chosen) });
    }
    drawTrouble(runs.filter((run) => run.end).length, () => failures(runs));
    const run = call.runs.get(chosen);
    detail.hidden = !run;
    if (!run) return;
    drawHeading([run.id, statusOf(run), !!run.end].join(), () =>
      [h("h2", run.host), pill(statusOf(run)), run.end && linkButton(`#/receipts/${run.id}`, "Receipt", "small push")]);
    output.update(run);
  }
  return { element: h("div.stack.output", batches, trouble, detail), update };
}

/** @param {Call} call */
function summaryOf(call) {
  if (call.approved) {
    const { hosts, expires_at: lapses } = call.approved;
    return { statuses: [["approved", "approved"]], about: joinWithDots(nameHosts(hosts), `waits for ${call.caller} to execute it, until ${formatTime(lapses)}`) };
  }
  const runs = runsOf(call);
  const statuses = [...Map.groupBy(runs, statusOf)].sort().map(([status, alike]) =>
    [status, `${call.runs.has(call.id) ? "" : `${alike.length} `}${status.replace("_", " ")}`]);
  const started = call.startedAt && `started ${formatTime(call.startedAt)}`;
  return { statuses, about: joinWithDots(nameHosts(runs.map(({ host }) => host)), `session ${call.session}`, call.caller, started) };
}

/** @param {Call} first */
function callCard({ id }) {
  const [pills, about, command, body] = [h("div.row"), h("p.meta"), h("pre.script"), h("div.stack.output")];
  const [drawPills, drawAbout, drawCommand] = [pills, about, command].map(redrawer);
  const pause = action("small", () => control(id, "pause"), "Pause");
  const resume = action("small", () => control(id, "resume"), "Resume");
  const cancel = action("small danger", () => control(id, "cancel"), "Cancel");
  const receipt = linkButton(`#/receipts/${id}`, "Receipt", "small");
  const receipts = linkButton(addressOf("receipts", { q: id }), "Receipts", "small");
  const element = h("article.card.run", h("div.entry.top", pills, h("div.row", pause, resume, cancel, receipt, receipts)), about, command, body);
  /** @type {ReturnType<typeof runOutput> | undefined} */
  let single;
  /** @type {ReturnType<typeof hostChips> | undefined} */
  let many;
  /** @type {{call?: Call, version?: number}} */
  let drawn = {};

  /**
   * @param {Call} item
   * @param {boolean} gone
   */
  function update(item, gone) {
    const call = (gone && hasBegun(calls.get(id)) && calls.get(id)) || item;
    const [runs, run] = [runsOf(call), call.runs.get(id)];
    const ended = !call.approved && hasEnded(call);
    element.classList.toggle("gone", gone && !ended && calls.get(id) !== call);
    if (drawn.call === call && drawn.version === call.version) return;
    drawn = { call, version: call.version };

    const summary = summaryOf(call);
    element.dataset.status = summary.statuses.map(([status]) => status).join(" ");
    drawPills(summary.statuses.join(), () => summary.statuses.map(([status, label]) => pill(status, label)));
    drawAbout(summary.about, () => [summary.about]);
    drawCommand(call.command, () => [call.command]);
    pause.hidden = state.me.viewer || !runs.some(({ status }) => status === "running");
    resume.hidden = state.me.viewer || !runs.some(({ status }) => status === "paused");
    cancel.hidden = state.me.viewer || ended || !calls.has(id);
    receipt.hidden = !run?.end;
    receipts.hidden = !!run || !ended;
    if (run) (single ??= runOutput()).update(run);
    else if (runs.length > 0) (many ??= hostChips()).update(call);
    if (!body.firstChild) fill(body, (single ?? many)?.element);
  }
  return { element, update };
}

/**
 * All that is under way or approved, oldest first so that what is new moves none
 * of it, and then the latest that has ended.
 * @param {number} mostEnded
 * @returns {Call[]}
 */
export function liveCalls(mostEnded) {
  const begun = [...calls.values()].filter(hasBegun);
  const approved = state.approved.filter(({ id }) => !hasBegun(calls.get(id))).map((plan) =>
    ({ id: plan.id, caller: plan.caller, command: plan.command, runs: new Map(), version: 0, approved: plan }));
  const open = [...begun.filter((call) => !hasEnded(call)), ...approved].sort((a, b) => (a.id < b.id ? -1 : 1));
  return [...open, ...begun.filter(hasEnded).slice(-mostEnded).reverse()];
}

/**
 * A list of calls that keeps itself current.
 * @param {AbortSignal} signal
 * @param {() => Call[]} select
 * @param {HTMLElement} [whenEmpty]
 */
export function callList(signal, select, whenEmpty) {
  const list = steadyList(signal, "div.stack.steady", callCard);
  observe(signal, () => {
    const selected = select();
    list.show(selected);
    if (whenEmpty) whenEmpty.hidden = selected.length > 0 || !!state.problem;
  });
  return whenEmpty ? h("div.stack", list.element, whenEmpty) : list.element;
}
