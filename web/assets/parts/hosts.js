// The hosts that the caller can reach.

import { request } from "../api.js";
import { el } from "../dom.js";

/** @import {Host} from "../types.js" */

export async function fetchHosts() {
  /** @type {{hosts: Host[]}} */
  const { hosts } = await request("GET", "hosts");
  return hosts;
}

/**
 * A field for a host. It suggests the known ones, and takes any other.
 * @param {string} placeholder
 */
export function hostField(placeholder = "local") {
  const suggestions = el("datalist", { id: "hosts" });
  fetchHosts().then(
    (hosts) => suggestions.append(...hosts.map(({ name }) => el("option", { value: name }))),
    () => {}, // the field works without suggestions
  );
  const input = el("input", { name: "host", placeholder, autocomplete: "off", autocapitalize: "off", spellcheck: false });
  input.setAttribute("list", suggestions.id);
  return { input, element: el("label", {}, "Host", input, suggestions) };
}
