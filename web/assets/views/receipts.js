// Finds receipts.

import { noteAddress } from "../address.js";
import { request } from "../api.js";
import { el, fill, h } from "../dom.js";
import { formatTime, joinWithDots, onOneLine } from "../format.js";
import { hostField, nameField } from "../parts/hosts.js";
import { action, empty, linkButton, loaded, notice, page, pill } from "../parts/widgets.js";
import { state } from "../store.js";

/** @import {Visit} from "../address.js" */
/** @import {Receipt, ReceiptPage} from "../types.js" */

const pageSize = 50;
const statuses = ["succeeded", "failed", "denied", "cancelled", "timed_out", "error", "skipped", "lost"];

/** @type {{search: string, element: HTMLElement} | undefined} the last results, with all their pages, for the way back */
let last;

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
    pill(receipt.reason_code === "unreachable" ? "unreachable" : receipt.status),
    h("code.one-line", onOneLine(receipt.command)),
    h("span.meta.one-line", joinWithDots(receipt.host, receipt.caller)),
    h("span.meta", formatTime(receipt.started_at)));
}

/** @param {Record<string, string>} search */
async function results({ host, ...search }) {
  // A host's whole name means that host, so that web-1 leaves out web-10.
  const hostFilter = state.hosts.some(({ name }) => name === host) ? "host" : "host_contains";
  const query = { ...search, [hostFilter]: host, limit: String(pageSize), before: "" };
  const list = h("div.card.list");
  const found = h("div.stack", list);
  const more = action("", () => addPage(), "Search older");
  const addPage = async () => {
    const { receipts, flagged = [], next } = await fetchReceipts(query);
    list.append(...receipts.map(receiptRow));
    list.before(...flagged.map(({ seq, problem }) => notice("bad", `Left out: receipt ${seq} ${problem}`)));
    query.before = String(next);
    more.hidden = !next;
    return receipts.length + flagged.length > 0 || Boolean(next);
  };
  const anything = await addPage();
  found.append(h("div.row", more));
  if (anything) return found;
  return host || Object.values(search).some(Boolean)
    ? empty("receipts", "No receipt matches", "Try a shorter piece of the command, a longer time, or any host, caller and status.")
    : empty("receipts", "No receipts yet", "Every action ends in one, refused actions too.");
}

/**
 * A field for a time in this browser's zone. The address has it in UTC.
 * @param {string} name
 * @param {string | null} time
 */
function timeField(name, time) {
  const input = el("input", { type: "datetime-local", name, step: "1" });
  const date = new Date(time ?? NaN);
  if (date.getTime()) input.valueAsNumber = Math.floor(date.getTime() / 1000) * 1000 - date.getTimezoneOffset() * 60_000;
  return input;
}

/** @param {HTMLInputElement} input */
const timeIn = (input) => new Date(input.value).toJSON() ?? "";

/** @param {Visit} visit */
export function receiptsView({ signal, query, returning }) {
  const text = el("input", { type: "search", name: "q", placeholder: "An id, or part of a command, its output or a reason" });
  const host = hostField("any");
  const caller = nameField("caller", "Caller", "any", [state.me.name, ...state.sessions.map((session) => session.caller)]);
  const status = el("select", { name: "status" },
    el("option", { value: "" }, "any"),
    ...statuses.map((value) => el("option", { value }, value.replace("_", " "))));
  const [since, until] = ["since", "until"].map((name) => timeField(name, query.get(name)));
  const plain = [text, host.input, caller.input, status];
  for (const field of plain) field.value = query.get(field.name) ?? "";

  const read = () => ({ ...Object.fromEntries(plain.map(({ name, value }) => [name, value.trim()])), since: timeIn(since), until: timeIn(until) });
  const found = h("div");
  /** @param {boolean} reuse */
  const show = (reuse) => {
    const search = JSON.stringify(read());
    if (!reuse || last?.search !== search) last = { search, element: loaded(() => results(read())) };
    fill(found, last.element);
  };
  const filters = h("div.filters",
    h("label", "Search", text), host.element, caller.element, h("label", "Status", status), h("label", "Started from", since), h("label", "Started until", until));
  let typing = 0;
  filters.addEventListener("input", () => {
    noteAddress("receipts", read());
    clearTimeout(typing);
    typing = setTimeout(() => signal.aborted || show(false), 200);
  });
  show(returning);
  const tools = h("div.row",
    h("span.meta", "The latest to end comes first. Times are those of the start."),
    action("small push", async () => show(false), "Refresh"),
    linkButton("#/receipts/validate", "Validate a receipt file", "small"));
  return page("Receipts", "The signed record of everything that ran or was refused.", h("div.stack", filters, tools, found));
}
