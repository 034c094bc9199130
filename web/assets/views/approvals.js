// What waits for a person, beside what is happening now.

import { request } from "../api.js";
import { h, isShortcut, keyedList } from "../dom.js";
import { formatTime } from "../format.js";
import { runList } from "../parts/run.js";
import { action, empty, fact, facts, linkButton, longFact, notice, page, pill, reasons, section, tags, toast, verbatim } from "../parts/widgets.js";
import { observe, recentRuns, refresh, state } from "../store.js";

/** @import {Approval} from "../types.js" */

// A plan must have been in its place this long before it can be decided, so that
// a key or click meant for one that has just gone does not land on the next.
const armAfterMS = 600;

const maxColouredLines = 2000;

/** @type {Record<string, string>} by action */
const actionPhrases = { input: "wants to type", list: "wants to list", read: "wants to read", search: "wants to search", write: "wants to write", copy: "wants to copy" };

/** @param {string} diff */
function colouredDiff(diff) {
  const lines = diff.split(/(?<=\n)/);
  if (lines.length > maxColouredLines) return [diff];
  return lines.map((line) => (line.startsWith("+") ? h("ins", line) : line.startsWith("-") ? h("del", line) : line));
}

/** @param {Approval} plan */
function approvalCard(plan) {
  /** @param {boolean} approve */
  const decide = (approve) => async () => {
    await request("POST", `approvals/${plan.id}`, { approve }).finally(refresh);
    toast(notice("plain", approve ? `Approved, for ${plan.caller} to run once.` : "Denied. Nothing ran."));
  };
  const env = Object.entries(plan.env ?? {}).map(([name, value]) => `${name}=${value.includes("\n") ? JSON.stringify(value) : value}`).join("\n");
  const where = plan.targets.length === 1 ? plan.targets[0].host : `${plan.targets.length} hosts`;
  const element = h("article.card.approval",
    h("div.row", h("h2", `${plan.caller} ${actionPhrases[plan.action] ?? "wants to run"} on ${where}`), h("div.row.push", ...tags(plan.effects), pill(plan.risk, `${plan.risk} risk`))),
    h("pre.command", plan.command),
    verbatim("Standard input", plan.stdin),
    verbatim("Change", plan.diff, colouredDiff),
    verbatim("Environment", env),
    reasons(plan.reasons),
    ...plan.targets.map(({ host, user, session, cwd }) => facts(fact("Host", host), fact("User", user), fact("Session", session), longFact("Directory", cwd))),
    h("div.row.decide",
      action("primary approve", decide(true), "Approve", h("kbd", "A")),
      action("danger deny", decide(false), "Deny", h("kbd", "D")),
      h("span.meta.push", `Lapses at ${formatTime(plan.expires_at)}`)));
  return { element };
}

/**
 * Keeps one card of list selected, and lets keys move and decide.
 * @param {AbortSignal} signal
 * @param {HTMLElement} list
 * @returns {() => void} to be called when the list has changed
 */
function selection(signal, list) {
  /** @type {Element | null} */
  let selected = null;
  let arming = 0;
  /** @param {Element | null | undefined} card */
  const select = (card) => {
    if (!card || card === selected) return;
    selected?.classList.remove("selected", "armed");
    selected = card;
    card.classList.add("selected");
    clearTimeout(arming);
    arming = setTimeout(() => card.classList.add("armed"), armAfterMS);
  };
  /** @param {Element | null | undefined} card */
  const move = (card) => {
    select(card);
    card?.scrollIntoView({ block: "nearest" });
  };
  /** @param {string} selector */
  const press = (selector) => /** @type {HTMLElement | null} */ (list.querySelector(`.armed ${selector}`))?.click();
  /** @type {Record<string, () => void>} */
  const keys = {
    j: () => move(selected?.nextElementSibling),
    k: () => move(selected?.previousElementSibling),
    a: () => press(".approve"),
    d: () => press(".deny"),
  };
  addEventListener("keydown", (event) => isShortcut(event) && keys[event.key.toLowerCase()]?.(), { signal });
  for (const type of ["pointerdown", "focusin"]) {
    list.addEventListener(type, ({ target }) => target instanceof Element && select(target.closest(".approval")));
  }
  /** @type {Element[]} */
  let cards = [];
  let settling = 0;
  return () => {
    if (cards.some((card) => !card.isConnected)) {
      list.classList.add("settling");
      clearTimeout(settling);
      settling = setTimeout(() => list.classList.remove("settling"), armAfterMS);
    }
    cards = [...list.children];
    if (!selected?.isConnected) move(cards[0]);
  };
}

/** @param {AbortSignal} signal */
export function approvalsView(signal) {
  const list = h("div.stack");
  const show = keyedList(list, approvalCard);
  const reselect = selection(signal, list);
  const keys = h("p.meta.keys", h("kbd", "J"), " and ", h("kbd", "K"), " move between plans.");
  const none = state.me.operator
    ? empty("approvals", "Nothing is waiting", "When an agent asks for something that needs a person, it appears here, whichever termgate process it asked.")
    : empty("approvals", "Only the operator approves", "You are signed in with an agent's token. Sign out and use the operator's to decide what waits.");
  observe(signal, () => {
    show(state.approvals);
    reselect();
    none.hidden = state.approvals.length > 0;
    keys.hidden = state.approvals.length < 2;
  });
  const quiet = empty("activity", "All quiet", "Commands appear here as they run, with their output.", linkButton("#/demo", "Try a demo"));
  return page("Approvals", "Nothing that waits here runs until you say so.",
    h("div.columns",
      section("Waiting for you", list, keys, none),
      section("Live", runList(signal, () => recentRuns().slice(0, 8), quiet))));
}
