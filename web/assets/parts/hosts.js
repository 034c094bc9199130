// Fields that suggest names, and take any other.

import { el } from "../dom.js";
import { state } from "../store.js";

/**
 * @param {string} name
 * @param {string} label
 * @param {string} placeholder
 * @param {string[]} suggestions
 */
export function nameField(name, label, placeholder, suggestions) {
  const list = el("datalist", { id: `${name}-suggestions` }, ...[...new Set(suggestions)].map((value) => el("option", { value })));
  const input = el("input", { name, placeholder, autocomplete: "off", autocapitalize: "off", spellcheck: false });
  input.setAttribute("list", list.id);
  return { input, element: el("label", {}, label, input, list) };
}

export const hostField = (placeholder = "local") => nameField("host", "Host", placeholder, state.hosts.map(({ name }) => name));
