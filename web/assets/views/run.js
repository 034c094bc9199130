// Builds a plan, and shows its decision and its run.

import { el, h } from "../dom.js";
import { keepFields } from "../kept.js";
import { hostField } from "../parts/hosts.js";
import { planSlot } from "../parts/plan.js";
import { empty, form, page } from "../parts/widgets.js";

/** @import {Visit} from "../address.js" */

/** @param {string} text lines of NAME=value */
function parseEnv(text) {
  const entries = text.split(/\r?\n/).filter((line) => line.trim()).map((line, i) => {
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

/** @param {Visit} visit */
export function runView({ signal }) {
  const code = { className: "mono", spellcheck: false, autocapitalize: "off" };
  const command = el("textarea", { ...code, name: "command", rows: 4, required: true, placeholder: "git status --short" });
  const host = hostField("local or @group");
  const session = el("input", { name: "session", placeholder: "default" });
  const cwd = el("input", { name: "cwd", placeholder: "the session's" });
  const timeout = el("input", { name: "timeout", type: "number", min: "1", placeholder: "the default" });
  const env = el("textarea", { ...code, name: "env", rows: 2, placeholder: "NAME=value" });
  const stdin = el("textarea", { ...code, name: "stdin", rows: 2 });
  const tty = el("input", { name: "tty", type: "checkbox" });
  const batch = el("input", { name: "batch", type: "number", min: "1", placeholder: "all at once" });
  const options = [cwd, timeout, batch, env, stdin, tty];
  const typed = keepFields("run", command, host.input, session, ...options);

  const slot = planSlot(signal, "run", empty("run", "No plan yet", "A plan says what a command would do and whether it may. Nothing runs until you execute it."));
  const submit = () => slot.plan(() => ({
    command: command.value,
    ...parseHosts(host.input.value),
    batch_size: batch.valueAsNumber || undefined,
    session: session.value.trim() || undefined,
    cwd: cwd.value.trim() || undefined,
    timeout_seconds: timeout.valueAsNumber || undefined,
    env: parseEnv(env.value),
    stdin: stdin.value || undefined,
    tty: tty.checked || undefined,
  }));
  const keys = h("span.meta.keys", h("kbd", "Enter"), " plans; ", h("kbd", "Shift Enter"), " adds a line.");
  return page("Run", "Your commands take the same path as an agent's: plan, policy, approval, run, receipt.",
    h("div.columns",
      form({ label: "Plan", submit, enter: command, beside: keys },
        h("label", "Command", command),
        h("div.fields", host.element, h("label", "Session", session)),
        el("details", { open: options.some(({ name }) => typed.value[name]) }, h("summary", "More options"),
          h("div.stack",
            h("div.fields", h("label", "Directory", cwd), h("label", "Timeout in seconds", timeout), h("label", "Hosts in a batch", batch)),
            h("label", "Environment", env),
            h("label", "Standard input", stdin),
            h("label.check", tty, "Run in a terminal")))),
      slot.element));
}
