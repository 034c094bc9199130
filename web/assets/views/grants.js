// The grants in force, and their revoking.

import { request } from "../api.js";
import { h } from "../dom.js";
import { formatTime, joinWithDots } from "../format.js";
import { steadyList } from "../parts/list.js";
import { action, empty, notice, page, tags, toast } from "../parts/widgets.js";
import { observe, refresh, state } from "../store.js";

/** @import {Visit} from "../address.js" */
/** @import {Grant} from "../types.js" */

/** @param {Grant} grant */
function grantCard({ id, caller, scope, covers, targets, by, expires_at: ends }) {
  const revoke = action("small danger", async () => {
    await request("DELETE", `grants/${id}`).finally(refresh);
    toast(notice("plain", `Revoked: ${caller} will be asked again. What has started goes on.`));
  }, "Revoke");
  const element = h("article.card.grant",
    h("div.entry.top", h("h2", `Granted to ${caller}`), h("div.controls", !state.me.viewer && revoke)),
    h("pre.command", covers),
    h("div.row.batch", ...tags(targets.map(({ host, user }) => (user ? `${user}@${host}` : host)))),
    h("p.meta", joinWithDots(`Scope: ${scope}`, `given by ${by.who}`, `until ${formatTime(ends)}`)));
  return { element, update: (/** @type {Grant} */ _, /** @type {boolean} */ gone) => void element.classList.toggle("gone", gone) };
}

/** @param {Visit} visit */
export function grantsView({ signal }) {
  const list = steadyList(signal, "div.stack.steady.narrow", grantCard);
  const none = empty("grants", "No grant is in force", "“Approve for a time” on a waiting plan answers an agent's like questions until the time is up.");
  observe(signal, () => {
    list.show(state.grants);
    none.hidden = state.grants.length > 0 || !!state.problem;
  });
  return page("Grants", "What agents may do for now without asking.", list.element, none);
}
