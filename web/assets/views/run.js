// Builds a plan, and shows its decision and its run.

import { el, h } from "../dom.js";
import { hostField } from "../parts/hosts.js";
import { makePlan, planSlot } from "../parts/plan.js";
import { empty, form, page } from "../parts/widgets.js";

/** @import {Plan} from "../types.js" */

/** @type {Plan | undefined} kept for the way back from its receipt */
let lastPlan;

/** @param {string} text lines of NAME=value */
function parseEnv(text) {
  const entries = text.split("\n").filter((line) => line.trim()).map((line, i) => {
    const equals = line.indexOf("=");
    if (equals < 1) throw new Error(`Entry ${i + 1} of the environment is not NAME=value.`);
    return [line.slice(0, equals).trim(), line.slice(equals + 1)];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** @param {string} text a host, or several hosts and groups with commas between */
function parseHosts(text) {
  const names = text.split(/[\s,]+/).filter(Boolean);
  return names.length > 1 || names[0]?.startsWith("@") ? { hosts: names } : { host: names[0] };
}

/** @param {AbortSignal} signal */
export function runView(signal) {
  const code = { className: "mono", spellcheck: false, autocapitalize: "off" };
  const command = el("textarea", { ...code, name: "command", rows: 4, required: true, placeholder: "git status --short", value: lastPlan?.command ?? "" });
  const host = hostField("local or @group");
  const session = el("input", { name: "session", placeholder: "default" });
  const cwd = el("input", { name: "cwd", placeholder: "the session's" });
  const timeout = el("input", { name: "timeout", type: "number", min: "1", placeholder: "the default" });
  const env = el("textarea", { ...code, name: "env", rows: 2, placeholder: "NAME=value" });
  const stdin = el("textarea", { ...code, name: "stdin", rows: 2 });
  const tty = el("input", { name: "tty", type: "checkbox" });
  if (lastPlan) {
    host.input.value = (lastPlan.plans ?? [lastPlan]).map((part) => part.host).join(", ");
    session.value = lastPlan.session ?? "";
  }

  const slot = planSlot(signal, empty("run", "No plan yet", "A plan says what a command would do and whether it may. Nothing runs until you execute it."));
  if (lastPlan) slot.show(lastPlan);
  const submit = async () => {
    const args = {
      command: command.value,
      ...parseHosts(host.input.value),
      session: session.value.trim() || undefined,
      cwd: cwd.value.trim() || undefined,
      timeout_seconds: timeout.valueAsNumber || undefined,
      env: parseEnv(env.value),
      stdin: stdin.value || undefined,
      tty: tty.checked || undefined,
    };
    lastPlan = await makePlan(args);
    slot.show(lastPlan);
  };
  const keys = h("span.meta.keys", h("kbd", "Enter"), " plans; ", h("kbd", "Shift Enter"), " adds a line.");
  return page("Run", "Your commands take the same path as an agent's: plan, policy, approval, run, receipt.",
    h("div.columns",
      form({ label: "Plan", submit, enter: command, beside: keys },
        h("label", "Command", command),
        h("div.fields", host.element, h("label", "Session", session)),
        h("details", h("summary", "More options"),
          h("div.stack",
            h("div.fields", h("label", "Directory", cwd), h("label", "Timeout in seconds", timeout)),
            h("label", "Environment", env),
            h("label", "Standard input", stdin),
            h("label.check", tty, "Run in a terminal")))),
      slot.element));
}
