// Finds receipts.

import { request } from "../api.js";
import { el, fill, h } from "../dom.js";
import { formatTime, joinWithDots } from "../format.js";
import { action, empty, linkButton, loaded, notice, page, pill } from "../parts/widgets.js";

/** @import {Receipt, ReceiptPage} from "../types.js" */

const pageSize = 50;
const statuses = ["succeeded", "failed", "denied", "cancelled", "timed_out", "error", "skipped", "lost"];

/** Kept for the way back from a receipt. */
const search = { q: "", host: "", status: "" };

/**
 * @param {Record<string, string>} query
 * @returns {Promise<ReceiptPage>}
 */
export function fetchReceipts(query) {
  const given = Object.entries(query).filter(([, value]) => value);
  return request("GET", `receipts?${new URLSearchParams(given)}`);
}

/** @param {Receipt} receipt */
export function receiptRow(receipt) {
  return el("a", { className: "receipt-row", href: `#/receipts/${receipt.id}` },
    pill(receipt.status),
    h("code.one-line", receipt.command),
    h("span.meta.one-line", joinWithDots(receipt.host, receipt.caller)),
    h("span.meta", formatTime(receipt.finished_at)));
}

async function results() {
  const query = { ...search, limit: String(pageSize), before: "" };
  const list = h("div.card.list");
  const found = h("div.stack", list);
  const more = action("", () => addPage(), "Show older");
  const addPage = async () => {
    const { receipts, flagged = [], next } = await fetchReceipts(query);
    list.append(...receipts.map(receiptRow));
    list.before(...flagged.map(({ seq, problem }) => notice("bad", `Left out: receipt ${seq} ${problem}`)));
    list.hidden = !list.firstChild;
    query.before = String(next);
    more.hidden = !next;
    return receipts.length + flagged.length > 0 || Boolean(next);
  };
  const anything = await addPage();
  found.append(h("div.row", more));
  if (anything) return found;
  return Object.values(search).some(Boolean)
    ? empty("receipts", "No receipt matches", "Try a shorter piece of the command, or any host and status.")
    : empty("receipts", "No receipts yet", "Every action ends in one, refused actions too.", linkButton("#/run", "Run a command"));
}

/** @param {AbortSignal} signal */
export function receiptsView(signal) {
  const text = el("input", { type: "search", name: "q", placeholder: "Search commands, output and reasons", ariaLabel: "Search", value: search.q });
  const host = el("input", { type: "search", name: "host", placeholder: "Any host", ariaLabel: "Host", value: search.host });
  const status = el("select", { name: "status", ariaLabel: "Status" },
    el("option", { value: "" }, "Any status"),
    ...statuses.map((value) => el("option", { value, selected: value === search.status }, value.replace("_", " "))));
  const found = h("div", loaded(results));
  const filters = h("div.filters", text, host, status, linkButton("#/receipts/validate", "Validate a receipt file"));
  let typing = 0;
  filters.addEventListener("input", () => {
    Object.assign(search, { q: text.value, host: host.value.trim(), status: status.value });
    clearTimeout(typing);
    typing = setTimeout(() => signal.aborted || fill(found, loaded(results)), 200);
  });
  return page("Receipts", "The signed record of everything that ran or was refused.",
    h("div.stack", filters, found));
}
