// A plan: its decision and reasons, the way to execute it, and then its run.

import { callTool, request } from "../api.js";
import { fill, h } from "../dom.js";
import { isActive, isOver, observe, recordResult, refresh, state } from "../store.js";
import { runList } from "./run.js";
import { action, fact, facts, longFact, notice, pill, prose, reasons, tags } from "./widgets.js";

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
  return { ...answer, command: args.command };
}

/** @param {string} id */
async function execute(id) {
  for (;;) {
    /** @type {Result} */
    const result = await callTool("terminal_execute", { id, wait_seconds: 1 });
    recordResult(result);
    if (result.status === "error" && !result.id) throw new Error(result.reason);
    if (result.status !== "awaiting_approval") return;
  }
}

/** @param {Plan} plan one host's part of a plan for many */
const hostVerdict = ({ host, decision, cwd, reason }) =>
  h("div.stack.tight", h("div.row", h("h2", host), pill(decision, decisions[decision]), h("code.muted", cwd)), h("p.meta", ...prose(reason)));

/**
 * @param {AbortSignal} signal
 * @param {Plan} plan
 */
export function planCard(signal, plan) {
  const parts = plan.plans ?? [plan];
  const runs = () => parts.flatMap(({ id }) => state.runs.get(id) ?? []).filter((run) => isActive(run.status) || isOver(run.status));
  const verdict = h("span", pill(plan.decision, decisions[plan.decision]));
  const command = h("pre.command", plan.command);
  const run = action("primary", () => execute(plan.id), plan.decision === "ask" ? "Execute once approved" : "Execute");
  const approve = action("primary", async () => {
    await request("POST", `approvals/${plan.id}`, { approve: true });
    await execute(plan.id).finally(refresh);
  }, "Approve and execute");
  const controls = h("div.row", approve, run);
  approve.hidden = true;
  observe(signal, () => {
    // A plan abridges a long command, and no one may approve what they cannot see.
    const waiting = state.approvals.find(({ id }) => id === plan.id);
    if (waiting && approve.hidden) fill(command, waiting.command);
    approve.hidden = !waiting;
    run.hidden = !!waiting;
    verdict.hidden = plan.decision === "ask" && runs().length === parts.length; // the runs say what came of it
    controls.hidden = plan.decision === "deny" || runs().length === parts.length;
  });
  return h("div.stack",
    h("article.card.plan",
      h("div.row", verdict, pill(plan.risk, `${plan.risk} risk`), ...tags(plan.effects)),
      command,
      plan.decision === "deny" ? notice("bad", plan.reason) : reasons(plan.reasons?.length ? plan.reasons : [plan.reason].filter(Boolean)),
      plan.plans
        ? h("div.stack", ...plan.plans.map(hostVerdict))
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
