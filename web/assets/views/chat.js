// The advisor's chat. What it proposes arrives as plans, which wait for you.

import { request } from "../api.js";
import { el, h } from "../dom.js";
import { messageOf } from "../format.js";
import { keepFields } from "../kept.js";
import { hostField } from "../parts/hosts.js";
import { planCard } from "../parts/plan.js";
import { action, empty, form, linkButton, notice, page, redrawer } from "../parts/widgets.js";
import { changed, observe, state } from "../store.js";

/** @import {Visit} from "../address.js" */
/** @import {Plan} from "../types.js" */
/** @typedef {{question: string, message: string, plans?: Plan[]}} Turn */

const chat = {
  /** @type {Turn[] | undefined} as the gateway has them, and so as the model gets them */
  turns: undefined,
  /** The question that waits for its answer. */
  asking: "",
};

async function readTurns() {
  /** @type {{turns: Turn[]}} */
  const { turns } = await request("GET", "chat");
  if (JSON.stringify(turns) !== JSON.stringify(chat.turns)) chat.turns = turns;
  changed();
}

/** @param {Visit} visit */
export function chatView({ signal }) {
  const purpose = "DeepSeek only advises. Each command that it proposes becomes a plan, which you may execute or leave.";
  if (!state.me.advisor) {
    return page("Chat", purpose,
      empty("chat", "The advisor has no key", "Set DEEPSEEK_API_KEY and start termgate again. Everything else works without it.", linkButton("#/demo", "Try a demo instead")));
  }
  const input = el("textarea", { name: "message", rows: 2, required: true });
  const host = hostField();
  // A question stays in its field until it is answered, so that no failure loses it.
  const typed = keepFields("chat", input, host.input);
  /** @param {unknown} error */
  const fail = (error) => typed.set({ problem: messageOf(error) });

  const submit = async () => {
    if (chat.asking) return;
    const message = (chat.asking = input.value);
    typed.set({ problem: "" });
    try {
      await request("POST", "chat", { message, host: host.input.value.trim() });
      if (typed.value.message === message) typed.set({ message: "" });
      await readTurns();
    } catch (error) {
      fail(error);
    }
    chat.asking = "";
    changed();
  };
  const forget = action("quiet push", async () => {
    await request("DELETE", "chat");
    typed.set({ problem: "" });
    await readTurns();
  }, "New conversation");

  const log = el("div", { className: "stack loose", role: "log" });
  const status = h("div.stack");
  const [drawLog, drawStatus] = [log, status].map(redrawer);
  const none = empty("chat", "Ask about a host", "For instance: what is filling the disk? Your question and the masked output of the plans that you execute are sent to DeepSeek.");
  let cards = new AbortController();
  /** @param {Turn} turn */
  const drawTurn = ({ question, message, plans = [] }) =>
    h("div.stack", h("p.said.mine", question), h("p.said", message), ...plans.map((plan) => planCard(AbortSignal.any([signal, cards.signal]), plan)));
  observe(signal, () => {
    const [message, problem] = [String(typed.value.message ?? ""), String(typed.value.problem ?? "")];
    if (input.value !== message) input.value = message;
    none.hidden = chat.turns?.length !== 0 || !!chat.asking;
    drawLog(chat.turns, () => {
      cards.abort();
      cards = new AbortController();
      queueMicrotask(() => log.lastElementChild?.scrollIntoView({ block: "nearest" }));
      return (chat.turns ?? []).map(drawTurn);
    });
    drawStatus(chat.asking + problem, () =>
      (chat.asking ? [h("p.said.mine", chat.asking), h("p.muted", "Waiting for the advisor…")] : [problem && notice("bad", problem)]));
  });
  if (!chat.asking) readTurns().catch(fail);
  return page("Chat", purpose,
    h("div.stack.loose.narrow", none, log, status,
      form({ label: "Send", submit, enter: input, beside: forget }, h("label", "Message", input), host.element)));
}
