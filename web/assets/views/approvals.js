// What waits for a person, beside what is happening now.

import { noteAddress } from "../address.js";
import { request } from "../api.js";
import { fill, h, isOnScreen, isShortcut } from "../dom.js";
import { messageOf } from "../format.js";
import { approvalCard, whereOf } from "../parts/approval.js";
import { callList, liveCalls } from "../parts/call.js";
import { settleMS, steadyList } from "../parts/list.js";
import { action, empty, linkButton, notice, page, section, toast } from "../parts/widgets.js";
import { changed, observe, refresh, state } from "../store.js";

/** @import {Visit} from "../address.js" */
/** @import {Answer, Approval} from "../types.js" */
/** @typedef {ReturnType<typeof approvalCard>} Card */

/** @param {string} id */
const whyGone = (id) => request("GET", `approvals/${encodeURIComponent(id)}`).then(() => "", messageOf);

/**
 * @param {Approval} plan
 * @param {Answer} answer
 */
function describe(plan, answer) {
  const command = plan.command.length > 80 ? `${plan.command.slice(0, 80)}…` : plan.command;
  return `${answer.approve ? "Approved" : "Denied"}${answer.for ? " with a grant," : ""} on ${whereOf(plan)}: ${command}`;
}

/**
 * The plans that wait. Keys act on the selected one alone, once it has been
 * selected for a moment, and only a decision made here moves the selection on.
 * @param {AbortSignal} signal
 * @param {string} linked the id in the address
 */
function waitingList(signal, linked) {
  /** @type {Card | undefined} it keeps its place if it goes, to say why */
  let selected;
  /** Whether the next plan to arrive is selected. */
  let follows = !linked;
  let arming = 0;
  /** @type {Map<string, "sent" | "taken">} the answers given here */
  const answers = new Map();
  const list = steadyList(signal, "div.stack.steady.waiting", (/** @type {Approval} */ plan) => approvalCard(plan, (answer) => decide(plan, answer)));
  const status = h("div.stack");
  const waiting = () => list.parts().filter(({ gone }) => !gone);

  /** @param {Card | undefined} card */
  function select(card) {
    clearTimeout(arming);
    selected?.element.classList.remove("selected", "armed");
    [selected, follows] = [card, false];
    card?.element.classList.add("selected");
    if (card) arming = setTimeout(() => card.element.classList.add("armed"), settleMS);
  }

  /** @param {Card | undefined} card */
  function moveTo(card) {
    select(card);
    noteAddress(card ? `approvals/${card.id}` : "approvals");
    fill(status);
    render();
    card?.element.focus({ preventScroll: true }); // so that Enter presses no other card's button
    card?.element.scrollIntoView({ block: "nearest" });
    card?.command.scrollIntoView({ block: "nearest" });
  }

  /** @param {1 | -1} direction */
  function neighbour(direction) {
    const cards = direction > 0 ? list.parts() : list.parts().reverse();
    return cards.slice(selected ? cards.indexOf(selected) + 1 : 0).find(({ gone }) => !gone);
  }

  /**
   * @param {Approval} plan
   * @param {Answer} answer
   */
  async function decide(plan, answer) {
    const card = list.parts().find(({ id }) => id === plan.id);
    answers.set(plan.id, "sent");
    try {
      await request("POST", `approvals/${plan.id}`, answer);
    } catch (error) {
      answers.delete(plan.id);
      throw error;
    } finally {
      refresh();
      changed();
    }
    answers.set(plan.id, "taken");
    if (card) card.outcome = notice("plain", answer.approve ? "You approved this." : "You denied this.");
    toast(h("p.notice.plain", describe(plan, answer)));
    if (card === selected) goOn();
  }

  /** Selects the next plan, and never one that was passed over. */
  function goOn() {
    moveTo(neighbour(1));
    follows = waiting().length === 0;
  }

  /** @param {Card} card the selected one, which has gone without an answer from here */
  async function explainLoss(card) {
    clearTimeout(arming);
    card.element.classList.remove("selected", "armed");
    const why = (await whyGone(card.id)) || "this no longer waits";
    card.outcome = h("div.entry", notice("warn", `Nothing is selected: ${why}.`), action("small", async () => goOn(), "Go on"));
    changed();
  }

  function render() {
    const plans = state.approvals.filter(({ id }) => answers.get(id) !== "taken");
    list.show(plans, selected?.id);
    if (selected?.gone && !answers.has(selected.id) && selected.element.matches(".selected")) explainLoss(selected);
    if (follows && plans.length > 0) select(waiting()[0]);
    for (const [id, answer] of answers) {
      if (answer === "taken" && !state.approvals.some((plan) => plan.id === id)) answers.delete(id);
    }
  }

  /** @param {string} key */
  function press(key) {
    const button = selected?.buttons[key];
    if (!selected || selected.gone) return toast(notice("warn", "No plan is selected. Press J or K to select one."));
    if (!isOnScreen(selected.command) && !(button && isOnScreen(button))) {
      toast(notice("warn", "The selected plan was off the screen, so nothing was done."));
      return moveTo(selected);
    }
    if (selected.element.matches(".armed") && button?.checkVisibility()) button.click();
  }

  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (!isShortcut(event) || !/^[jkadgr]$/.test(key)) return;
    event.preventDefault(); // or R would be typed into the field that it opens
    if (key !== "j" && key !== "k") return press(key);
    const next = neighbour(key === "j" ? 1 : -1) ?? (selected?.gone ? neighbour(key === "j" ? -1 : 1) : undefined);
    if (next) moveTo(next);
  }, { signal });
  list.element.addEventListener("focusin", ({ target }) => {
    const card = waiting().find(({ element }) => target instanceof Node && element.contains(target));
    if (!card || card === selected) return;
    select(card);
    noteAddress(`approvals/${card.id}`);
  });
  observe(signal, render);

  const wanted = waiting().find(({ id }) => id === linked);
  if (wanted) queueMicrotask(() => moveTo(wanted)); // once the view is in the page
  else if (linked) whyGone(linked).then((why) => fill(status, why && notice("warn", `Nothing is selected: ${why}.`)));
  return h("div.stack", status, list.element);
}

/** @param {Visit} visit */
export function approvalsView({ signal, argument }) {
  const none = empty("approvals", "Nothing is waiting", "When an agent asks for something that needs a person, it appears here, whichever termgate process it asked.");
  const keys = h("p.meta.keys", h("kbd", "J"), " and ", h("kbd", "K"), " move between plans.");
  observe(signal, () => {
    none.hidden = state.approvals.length > 0 || !!state.problem;
    keys.hidden = state.approvals.length < 2;
  });
  const quiet = empty("activity", "All quiet", "Commands appear here as they run, with their output.", !state.me.viewer && linkButton("#/demo", "Try a demo"));
  const purpose = state.me.viewer ? "You are a viewer: you see what waits and runs, and cannot approve, deny or stop it." : "Nothing that waits here runs until you say so.";
  return page("Approvals", purpose,
    h("div.columns",
      section("Waiting", waitingList(signal, argument), keys, none),
      section("Live", callList(signal, () => liveCalls(8), quiet))));
}
