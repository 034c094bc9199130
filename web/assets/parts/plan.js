// A plan: its decision and reasons, the way to execute it, and then its run.

import { callTool, request } from "../api.js";
import { h } from "../dom.js";
import { isActive, isOver, noteResult, observe, state } from "../store.js";
import { runList } from "./run.js";
import { action, fact, facts, longFact, notice, pill, reasons, tags } from "./widgets.js";

/** @import {Plan, Result} from "../types.js" */

const decisions = { allow: "Allowed", ask: "Needs approval", deny: "Denied" };

/**
 * Has a command judged. Nothing runs.
 * @param {{command: string, session?: string}} args the arguments of terminal_plan
 * @returns {Promise<Plan>}
 */
export async function makePlan(args) {
  /** @type {Plan | Result} */
  const answer = await callTool("terminal_plan", args);
  if (!("decision" in answer)) throw new Error(answer.reason);
  return { command: args.command, ...answer };
}

/** @param {string} id */
async function execute(id) {
  for (;;) {
    /** @type {Result} */
    const result = await callTool("terminal_execute", { id, wait_seconds: 1 });
    noteResult(result);
    if (result.status === "error" && !result.id) throw new Error(result.reason);
    if (result.status !== "awaiting_approval") return;
  }
}

/** @param {Plan} plan */
function executeButton({ id, decision }) {
  if (decision === "allow") return action("primary", () => execute(id), "Execute");
  if (!state.me.operator) return action("primary", () => execute(id), "Execute once approved");
  return action("primary", async () => {
    // It may have been decided on the Approvals page already.
    /** @type {{approvals: {id: string}[]}} */
    const { approvals } = await request("GET", "approvals");
    if (approvals.some((waiting) => waiting.id === id)) await request("POST", `approvals/${id}`, { approve: true });
    await execute(id);
  }, "Approve and execute");
}

/**
 * @param {AbortSignal} signal
 * @param {Plan} plan
 */
export function planCard(signal, plan) {
  const parts = plan.plans ?? [plan];
  const runs = () => parts.flatMap(({ id }) => state.runs.get(id) ?? []).filter((run) => isActive(run.status) || isOver(run.status));
  const controls = h("div.row", plan.decision !== "deny" && executeButton(plan));
  observe(signal, () => (controls.hidden = runs().some((run) => run.status !== "denied") || runs().length === parts.length));
  return h("div.stack",
    h("article.card.plan",
      h("div.row", pill(plan.decision, decisions[plan.decision]), pill(plan.risk, `${plan.risk} risk`), ...tags(plan.effects)),
      h("pre.command", plan.command),
      plan.decision === "deny" ? notice("bad", plan.reason) : reasons(plan.reasons?.length ? plan.reasons : [plan.reason].filter(Boolean)),
      plan.plans
        ? facts(...plan.plans.map((part) => fact(part.host ?? "", pill(part.decision, decisions[part.decision]))))
        : facts(fact("Host", plan.host), fact("Session", plan.session), fact("Mode", plan.mode), longFact("Directory", plan.cwd)),
      plan.notice && h("p.meta", plan.notice),
      controls),
    plan.decision !== "deny" && runList(signal, runs));
}

/**
 * A place that shows one plan at a time.
 * @param {AbortSignal} signal
 * @param {HTMLElement} whenEmpty
 */
export function planSlot(signal, whenEmpty) {
  const element = h("div", whenEmpty);
  let shown = new AbortController();
  return {
    element,
    /** @param {Plan} plan */
    show(plan) {
      shown.abort();
      shown = new AbortController();
      element.replaceChildren(planCard(AbortSignal.any([signal, shown.signal]), plan));
      element.scrollIntoView({ block: "nearest" });
    },
  };
}
