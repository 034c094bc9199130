// A run as it happens: its status, its output and its controls.

import { callTool } from "../api.js";
import { el, fill, h, keyedList } from "../dom.js";
import { formatTime, joinWithDots } from "../format.js";
import { isActive, isOver, observe, recordResult } from "../store.js";
import { action, linkButton, pill, prose } from "./widgets.js";

/** @import {Live} from "../dom.js" */
/** @import {Chunk, Result, Run} from "../types.js" */

/**
 * @param {string} id
 * @param {"pause" | "resume" | "cancel"} what
 */
async function control(id, what) {
  /** @type {Result} */
  const result = await callTool("terminal_control", { id, action: what });
  if (result.status === "error") throw new Error(result.reason);
  recordResult(result);
}

/** @returns {Required<Live<Run>>} output that follows its end unless scrolled back */
function terminal() {
  const clipped = h("span.gap", "Earlier output is not shown");
  const element = el("pre", { className: "terminal", tabIndex: 0, ariaLabel: "Output" }, clipped);
  /** @type {Map<Chunk, HTMLElement>} */
  const shown = new Map();
  return {
    element,
    update(run) {
      element.hidden = run.output.length === 0;
      clipped.hidden = !run.clipped;
      const fresh = run.output.filter((chunk) => !shown.has(chunk));
      if (fresh.length === 0) return;
      const following = element.scrollHeight - element.scrollTop - element.clientHeight < 8;
      for (const [chunk, node] of shown) {
        if (chunk === run.output[0]) break;
        node.remove();
        shown.delete(chunk);
      }
      for (const chunk of fresh) shown.set(chunk, element.appendChild(h(`span.${chunk.kind}`, chunk.text)));
      if (following) requestAnimationFrame(() => (element.scrollTop = element.scrollHeight));
    },
  };
}

/**
 * @param {Run} first
 * @returns {Live<Run>}
 */
function runCard({ id }) {
  const [summary, command, reason] = [h("div.row"), h("code.one-line"), h("p.meta")];
  const output = terminal();
  const pause = action("small", () => control(id, "pause"), "Pause");
  const resume = action("small", () => control(id, "resume"), "Resume");
  const cancel = action("small danger", () => control(id, "cancel"), "Cancel");
  const receipt = linkButton(`#/receipts/${id}`, "Receipt", "small");
  const element = h("article.card.run", h("div.row", summary, h("div.row.push", pause, resume, cancel, receipt)), command, output.element, reason);
  return {
    element,
    update(run) {
      output.update(run);
      const ending = run.signal ?? (!!run.exitCode && `exit ${run.exitCode}`);
      const about = joinWithDots(run.host, run.caller, formatTime(run.since), ending);
      const drawn = [run.status, about, run.command, run.reason].join();
      if (element.dataset.drawn === drawn) return;
      Object.assign(element.dataset, { drawn, status: run.status });
      fill(summary, pill(run.status), h("span.meta", about));
      fill(command, run.command);
      fill(reason, ...prose(run.reason ?? ""));
      reason.hidden = !run.reason;
      pause.hidden = run.status !== "running";
      resume.hidden = run.status !== "paused";
      cancel.hidden = !isActive(run.status);
      receipt.hidden = !isOver(run.status);
    },
  };
}

/**
 * A list of runs that keeps itself current.
 * @param {AbortSignal} signal
 * @param {() => Run[]} select
 * @param {HTMLElement} [whenEmpty]
 */
export function runList(signal, select, whenEmpty) {
  const list = h("div.stack");
  const show = keyedList(list, runCard);
  observe(signal, () => {
    const runs = select();
    show(runs);
    if (whenEmpty) whenEmpty.hidden = runs.length > 0;
  });
  return whenEmpty ? h("div.stack", list, whenEmpty) : list;
}
