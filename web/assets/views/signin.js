// The sign-in.

import { request, token } from "../api.js";
import { el, fill, h } from "../dom.js";
import { forgetKept } from "../kept.js";
import { brand, failure, form } from "../parts/widgets.js";

/** @import {Identity} from "../types.js" */

// What a tab keeps while it is away at the sign-on provider.
const awayKey = `termgate sign-on ${location.pathname}`;

async function leaveForProvider() {
  /** @type {{url: string, verifier: string}} */
  const { url, verifier } = await request("POST", "signon");
  sessionStorage.setItem(awayKey, JSON.stringify({ verifier, page: location.hash }));
  location.assign(url);
}

/** Turns what the provider has sent back, if anything, into a session. */
async function returnFromProvider() {
  const sent = new URLSearchParams(location.search);
  const away = sessionStorage.getItem(awayKey);
  if (!away || !sent.has("state")) return;
  const { verifier, page } = JSON.parse(away);
  sessionStorage.removeItem(awayKey);
  history.replaceState(null, "", location.pathname + page);
  if (sent.has("error")) throw new Error(`The sign-on provider refused: ${sent.get("error_description") ?? sent.get("error")}`);
  /** @type {{token: string}} */
  const session = await request("POST", "signon/session", { code: sent.get("code"), state: sent.get("state"), verifier });
  token.set(session.token);
}

export async function signOut() {
  // If the gateway cannot be told, the session still expires.
  if (token.get()?.startsWith("tgs_")) await request("DELETE", "signon/session").catch(() => {});
  token.clear();
  forgetKept();
  location.reload();
}

async function identify() {
  /** @type {Identity} */
  const me = await request("GET", "whoami");
  if (me.operator) return me;
  throw new Error(`That token belongs to ${me.name}, an agent. Agents use the tools, and cannot approve or watch others. Sign in with an operator's or a viewer's token.`);
}

/** @returns {Promise<Identity>} once the gateway has accepted a token */
export function signIn() {
  return new Promise((signedIn) => {
    const input = el("input", { type: "password", name: "token", required: true, autocomplete: "current-password", pattern: "[ -~]+" });
    const problem = h("div.stack");
    /** @param {unknown} error */
    const refused = (error) => {
      token.clear();
      fill(problem, failure(error));
      ask();
    };
    const attempt = () => identify().then(signedIn, refused);
    const onclick = () => leaveForProvider().catch(refused);
    const signOn = el("button", { type: "button", hidden: true, onclick }, "Use single sign-on");
    const submit = () => {
      token.set(input.value.trim());
      return attempt();
    };
    const sheet = form({ label: "Sign in", submit, beside: signOn },
      brand(),
      h("h1", "Sign in"),
      h("p.muted", "Use your own token, the operator's that ", h("code", "termgate serve"), " prints when it starts, or the one that you set as ", h("code", "TERMGATE_OPERATOR_TOKEN"), "."),
      h("label", "Token", input),
      problem);
    const ask = () => {
      fill(document.body, h("main.sign-in", sheet));
      input.focus();
      input.select();
      request("GET", "signon").then(({ enabled }) => (signOn.hidden = !enabled), () => {});
    };
    returnFromProvider().then(() => (token.get() ? attempt() : ask()), refused);
  });
}
