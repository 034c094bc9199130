// Harmless scenarios that need no key. Each is planned and run for real.

import { request } from "../api.js";
import { h } from "../dom.js";
import { planSlot } from "../parts/plan.js";
import { action, empty, loaded, page } from "../parts/widgets.js";

/** @import {Visit} from "../address.js" */
/** @import {Scenario} from "../types.js" */

/** @param {Visit} visit */
export function demoView({ signal }) {
  const slot = planSlot(signal, "demo", empty("demo", "Pick a scenario", "You see the policy's decision first, and then choose whether to execute it."));
  /** @param {Scenario} scenario */
  const row = ({ id, title, description, command }) =>
    h("div.entry",
      h("div.stack.tight", h("h2", title), h("p.muted", description)),
      action("small", () => slot.plan(() => ({ command, session: `demo-${id}` })), "Plan"));
  const list = loaded(async () => {
    /** @type {{scenarios: Scenario[]}} */
    const { scenarios } = await request("GET", "demo/scenarios");
    return h("div.card.list", ...scenarios.map(row));
  });
  return page("Demo", "Harmless commands that show how the gateway judges, runs and records. They run on this machine and need no key.",
    h("div.columns", list, slot.element));
}
