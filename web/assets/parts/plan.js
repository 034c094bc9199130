// A plan: its decision and reasons, the way to execute it, and then its run.

import { addressOf } from "../address.js";
import { callTool, request } from "../api.js";
import { calls, hasBegun } from "../calls.js";
import { el, h } from "../dom.js";
import { messageOf, period } from "../format.js";
import { kept } from "../kept.js";
import { observe, state } from "../store.js";
import { callList, control } from "./call.js";
import { action, environment, fact, facts, longFact, notice, pill, prose, reasons, redrawer, tags, verbatim } from "./widgets.js";

/** @import {Plan, PlanArguments, Result} from "../types.js" */

const decisions = { allow: "Allowed", ask: "Needs approval", deny: "Denied" };

/** @type {Set<string>} the plans that someone here has asked to execute */
const executing = new Set();

/** @param {string} id */
async function execute(id) {
  executing.add(id);
  try {
    for (;;) {
      /** @type {Result} */
      const result = await callTool("terminal_execute", { id, wait_seconds: 1 });
      if (result.status === "error") throw new Error(result.reason ?? result.results?.find(({ reason }) => reason)?.reason);
      if (result.status !== "awaiting_approval") return;
    }
  } finally {
    executing.delete(id);
  }
}

/**
 * Only the policy denies. A host that could not be judged has another cause.
 * @param {Plan} plan
 */
function verdictOf(plan) {
  const codes = new Set((plan.plans ?? [plan]).map((part) => part.reason_code));
  if (plan.decision !== "deny" || codes.has("policy_denied")) return pill(plan.decision, decisions[plan.decision]);
  return pill("error", codes.size === 1 && codes.has("unreachable") ? "Unreachable" : "Cannot run");
}

/** @param {Plan[]} parts one for each host of a plan for many */
const hostVerdicts = (parts) =>
  [...Map.groupBy(parts, ({ decision, cwd, reason }) => [decision, cwd, reason].join()).values()].map((alike) =>
    h("div.stack.tight",
      h("div.row", verdictOf(alike[0]), h("strong", alike.map(({ host }) => host).join(", ")), h("code.muted", alike[0].cwd)),
      h("p.meta", ...prose(alike[0].reason))));

/**
 * @param {AbortSignal} signal
 * @param {Plan} plan
 * @param {PlanArguments} [asked] what it was made of, if it was made here
 */
export function planCard(signal, plan, asked) {
  const verdict = verdictOf(plan);
  const command = h("pre.command");
  const drawCommand = redrawer(command);
  const run = action("primary", () => execute(plan.id), plan.decision === "ask" ? "Execute once approved" : "Execute");
  const approve = action("primary", async () => {
    await request("POST", `approvals/${plan.id}`, { approve: true });
    await execute(plan.id);
  }, "Approve and execute");
  const barred = h("p.meta");
  const drawBarred = redrawer(barred);
  const controls = h("div.stack", barred, h("div.row", approve, run, action("", () => control(plan.id, "cancel"), "Discard")));
  const forgotten = h("p.meta", "This plan has lapsed, or ended a while ago. ", el("a", { href: addressOf("receipts", { q: plan.id }) }, "Look for its receipt"));
  let text = asked?.command ?? plan.command;
  observe(signal, () => {
    const [call, waiting] = [calls.get(plan.id), state.approvals.find(({ id }) => id === plan.id)];
    text = asked?.command ?? waiting?.command ?? text; // a plan abridges it, and no one may approve what they cannot see
    drawCommand(text, () => [text]);
    drawBarred(waiting?.barred, () => [waiting?.barred]);
    barred.hidden = !waiting?.barred;
    approve.hidden = !waiting || !!waiting.barred;
    run.hidden = !approve.hidden;
    verdict.hidden = plan.decision === "ask" && hasBegun(call); // the run says what came of it
    controls.hidden = plan.decision === "deny" || !call || hasBegun(call);
    forgotten.hidden = !!call;
  });
  return h("div.stack",
    h("article.card.plan",
      h("div.row", verdict, pill(plan.risk, `${plan.risk} risk`), ...tags(plan.effects)),
      command,
      verbatim("Standard input", asked?.stdin),
      environment(asked?.env),
      plan.decision === "deny" ? notice("bad", plan.reason) : reasons(plan.reasons?.length ? plan.reasons : [plan.reason].filter(Boolean)),
      ...hostVerdicts(plan.plans ?? []),
      facts(
        fact("Host", plan.host), fact("Session", plan.session), fact("Mode", plan.mode),
        fact("Batches of", asked?.batch_size?.toString()), fact("Timeout", !!asked?.timeout_seconds && period(asked.timeout_seconds)),
        fact("Terminal", asked?.tty && "yes"), longFact("Directory", plan.cwd)),
      plan.notice && h("p.meta", plan.notice),
      controls,
      forgotten),
    callList(signal, () => [calls.get(plan.id) ?? []].flat().filter(hasBegun)));
}

/**
 * A place that shows a page's latest plan, or why there is none.
 * @param {AbortSignal} signal
 * @param {string} name
 * @param {HTMLElement} whenEmpty
 */
export function planSlot(signal, name, whenEmpty) {
  const latest = kept(`${name} plan`, /** @type {{plan?: Plan, asked?: PlanArguments, problem?: string, turn?: number}} */ ({}));
  const element = h("div");
  const draw = redrawer(element);
  let shown = new AbortController();
  const render = () => draw(latest.value, () => {
    const { plan, asked, problem } = latest.value;
    shown.abort();
    shown = new AbortController();
    return [plan ? planCard(AbortSignal.any([signal, shown.signal]), plan, asked) : problem ? notice("bad", `No plan was made: ${problem}`) : whenEmpty];
  });
  observe(signal, render);

  /**
   * Takes the last plan away, and then has a command judged.
   * @param {() => PlanArguments} gather
   */
  async function plan(gather) {
    const [old, turn] = [latest.value.plan, Math.random()];
    latest.set({ plan: undefined, asked: undefined, problem: undefined, turn });
    render();
    try {
      if (old?.decision === "ask" && calls.has(old.id) && !hasBegun(calls.get(old.id)) && !executing.has(old.id)) {
        await callTool("terminal_control", { id: old.id, action: "cancel" }); // or it would wait in Approvals
      }
      const asked = gather();
      /** @type {Plan | Result} */
      const answer = await callTool("terminal_plan", asked);
      if (!("decision" in answer)) throw new Error(answer.reason);
      // Nothing runs, and the refusal gets its receipt as an agent's would.
      if (answer.decision === "deny") await callTool("terminal_execute", { id: answer.id });
      if (latest.value.turn === turn) latest.set({ plan: answer, asked });
    } catch (error) {
      if (latest.value.turn === turn) latest.set({ problem: messageOf(error) });
    }
    render();
    element.scrollIntoView({ block: "nearest" });
  }
  return { element, plan };
}
