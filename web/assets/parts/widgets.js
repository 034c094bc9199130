// The small pieces that every view is made of.

import { el, fill, h } from "../dom.js";
import { bytes, counted, messageOf } from "../format.js";
import { icon } from "./icons.js";

/** @import {Child} from "../dom.js" */
/** @import {IconName} from "./icons.js" */
/** @typedef {"good" | "warn" | "bad" | "busy" | "plain"} Tone */

/** @type {Record<string, Tone>} by status, decision, risk and mode */
const tones = {
  succeeded: "good", failed: "bad", running: "busy", paused: "warn", awaiting_approval: "warn", approved: "good", link_down: "bad", unreachable: "bad",
  timed_out: "bad", denied: "warn", error: "bad", lost: "bad",
  allow: "good", ask: "warn", deny: "bad",
  low: "good", medium: "warn", high: "bad",
  inspect: "good", confirm: "warn", trusted: "bad",
};

/** @param {string} word a status, decision, risk or mode */
export const toneOf = (word) => tones[word] ?? "plain";

/**
 * @param {string} word a status, decision, risk or mode
 * @param {string} [label]
 */
export const pill = (word, label = word.replaceAll("_", " ")) => h(`span.pill.${toneOf(word)}`, label);

/** @param {string[] | null | undefined} words */
export const tags = (words) => (words ?? []).map((word) => h("span.tag", word));

/**
 * Sets what the gateway's sentences quote in backticks as code.
 * @param {string} text
 * @returns {Child[]}
 */
export function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, i) => (i % 2 ? h("code.quoted", part) : part)) : [text];
}

/** @param {string[] | null | undefined} sentences */
export const reasons = (sentences) => !!sentences?.length && h("ul.reasons", ...sentences.map((each) => h("li", ...prose(each))));

export const brand = () => h("div.brand", el("img", { src: "assets/icon.svg", alt: "", width: 26, height: 26 }), "termgate");

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const notice = (tone, text) => el("p", { className: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, ...prose(text));

/** @param {unknown} error */
export const failure = (error) => notice("bad", messageOf(error));

/** The frame keeps a place for this where it covers no list. */
export const toasts = el("div", { className: "toasts", ariaLive: "polite" });

/** @param {HTMLElement} message a notice, which replaces the last */
export function toast(message) {
  fill(toasts, message);
  message.onclick = () => message.remove();
  setTimeout(() => message.remove(), 8000);
}

/**
 * Returns a function that fills an element anew only when key has changed, so
 * that text in it can be selected and its buttons keep the focus.
 * @param {Element} element
 * @returns {(key: unknown, draw: () => Child[]) => void}
 */
export function redrawer(element) {
  /** @type {unknown} */
  let drawn = Symbol();
  return (key, draw) => {
    if (key !== drawn) fill(element, ...draw());
    drawn = key;
  };
}

/**
 * Wraps work so that a control runs it once at a time and shows its failure.
 * The control is not disabled meanwhile, since that would drop the focus.
 * @param {HTMLElement} control
 * @param {() => Promise<unknown>} work
 */
function exclusive(control, work) {
  return async () => {
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    await work().catch((error) => toast(failure(error)));
    control.ariaBusy = null;
  };
}

/**
 * @param {string} className
 * @param {() => Promise<unknown>} work
 * @param {...Child} label
 */
export function action(className, work, ...label) {
  const button = el("button", { type: "button", className }, ...label);
  button.onclick = exclusive(button, work);
  return button;
}

/**
 * A form with one button, which Enter presses from a field of its `enter`.
 * @param {{label: string, submit: () => Promise<unknown>, enter?: HTMLTextAreaElement, beside?: Child}} options
 * @param {...Child} fields
 */
export function form({ label, submit, enter, beside }, ...fields) {
  const button = el("button", { className: "primary" }, label);
  const element = el("form", { className: "card" }, ...fields, h("div.row", button, beside));
  element.addEventListener("submit", (event) => event.preventDefault());
  element.addEventListener("submit", exclusive(button, submit));
  enter?.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    element.requestSubmit();
  });
  return element;
}

/**
 * @param {string} href
 * @param {string} label
 * @param {string} [className]
 */
export const linkButton = (href, label, className = "") => el("a", { href, className: `button ${className}` }, label);

/**
 * @param {string} title
 * @param {string} purpose
 * @param {...Child} content
 */
export const page = (title, purpose, ...content) =>
  h("div.stack.loose", h("div.stack.tight", h("h1", title), h("p.muted", purpose)), ...content);

/**
 * @param {string} title
 * @param {...Child} content
 */
export const section = (title, ...content) => h("section.stack", h("h2", title), ...content);

/**
 * @param {IconName} picture
 * @param {string} title
 * @param {string} help
 * @param {Child} [next]
 */
export const empty = (picture, title, help, next) => h("div.empty", icon(picture), h("h2", title), h("p", help), next);

/**
 * A labelled value, or nothing if there is no value.
 * @param {string} name
 * @param {Child} value
 */
export const fact = (name, value) => !!value && h("div", h("dt", name), h("dd", value));

/**
 * A fact in fixed-width type, on a line of its own.
 * @param {string} name
 * @param {string | undefined} value
 */
export const longFact = (name, value) => !!value && h("div.wide", h("dt", name), h("dd.mono", value));

/** @param {...Child} items */
export const facts = (...items) => h("dl.facts", ...items);

/**
 * Text that must be seen exactly. It may be long enough to scroll, so its label
 * says how much there is.
 * @param {string} name
 * @param {string | undefined} text
 * @param {(text: string) => Child[]} [draw]
 */
export function verbatim(name, text, draw = (plain) => [plain]) {
  if (!text) return false;
  const lines = text.replace(/\n$/, "").split("\n").length;
  const size = lines > 5 || text.length > 300 ? `, ${counted(lines, "line")}, ${bytes(new Blob([text]).size)}` : "";
  return h("div.stack.tight", h("h3", name + size), el("pre", { className: "exact", tabIndex: 0 }, ...draw(text)));
}

const maxColouredLines = 2000;

/** @param {string} diff */
export function colouredDiff(diff) {
  const lines = diff.split(/(?<=\n)/);
  if (lines.length > maxColouredLines) return [diff];
  return lines.map((line) => (line.startsWith("+") ? h("ins", line) : line.startsWith("-") ? h("del", line) : line));
}

/** @param {Record<string, string>} [env] */
export const environment = (env = {}) =>
  verbatim("Environment", Object.entries(env).map(([name, value]) => `${name}=${value.includes("\n") ? JSON.stringify(value) : value}`).join("\n"));

/**
 * A place for content that has to be fetched, with its wait and its failure.
 * @param {() => Promise<Child>} load
 */
export function loaded(load) {
  const place = h("div.stack", h("p.muted", "Loading…"));
  const attempt = async () => {
    try {
      fill(place, await load());
    } catch (error) {
      fill(place, failure(error), h("div.row", action("", attempt, "Try again")));
    }
  };
  attempt();
  return place;
}
