// The sign-in.

import { request, token } from "../api.js";
import { el, fill, h } from "../dom.js";
import { brand, failure, form } from "../parts/widgets.js";

/** @import {Identity} from "../types.js" */

/** @returns {Promise<Identity>} once the gateway has accepted a token */
export function signIn() {
  return new Promise((signedIn) => {
    const input = el("input", { type: "password", name: "token", required: true, autocomplete: "current-password", pattern: "[ -~]+" });
    const problem = h("div.stack");
    const attempt = () =>
      request("GET", "whoami").then(signedIn, (error) => {
        token.clear();
        fill(problem, failure(error));
        ask();
      });
    const submit = () => {
      token.set(input.value.trim());
      return attempt();
    };
    const sheet = form({ label: "Sign in", submit },
      brand(),
      h("h1", "Sign in"),
      h("p.muted", "Use the operator's token, which ", h("code", "termgate serve"), " prints when it starts, or the one that you set as ", h("code", "TERMGATE_OPERATOR_TOKEN"), "."),
      h("label", "Token", input),
      problem);
    const ask = () => {
      fill(document.body, h("main.sign-in", sheet));
      input.focus();
      input.select();
    };
    if (token.get()) attempt();
    else ask();
  });
}
