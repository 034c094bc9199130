// What a view keeps when it is left or reloaded, and is too large or too private
// for the address. It lasts as long as the tab, like the token.

import { changed, state } from "./store.js";

const prefix = `termgate kept ${location.pathname} `;

/**
 * @template T
 * @typedef {{value: T, set: (changes: Partial<T>) => void}} Kept
 */

/** @type {Map<string, unknown>} */
const opened = new Map();

/**
 * @template {object} T
 * @param {string} name
 * @param {T} initial
 * @returns {Kept<T>} the same one for each name
 */
export function kept(name, initial) {
  const key = `${prefix}${state.me.name} ${name}`;
  if (opened.has(key)) return /** @type {Kept<T>} */ (opened.get(key));
  /** @type {Kept<T>} */
  const box = {
    value: { ...initial, ...JSON.parse(sessionStorage.getItem(key) ?? "{}") },
    set(changes) {
      box.value = { ...box.value, ...changes };
      try {
        sessionStorage.setItem(key, JSON.stringify(box.value));
      } catch {
        sessionStorage.removeItem(key); // too large, and a reload must not bring an older one back
      }
      changed();
    },
  };
  opened.set(key, box);
  return box;
}

/**
 * Fills fields with what was last typed into them, and keeps what is typed next.
 * @param {string} name
 * @param {...(HTMLInputElement | HTMLTextAreaElement)} fields
 */
export function keepFields(name, ...fields) {
  const typed = kept(name, /** @type {Record<string, string | boolean>} */ ({}));
  for (const field of fields) {
    const property = field.type === "checkbox" ? "checked" : "value";
    if (field.name in typed.value) Object.assign(field, { [property]: typed.value[field.name] });
    field.addEventListener("input", () => typed.set({ [field.name]: Reflect.get(field, property) }));
  }
  return typed;
}

export function forgetKept() {
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(prefix)) sessionStorage.removeItem(key);
  }
}
