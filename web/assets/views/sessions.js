// Hosts, the sessions open on them, and what runs in those.

import { request } from "../api.js";
import { fill, h, keyedList } from "../dom.js";
import { formatTime, joinWithDots } from "../format.js";
import { fetchHosts } from "../parts/hosts.js";
import { runList } from "../parts/run.js";
import { action, empty, linkButton, loaded, page, pill, section, tags } from "../parts/widgets.js";
import { observe, recentRuns, refresh, state } from "../store.js";

/** @import {Live} from "../dom.js" */
/** @import {Host, Session} from "../types.js" */

/** @param {Host} host */
function hostCard(host) {
  const address = [host.user, host.address].filter(Boolean).join("@");
  return h("article.card",
    h("div.row", h("h2", host.name), h("div.push", pill(host.mode))),
    h("p.meta.mono", joinWithDots(address, host.workspace) || "No workspace of its own"),
    h("div.row.last", ...tags([host.allow_network ? "network allowed" : "no network", ...(host.groups ?? []).map((group) => `@${group}`)])));
}

/**
 * @param {Session} first
 * @returns {Live<Session>}
 */
function sessionRow(first) {
  let session = first;
  const about = h("div.stack.tight");
  const close = action("small", async () => {
    if (session.run && !confirm("A command is running in this session. Closing the session ends it.")) return;
    await request("DELETE", `sessions/${session.id}`).finally(refresh);
  }, "Close");
  return {
    element: h("div.entry", about, close),
    update(next) {
      if (next === session && about.firstChild) return;
      session = next;
      fill(about,
        h("div.row", h("h2", `${session.host} / ${session.name}`), pill(session.run?.status ?? "idle")),
        h("span.meta", joinWithDots(session.caller, session.user && `as ${session.user}`, `last used ${formatTime(session.last_used)}`)),
        h("code.one-line.muted", session.run?.command ?? session.cwd));
    },
  };
}

/** @param {AbortSignal} signal */
export function sessionsView(signal) {
  const list = h("div.card.list");
  const show = keyedList(list, sessionRow);
  const none = empty("sessions", "No session is open", "A session opens with its first command, and keeps its directory and variables for the next.", linkButton("#/run", "Run a command"));
  observe(signal, () => {
    show(state.sessions);
    list.hidden = state.sessions.length === 0;
    none.hidden = !list.hidden;
  });
  const quiet = empty("activity", "Nothing is running", "Output appears here as it is written. You can pause, resume or cancel any run.");
  return page("Sessions", "Where commands can run, and what runs there now.",
    section("Hosts", loaded(async () => h("div.tiles", ...(await fetchHosts()).map(hostCard)))),
    h("div.columns",
      section("Open sessions", list, none),
      section("Runs", runList(signal, recentRuns, quiet))));
}
