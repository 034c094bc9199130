// A plan that waits: all that it would do, and the ways to answer.

import { el, fill, h } from "../dom.js";
import { counted, formatTime, joinWithDots, nameHosts, period } from "../format.js";
import { state } from "../store.js";
import { action, colouredDiff, environment, fact, facts, form, longFact, notice, pill, reasons, redrawer, tags, verbatim } from "./widgets.js";

/** @import {Answer, Approval} from "../types.js" */

/** @type {Record<string, string>} by action */
const verbs = { input: "type", list: "list", read: "read", search: "search", write: "write", copy: "copy" };

const grantSeconds = [5 * 60, 30 * 60, 3600, 4 * 3600, 8 * 3600];

/** @type {Map<string, string>} by plan, the reasons that are typed and not yet sent */
const draftReasons = new Map();

/** @param {Approval} plan */
export const whereOf = (plan) => nameHosts(plan.targets.map(({ host }) => host));

/** @param {Approval} plan */
export const headlineOf = (plan) => `${plan.caller} wants to ${verbs[plan.action] ?? "run"} on ${whereOf(plan)}`;

/** @param {Approval} plan */
function places(plan) {
  const terms = [
    fact("Timeout", !!plan.timeout_seconds && period(plan.timeout_seconds)),
    fact("Terminal", plan.tty && "yes, to type into"),
    fact("Directed by", plan.owner !== plan.caller && plan.owner),
  ];
  if (plan.targets.length === 1) {
    const [{ host, user, session, cwd }] = plan.targets;
    return [facts(fact("Host", host), fact("User", user), fact("Session", session), ...terms, longFact("Directory", cwd))];
  }
  const groups = Map.groupBy(plan.targets, ({ batch, user, session, cwd }) =>
    joinWithDots(batch && `Batch ${batch} of ${plan.batches}`, user && `as ${user}`, `session ${session}`, cwd));
  const tolerated = plan.max_failures ? `it has failed on more than ${counted(plan.max_failures, "host")}` : "it has failed on a host";
  return [
    ...[...groups].map(([how, alike]) => h("div.stack.tight", h("h3", how), h("div.row.batch", ...tags(alike.map(({ host }) => host))))),
    !!plan.batches && h("p", `The batches go one after another, and stop once ${tolerated}.`),
    facts(...terms),
  ];
}

/**
 * @param {Approval} plan
 * @param {(answer: Answer) => Promise<void>} decide
 */
function grantForm({ id, caller, offers = [], grant_seconds: longest = 0, targets }, decide) {
  const scopes = offers.map(({ scope }, i) => el("input", { type: "radio", name: `scope-${id}`, value: scope, checked: i === 0 }));
  const lengths = [...new Set(grantSeconds.map((seconds) => Math.min(seconds, longest)))];
  const length = el("select", { name: "for" }, ...lengths.map((seconds, i) => el("option", { value: `${seconds}s`, selected: i === 1 }, period(seconds))));
  const accounts = targets.map(({ host, user }) => (user ? `${user}@${host}` : host)).join(", ");
  const submit = () => decide({ approve: true, for: length.value, scope: scopes.find(({ checked }) => checked)?.value });
  return form({ label: "Approve and grant", submit },
    h("p", `${caller} will not be asked again, as ${accounts}, for:`),
    ...offers.map(({ covers }, i) => h("label.check", scopes[i], h("span.covers", covers))),
    h("label", "For", length));
}

/**
 * @param {Approval} plan
 * @param {(answer: Answer) => Promise<void>} decide
 */
function reasonForm({ id, caller }, decide) {
  const reason = el("input", { name: "reason", required: true, autocomplete: "off", value: draftReasons.get(id) ?? "" });
  reason.oninput = () => draftReasons.set(id, reason.value);
  const submit = () => decide({ approve: false, reason: reason.value }).then(() => draftReasons.delete(id));
  return form({ label: "Deny and send", submit }, h("label", `What ${caller} is told`, reason));
}

/**
 * @param {Approval} plan
 * @param {(answer: Answer) => Promise<void>} decide
 */
export function approvalCard(plan, decide) {
  const blind = el("input", { type: "checkbox", name: "blind" });
  const panel = h("div.stack.panel");
  /** @type {typeof reasonForm | undefined} */
  let opened;
  /** @param {typeof opened} make */
  const open = (make) => {
    opened = make;
    fill(panel, make?.(plan, decide));
  };
  /** @param {typeof reasonForm} make */
  const toggle = (make) => async () => {
    open(opened === make ? undefined : make);
    panel.querySelector("input")?.focus();
  };
  const approve = action("primary approve", async () => {
    if (plan.unseen && !blind.checked) throw new Error("Nothing was approved: this input is not shown. Tick the box to approve it unseen.");
    await decide({ approve: true });
  }, "Approve", h("kbd", "A"));
  const deny = action("danger deny", () => decide({ approve: false }), "Deny", h("kbd", "D"));
  const grant = action("quiet", toggle(grantForm), "Approve for a time", h("kbd", "G"));
  const explain = action("quiet", toggle(reasonForm), "Deny with a reason", h("kbd", "R"));
  const [barred, outcome] = [h("div.stack"), h("div.stack.outcome")];
  const [drawBarred, drawOutcome] = [barred, outcome].map(redrawer);
  const command = h("pre.command", plan.command);
  const controls = h("div.stack.controls", barred,
    h("div.row.decide", approve, deny, h("span.meta.push", `Lapses at ${formatTime(plan.expires_at)}`)),
    h("div.row.decide", grant, explain),
    panel);
  const element = el("article", { className: "card approval", tabIndex: -1 },
    h("div.row", h("h2", headlineOf(plan)), h("div.row.push", ...tags(plan.effects), pill(plan.risk, `${plan.risk} risk`))),
    plan.intent && h("p.intent", h("span.meta", "In the agent's own words: "), plan.intent),
    command,
    plan.unseen && h("div.stack.tight",
      notice("bad", "You cannot see this input. The terminal's echo is off, so it may be a password, but it may as well be any command."),
      !state.me.viewer && h("label.check", blind, "I approve it unseen")),
    verbatim("Standard input", plan.stdin),
    verbatim("Change", plan.diff, colouredDiff),
    environment(plan.env),
    reasons(plan.reasons),
    ...places(plan),
    controls,
    outcome);
  controls.hidden = !!state.me.viewer;
  panel.onkeydown = ({ key }) => {
    if (key !== "Escape") return;
    element.focus();
    open(undefined);
  };
  if (draftReasons.get(plan.id)) open(reasonForm);

  const card = {
    id: plan.id,
    element,
    command,
    /** The button for each key. */
    buttons: /** @type {Record<string, HTMLElement | undefined>} */ ({ a: approve, d: deny, g: grant, r: explain }),
    gone: false,
    /** What is shown in place of its buttons once it is gone. */
    outcome: /** @type {HTMLElement} */ (notice("plain", "It no longer waits.")),
    /**
     * @param {Approval} now
     * @param {boolean} gone
     */
    update(now, gone) {
      card.gone = gone;
      element.classList.toggle("gone", gone);
      drawOutcome(gone && card.outcome, () => [gone && card.outcome]);
      drawBarred(now.barred, () => {
        approve.hidden = !!now.barred;
        grant.hidden = !!now.barred || !now.offers?.length;
        return [now.barred && notice("warn", now.barred)];
      });
    },
  };
  return card;
}
