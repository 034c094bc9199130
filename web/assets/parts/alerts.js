// Tells an operator who is looking elsewhere that a plan waits.

import { escapeInvisible } from "../dom.js";
import { observe, state } from "../store.js";
import { headlineOf } from "./approval.js";
import { notice, toast } from "./widgets.js";

// Browsers have none on plain HTTP beyond loopback, and phones only for installed apps.
export const canAskToNotify = () => "Notification" in window && Notification.permission !== "granted";

export async function askToNotify() {
  const granted = (await Notification.requestPermission()) === "granted";
  toast(granted ? notice("good", "You will be notified when a plan waits.") : notice("warn", "The browser blocks notifications. Allow them in its settings for this site."));
}

/** @param {AbortSignal} signal */
export function notifyOfPlans(signal) {
  let known = new Set(state.approvals.map(({ id }) => id));
  observe(signal, () => {
    const plan = state.approvals.findLast(({ id }) => !known.has(id));
    known = new Set(state.approvals.map(({ id }) => id));
    const looking = document.hasFocus() && !!document.querySelector(".waiting");
    if (!plan || looking || !("Notification" in window) || Notification.permission !== "granted") return;
    // With one tag, a flood of plans is one notification.
    const options = { body: escapeInvisible(plan.command.slice(0, 200)), tag: "termgate", renotify: true };
    const shown = new Notification(escapeInvisible(headlineOf(plan)), options);
    shown.onclick = () => {
      focus();
      location.hash = `#/approvals/${plan.id}`;
    };
  });
}
