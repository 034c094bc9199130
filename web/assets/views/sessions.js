// What runs now, the sessions that it runs in, and the hosts.

import { noteAddress } from "../address.js";
import { request } from "../api.js";
import { runsOf } from "../calls.js";
import { el, h } from "../dom.js";
import { formatTime, joinWithDots, onOneLine } from "../format.js";
import { callList, liveCalls } from "../parts/call.js";
import { steadyList } from "../parts/list.js";
import { action, empty, page, pill, redrawer, section } from "../parts/widgets.js";
import { changed, observe, refresh, state } from "../store.js";

/** @import {Visit} from "../address.js" */
/** @import {Host, Session} from "../types.js" */

/** @param {Host} host */
function hostRow({ name, user, address, workspace, mode, allow_network: network, groups = [] }) {
  const about = joinWithDots([user, address].filter(Boolean).join("@"), workspace, network ? "network allowed" : "no network", groups.map((group) => `@${group}`).join(" "));
  return h("div.entry.host", h("div", h("h2", name), h("p.meta", about)), pill(mode));
}

/** @param {Session} first */
function sessionRow(first) {
  let session = first;
  const about = h("div.stack.tight");
  const draw = redrawer(about);
  const close = action("small", async () => {
    if (session.run && !confirm("A command is running in this session. Closing the session ends it.")) return;
    await request("DELETE", `sessions/${session.id}`).finally(refresh);
  }, "Close");
  const element = h("div.entry.top.session", about, h("div.controls", !state.me.viewer && close));
  return {
    element,
    /**
     * @param {Session} now
     * @param {boolean} gone
     */
    update(now, gone) {
      session = now;
      element.classList.toggle("gone", gone);
      const status = gone ? "closed" : now.link_down ? "link_down" : (now.run?.status ?? "idle");
      draw([status, now.last_used, now.run?.id, now.cwd].join(), () => [
        h("div.row", h("h2", `${now.host} / ${now.name}`), pill(status)),
        h("span.meta", joinWithDots(now.caller, now.user && `as ${now.user}`, `last used ${formatTime(now.last_used)}`)),
        h("code.one-line.muted", onOneLine(now.run?.command ?? now.cwd)),
      ]);
    },
  };
}

/** @param {Visit} visit */
export function sessionsView({ signal, query }) {
  const filter = el("input", { type: "search", name: "q", placeholder: "Only this host, group, caller or session", ariaLabel: "Filter", value: query.get("q") ?? "" });
  filter.oninput = () => {
    noteAddress("sessions", { q: filter.value });
    changed();
  };
  /** @param {...(string | undefined)} names */
  const matches = (...names) => names.join("\n").toLowerCase().includes(filter.value.trim().toLowerCase());
  /** @type {Map<string, string>} by host */
  let groupsOf = new Map();

  const sessions = steadyList(signal, "div.card.list.steady", sessionRow);
  const hosts = h("div.card.list");
  const drawHosts = redrawer(hosts);
  const none = h("p.muted", "None. A session opens with its first command, and keeps its directory and variables for the next.");
  observe(signal, () => {
    groupsOf = new Map(state.hosts.map(({ name, groups = [] }) => [name, groups.map((group) => `@${group}`).join("\n")]));
    sessions.show(state.sessions.filter(({ host, caller, name }) => matches(host, groupsOf.get(host), caller, name)));
    none.hidden = !!sessions.element.firstChild;
    const shown = state.hosts.filter(({ name }) => matches(name, groupsOf.get(name)));
    drawHosts(JSON.stringify(shown), () => shown.map(hostRow));
  });
  const selectCalls = () => liveCalls(filter.value ? Infinity : 20).filter((call) =>
    matches(call.caller, call.session, ...(call.approved?.hosts ?? runsOf(call).map(({ host }) => host)).flatMap((host) => [host, groupsOf.get(host)])));
  const quiet = empty("activity", "Nothing is running", "Output appears here as it is written.");
  return page("Sessions", "What runs now, and where commands can run.",
    filter,
    h("div.columns",
      section("Runs", callList(signal, selectCalls, quiet)),
      h("div.stack.loose", section("Open sessions", sessions.element, none), section("Hosts", hosts))));
}
