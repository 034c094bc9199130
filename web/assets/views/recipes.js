// Recipes, and the steps of the one that was last run.

import { callTool, request } from "../api.js";
import { calls, hasBegun, hasEnded } from "../calls.js";
import { el, h } from "../dom.js";
import { counted, formatTime, messageOf } from "../format.js";
import { keepFields, kept } from "../kept.js";
import { callList } from "../parts/call.js";
import { hostField } from "../parts/hosts.js";
import { action, empty, linkButton, loaded, notice, page, pill, prose, redrawer, tags, toneOf, verbatim } from "../parts/widgets.js";
import { observe, state } from "../store.js";

/** @import {Visit} from "../address.js" */
/** @import {Recipe, RecipeResult, StepResult} from "../types.js" */

/** @param {StepResult} step */
function stepCard({ name, command, expected_status: expected, passed, result }) {
  const output = result.stdout + result.stderr;
  const verdict = passed ? pill("succeeded", "passed") : pill("failed");
  return h("article.card",
    h("div.row", h("h2", name), verdict, result.id && linkButton(`#/receipts/${result.id}`, "Receipt", "small push")),
    h("code.one-line.muted", command),
    output && el("pre", { className: "terminal", tabIndex: 0 }, output),
    (result.status !== "succeeded" || !passed) && h("p.meta", ...prose(`Expected ${expected}, got ${result.status}. ${result.reason ?? ""}`)));
}

/** @typedef {{title?: string, host?: string, began?: number, result?: RecipeResult, problem?: string}} Latest */

const latest = () => kept("recipe", /** @type {Latest} */ ({}));

/** When the recipe that this page follows began. A reload forgets it. */
let following = 0;

/** @param {RecipeResult} result */
const goesOn = ({ status }) => status === "running" || status === "awaiting_approval";

/**
 * Runs a recipe, and asks for the rest until it is over or another is run.
 * @param {Recipe} recipe
 * @param {string} host
 */
async function run({ id, title }, host) {
  const began = (following = Date.now());
  const endedBefore = new Set([...calls.values()].filter(hasEnded).map((call) => call.id));
  /** @returns {Promise<RecipeResult>} */
  const ask = () => callTool("run_recipe", { name: id, host });
  latest().set({ title, host, began, result: undefined, problem: undefined });
  try {
    let result = await ask();
    // The gateway first hands over a verdict that no one came back for.
    if (!goesOn(result) && endedBefore.has(result.steps?.findLast((step) => step.result.id)?.result.id ?? "")) result = await ask();
    while (following === began) {
      latest().set({ result });
      if (!goesOn(result)) return;
      result = await ask();
    }
  } catch (error) {
    if (following === began) latest().set({ problem: messageOf(error) });
  }
}

/** @param {Latest} last */
function verdict({ title, host, began = 0, result, problem }) {
  const name = `${title}, on ${host} at ${formatTime(began)}`;
  if (problem) return notice("bad", `${name}: ${problem}`);
  if (result && !goesOn(result)) return notice(toneOf(result.status), `${name}: ${result.passed ? "every step ended as expected." : result.reason}`);
  if (following !== began) return notice("warn", `${name}: this page was reloaded before it ended. Its steps are in Receipts.`);
  return notice("busy", `${name}: under way.`);
}

/** @param {AbortSignal} signal */
function outcome(signal) {
  const [summary, steps, waits] = [h("div.stack"), h("div.stack"), h("div.stack")];
  const [drawSummary, drawSteps, drawWaits] = [summary, steps, waits].map(redrawer);
  const none = empty("recipes", "No recipe has run yet", "Each step is an ordinary plan, with a receipt of its own.");
  /** @param {{caller: string, session?: string}} step */
  const isStep = ({ caller, session }) => {
    const { result } = latest().value;
    return caller === state.me.name && !!session?.startsWith(`recipe-${result?.id ?? ""}`) && (!result || goesOn(result));
  };
  observe(signal, () => {
    const last = latest().value;
    const waiting = state.approvals.find(({ caller, targets }) => isStep({ caller, session: targets[0].session }));
    drawSummary(last, () => [last.title ? verdict(last) : none]);
    drawSteps(last.result, () => (last.result?.steps ?? []).map(stepCard));
    drawWaits(waiting?.id, () => [waiting && h("div.card", h("h2", "This step waits for approval"), h("pre.command", waiting.command),
      h("div.row", linkButton(`#/approvals/${waiting.id}`, "Decide")))]);
  });
  const underWay = () => [...calls.values()].filter((call) => isStep(call) && hasBegun(call) && !hasEnded(call));
  return h("div.stack", summary, steps, waits, callList(signal, underWay));
}

/** @param {Recipe["permissions"]} permissions */
function narrowing({ mode, writes, network }) {
  const limits = [mode !== "trusted" && `at most ${mode}`, !writes && "no writes", !network && "no network"].filter((limit) => limit !== false);
  return limits.length > 0 ? limits : ["the host's own permissions"];
}

/** @param {Visit} visit */
export function recipesView({ signal }) {
  const host = hostField();
  keepFields("recipes", host.input);
  const results = outcome(signal);
  /** @param {Recipe} recipe */
  const start = (recipe) => {
    results.scrollIntoView({ block: "nearest" });
    return run(recipe, host.input.value.trim() || "local");
  };
  /** @param {Recipe} recipe */
  const card = (recipe) =>
    h("article.card",
      h("div.entry", h("div.stack.tight", h("h2", recipe.title), h("p.muted", recipe.intent)), action("small", () => start(recipe), "Run")),
      h("div.row", ...tags([`${recipe.risk} risk`, ...narrowing(recipe.permissions)])),
      h("details", h("summary", counted(recipe.steps.length, "step")),
        h("div.stack",
          recipe.prerequisites.length > 0 && h("p.meta", `Needs: ${recipe.prerequisites.join("; ")}`),
          ...recipe.steps.map((step) => verbatim(step.name, step.command)),
          h("p.meta", recipe.expected_output))));
  const list = loaded(async () => {
    /** @type {{recipes: Recipe[], problem?: string}} */
    const { recipes, problem } = await request("GET", "recipes");
    return h("div.stack", problem && notice("warn", problem), ...recipes.map(card));
  });
  return page("Recipes", "Named lists of commands, which can narrow a host's permissions and never widen them.",
    h("div.columns", h("div.stack", host.element, list), results));
}
