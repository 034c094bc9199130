// A timeline of the latest receipts, with one lane for each host.

import { el, escapeInvisible, fill, h } from "../dom.js";
import { counted, formatTime, joinWithDots } from "../format.js";
import { action, empty, linkButton, loaded, page, pill, section, toneOf } from "../parts/widgets.js";
import { fetchReceipts, receiptRow } from "./receipts.js";

/** @import {Receipt} from "../types.js" */

const shown = 200;

/** @param {Receipt} receipt */
const startOf = (receipt) => Date.parse(receipt.started_at);

/** @param {Receipt[]} receipts */
function timeline(receipts) {
  const from = Math.min(...receipts.map(startOf));
  const span = Math.max(1000, ...receipts.map((receipt) => Date.parse(receipt.finished_at) - from));
  /** @param {Receipt} receipt */
  const mark = (receipt) => {
    const label = escapeInvisible(joinWithDots(receipt.status, formatTime(startOf(receipt)), receipt.command.slice(0, 200)));
    const link = el("a", { href: `#/receipts/${receipt.id}`, className: toneOf(receipt.status), title: label, ariaLabel: label });
    link.style.setProperty("--from", String((startOf(receipt) - from) / span));
    link.style.setProperty("--span", String((Date.parse(receipt.finished_at) - startOf(receipt)) / span));
    return link;
  };
  const lanes = [...new Set(receipts.map((receipt) => receipt.host))].sort().map((host) => {
    // Short runs come last, so that they lie on top of long ones.
    const own = receipts.filter((receipt) => receipt.host === host).sort((a, b) => b.duration_ms - a.duration_ms);
    return h("div.lane", h("div", h("h2", host || "no host"), h("span.meta", counted(own.length, "action"))), h("div.track", ...own.map(mark)));
  });
  const statuses = [...new Set(receipts.map((receipt) => receipt.status))];
  return h("div.card",
    h("div.row", ...statuses.map((status) => pill(status, `${receipts.filter((each) => each.status === status).length} ${status.replace("_", " ")}`))),
    ...lanes,
    h("div.lane", h("span"), h("div.axis.meta", ...[0, 0.5, 1].map((part) => h("span", formatTime(from + part * span))))));
}

async function content() {
  const { receipts } = await fetchReceipts({ limit: String(shown) });
  if (receipts.length === 0) {
    return empty("activity", "No activity yet", "Each command becomes a mark on its host's lane.", linkButton("#/demo", "Try a demo"));
  }
  const trouble = receipts.filter((receipt) => receipt.status !== "succeeded").slice(0, 10);
  return h("div.stack.loose",
    timeline(receipts),
    trouble.length > 0 && section("Latest that did not succeed", h("div.card.list", ...trouble.map(receiptRow))));
}

export function activityView() {
  const place = h("div", loaded(content));
  return page("Activity", `The last ${shown} actions, by host. Each mark opens its receipt.`,
    place,
    h("div.row", action("", async () => fill(place, await content()), "Refresh")));
}
