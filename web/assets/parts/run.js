// One run's output as it happens, and how it ended.

import { isOver } from "../calls.js";
import { el, h } from "../dom.js";
import { joinWithDots } from "../format.js";
import { linkButton, notice, prose, redrawer } from "./widgets.js";

/** @import {Chunk, Run} from "../types.js" */

/** @param {Run} run */
export function statusOf(run) {
  if (run.linkDown) return "link_down";
  return run.end?.reason_code === "unreachable" ? "unreachable" : run.status;
}

/** @param {Run} run */
export const endingOf = ({ end }) => joinWithDots(end?.signal ?? (end?.exit_code && `exit ${end.exit_code}`), end?.reason);

/** Output that follows its end unless it is scrolled back. */
function terminal() {
  const clipped = h("span.gap", "Earlier output is not shown");
  const screen = h("span");
  const drawScreen = redrawer(screen);
  const element = el("div", { className: "terminal following", tabIndex: 0, role: "group", ariaLabel: "Output" }, h("pre", clipped, screen));
  /** @type {Map<Chunk, HTMLElement>} */
  const shown = new Map();
  return {
    element,
    /** @param {Run} run */
    update(run) {
      element.hidden = run.output.length === 0 && !run.screen;
      clipped.hidden = !run.clipped;
      for (const [chunk, node] of shown) {
        if (chunk === run.output[0]) break;
        node.remove();
        shown.delete(chunk);
      }
      for (const chunk of run.output.slice(shown.size)) {
        const node = h(`span.${chunk.kind}`, chunk.text);
        screen.before(node);
        shown.set(chunk, node);
      }
      drawScreen(run.screen, () => [run.screen]);
    },
  };
}

export function runOutput() {
  const output = terminal();
  const notes = h("div.stack.tight");
  const drawNotes = redrawer(notes);
  return {
    element: h("div.stack.output", output.element, notes),
    /** @param {Run} run */
    update(run) {
      output.update(run);
      const partial = isOver(run) && (run.clipped || run.output.some(({ kind }) => kind === "gap"));
      drawNotes([run.id, run.linkDown, !!run.end].join(), () => [
        run.linkDown && notice("warn", `The link to ${run.host} is down. The command goes on there, and termgate is reconnecting.`),
        endingOf(run) && h("p.meta", ...prose(endingOf(run))),
        run.end && partial && h("div.row", linkButton(`#/receipts/${run.id}`, "Full output", "small")),
      ]);
    },
  };
}
