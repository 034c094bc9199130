// Builds the page. Every string that becomes content passes through `visible`,
// and nothing is ever parsed as HTML; the CSP's Trusted Types rule enforces that.

/** @typedef {Node | string | false | null | undefined} Child */

// Controls other than tab and newline, and all else that draws nothing or
// passes for a plain space.
const invisible = /((?![\t\n ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

// Binary output would otherwise make an element of nearly every byte.
const maxMarks = 2000;

/** @param {string} character */
function nameOf(character) {
  const code = character.codePointAt(0) ?? 0;
  const known = new Map([[0x1b, "ESC"], [0x0d, "CR"], [0x00, "NUL"]]).get(code);
  return known ?? `U+${code.toString(16).toUpperCase().padStart(4, "0")}`;
}

/**
 * Spells out the invisible characters of text, for a place that takes no markup.
 * @param {string} text
 */
export function escapeInvisible(text) {
  return text.replace(new RegExp(invisible, "gu"), (character) => `<${nameOf(character)}>`);
}

/**
 * @param {string} text
 * @returns {(Node | string)[]} the text, with a mark for each invisible character
 */
function visible(text) {
  const parts = text.split(invisible, 2 * maxMarks + 1);
  const rest = text.slice(parts.join("").length);
  const marked = parts.map((part, i) => (i % 2 ? h("span.unseen", nameOf(part)) : part));
  return [...marked, escapeInvisible(rest)].filter(Boolean);
}

/**
 * Replaces the content of an element.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (typeof child === "string" ? visible(child) : child || [])));
}

/**
 * Makes an element from a selector such as "div.card.good".
 * @param {string} selector
 * @param {...Child} children
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  fill(element, ...children);
  return element;
}

/**
 * Makes an element with properties.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, properties, ...children) {
  const element = document.createElement(tag);
  fill(element, ...children);
  return Object.assign(element, properties);
}

/** @param {Element} element */
export function isOnScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return top < innerHeight - 10 && bottom > 10;
}

/**
 * Reports whether a key press is a bare key outside any field.
 * @param {KeyboardEvent} event
 */
export function isShortcut(event) {
  const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
  return !typing && !event.repeat && !event.ctrlKey && !event.metaKey && !event.altKey;
}
