// A timeline of receipts, with one lane for each host.

import { addressOf } from "../address.js";
import { el, escapeInvisible, fill, h } from "../dom.js";
import { counted, formatTime, joinWithDots } from "../format.js";
import { action, empty, loaded, notice, page, pill, section, toneOf } from "../parts/widgets.js";
import { fetchReceipts, receiptRow } from "./receipts.js";

/** @import {Visit} from "../address.js" */
/** @import {Receipt} from "../types.js" */

/** @type {Record<string, number>} in minutes */
const ranges = { "15m": 15, "1h": 60, "24h": 24 * 60, "7d": 7 * 24 * 60 };

// Receipts are read this many at a time, and then the operator may ask for more.
const pagesAtOnce = 3;
const pageSize = 1000;

/** @param {Receipt} receipt */
const startOf = (receipt) => Date.parse(receipt.started_at);

/**
 * The duration of what never started is its wait, which is not drawn.
 * @param {Receipt} r
 */
const ranFor = (r) => (r.exit_code !== null || r.signal || ["succeeded", "timed_out", "lost"].includes(r.status) ? r.duration_ms : 0);

/** @param {Receipt} receipt */
const succeeded = ({ status }) => status === "succeeded";

/**
 * @param {Receipt[]} receipts
 * @param {number} to
 */
function timeline(receipts, to) {
  const from = receipts.reduce((first, receipt) => Math.min(first, startOf(receipt)), to - 1000);
  const span = receipts.reduce((last, receipt) => Math.max(last, startOf(receipt) + ranFor(receipt)), to) - from;
  /** @param {Receipt} receipt */
  const mark = (receipt) => {
    const label = escapeInvisible(joinWithDots(receipt.status, formatTime(startOf(receipt)), receipt.command.slice(0, 200)));
    const link = el("a", { href: `#/receipts/${receipt.id}`, className: toneOf(receipt.status), title: label, ariaLabel: label });
    link.style.setProperty("--from", String((startOf(receipt) - from) / span));
    link.style.setProperty("--span", String(ranFor(receipt) / span));
    return link;
  };
  const hosts = [...Map.groupBy(receipts, ({ host }) => host)].sort(([a], [b]) => a.localeCompare(b, [], { numeric: true }));
  const lanes = hosts.map(([host, own]) => {
    const trouble = own.filter((receipt) => !succeeded(receipt)).length;
    const name = el("a", { href: addressOf("receipts", { host }) }, host || "no host");
    // Short runs come last, so that they lie on top of long ones.
    return h("div.lane",
      h("div", h("h2", name), h("span.meta", joinWithDots(counted(own.length, "action"), trouble && `${trouble} did not succeed`))),
      h("div.track", ...own.sort((a, b) => ranFor(b) - ranFor(a)).map(mark)));
  });
  const statuses = [...Map.groupBy(receipts, ({ status }) => status)];
  return h("div.card",
    h("div.row", ...statuses.map(([status, alike]) => pill(status, `${alike.length} ${status.replace("_", " ")}`))),
    h("div.lane", h("span"), h("div.axis.meta", h("span", formatTime(from)), h("span", formatTime(from + span)))),
    ...lanes);
}

/** @param {number} minutes */
async function content(minutes) {
  const now = Date.now();
  const query = { since: new Date(now - minutes * 60_000).toJSON(), limit: String(pageSize), before: "" };
  /** @type {Receipt[]} */
  const receipts = [];
  let flagged = 0;
  const place = h("div.stack.loose");
  const readMore = async () => {
    for (let pages = 0; pages < pagesAtOnce && (pages === 0 || query.before); pages++) {
      const found = await fetchReceipts(query);
      receipts.push(...found.receipts);
      flagged += found.flagged?.length ?? 0;
      query.before = String(found.next ?? "");
    }
    const trouble = receipts.filter((receipt) => !succeeded(receipt)).slice(0, 10);
    fill(place,
      query.before && h("div.row", notice("warn", `These are the latest ${receipts.length}, and this time may hold more.`), action("", readMore, "Read older")),
      flagged > 0 && notice("bad", `Left out: ${counted(flagged, "receipt")} that failed their check. Receipts names them.`),
      receipts.length > 0 ? timeline(receipts, now) : empty("activity", "No activity in this time", "Each command becomes a mark on its host's lane."),
      trouble.length > 0 && section("Latest that did not succeed", h("div.card.list", ...trouble.map(receiptRow))));
  };
  await readMore();
  return place;
}

/** @param {Visit} visit */
export function activityView({ query }) {
  const range = Object.keys(ranges).find((name) => name === query.get("last")) ?? "24h";
  const place = h("div", loaded(() => content(ranges[range])));
  const choices = Object.keys(ranges).map((last) =>
    el("a", { href: addressOf("activity", { last }), className: "button small", ariaCurrent: last === range ? "true" : null }, last));
  return page("Activity", "What has ended, by host. Successes take the lower half of a lane. Each mark opens its receipt.",
    h("div.row", h("span.meta", "The last"), ...choices, action("small push", async () => fill(place, await content(ranges[range])), "Refresh")),
    place);
}
