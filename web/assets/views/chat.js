// The advisor's chat. What it proposes arrives as plans, which wait for you.

import { request } from "../api.js";
import { el, h } from "../dom.js";
import { hostField } from "../parts/hosts.js";
import { planCard } from "../parts/plan.js";
import { action, empty, failure, form, linkButton, page } from "../parts/widgets.js";
import { state } from "../store.js";

/** @import {Plan} from "../types.js" */
/** @typedef {{question: string, message: string, plans: Plan[]}} Turn */

/** @type {Turn[]} kept while the tab is open */
const turns = [];

/** @param {AbortSignal} signal */
export function chatView(signal) {
  const purpose = "DeepSeek only advises. Each command that it proposes becomes a plan, which you may execute or leave.";
  if (!state.me.advisor) {
    return page("Chat", purpose,
      empty("chat", "The advisor has no key", "Set DEEPSEEK_API_KEY and start termgate again. Everything else works without it.", linkButton("#/demo", "Try a demo instead")));
  }
  /** @param {Turn} turn */
  const draw = ({ question, message, plans }) =>
    h("div.stack", h("p.said.mine", question), h("p.said", message), ...plans.map((plan) => planCard(signal, plan)));
  const log = el("div", { className: "stack loose", role: "log" }, ...turns.map(draw));
  const problem = h("div.stack");
  const none = empty("chat", "Ask about a host", "For instance: what is filling the disk? Your question and the masked output of the plans that you execute are sent to DeepSeek.");
  none.hidden = turns.length > 0;

  const input = el("textarea", { name: "message", rows: 2, required: true });
  const host = hostField();
  const submit = async () => {
    const question = input.value.trim();
    problem.replaceChildren(h("p.muted", "Waiting for the advisor…"));
    try {
      /** @type {Omit<Turn, "question">} */
      const answer = await request("POST", "chat", { message: question, host: host.input.value.trim() });
      turns.push({ question, ...answer });
      none.hidden = true;
      if (input.value.trim() === question) input.value = "";
      problem.replaceChildren();
      log.appendChild(draw({ question, ...answer })).scrollIntoView({ block: "nearest" });
    } catch (error) {
      problem.replaceChildren(failure(error));
    }
  };
  const forget = action("quiet push", async () => {
    await request("DELETE", "chat");
    turns.length = 0;
    log.replaceChildren();
    none.hidden = false;
  }, "New conversation");
  return page("Chat", purpose,
    h("div.stack.loose.conversation", none, log, problem,
      form({ label: "Send", submit, enter: input, beside: forget }, h("label", "Message", input), host.element)));
}
