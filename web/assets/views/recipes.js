// Recipes, and the steps of the one that was last run.

import { callTool, request } from "../api.js";
import { el, fill, h } from "../dom.js";
import { counted } from "../format.js";
import { hostField } from "../parts/hosts.js";
import { action, empty, linkButton, loaded, notice, page, pill, prose, tags, toneOf, verbatim } from "../parts/widgets.js";

/** @import {Recipe, RecipeResult, StepResult} from "../types.js" */

/** @param {StepResult} step */
function stepCard({ name, command, expected_status: expected, passed, result }) {
  const output = result.stdout + result.stderr;
  const verdict = passed ? pill("succeeded", "passed") : pill(result.status === "succeeded" ? "failed" : result.status);
  return h("article.card",
    h("div.row", h("h2", name), verdict, result.id && linkButton(`#/receipts/${result.id}`, "Receipt", "small push")),
    h("code.one-line.muted", command),
    output && el("pre", { className: "terminal", tabIndex: 0 }, output),
    (result.status !== "succeeded" || !passed) && h("p.meta", ...prose(`Expected ${expected}, got ${result.status}. ${result.reason ?? ""}`)));
}

export function recipesView() {
  const host = hostField();
  const outcome = h("div.stack", empty("recipes", "No recipe has run yet", "Each step is an ordinary plan, with a receipt of its own."));
  /** @param {Recipe} recipe */
  const run = async ({ id, title }) => {
    /** @type {RecipeResult} */
    const result = await callTool("run_recipe", { name: id, host: host.input.value.trim() || undefined });
    fill(outcome,
      notice(toneOf(result.status), `${title}: ${result.passed ? "every step ended as expected." : result.reason}`),
      ...(result.steps ?? []).map(stepCard));
    outcome.firstElementChild?.scrollIntoView({ block: "center" });
  };
  /** @param {Recipe} recipe */
  const card = (recipe) =>
    h("article.card",
      h("div.entry", h("div.stack.tight", h("h2", recipe.title), h("p.muted", recipe.intent)), action("small", () => run(recipe), "Run")),
      h("div.row", pill(recipe.permissions.mode), ...tags([`${recipe.risk} risk`, recipe.permissions.writes ? "writes" : "no writes", recipe.permissions.network ? "network" : "no network"])),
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
    h("div.columns", h("div.stack", host.element, list), outcome));
}
