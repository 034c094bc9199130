// One receipt, part by part; and the check of a receipt from elsewhere.

import { addressOf } from "../address.js";
import { fetchFile, request } from "../api.js";
import { el, fill, h } from "../dom.js";
import { bytes, duration, formatTime } from "../format.js";
import { action, colouredDiff, fact, facts, failure, form, linkButton, loaded, longFact, notice, page, pill, tags, verbatim } from "../parts/widgets.js";

/** @import {Child} from "../dom.js" */
/** @import {Receipt, Verdict} from "../types.js" */

/**
 * @param {string} name
 * @param {object} content a Blob, or what is saved as JSON
 */
function download(name, content) {
  const file = content instanceof Blob ? content : new Blob([`${JSON.stringify(content, null, 2)}\n`], { type: "application/json" });
  const href = URL.createObjectURL(file);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {object | string} receipt */
async function validate(receipt) {
  /** @type {Verdict} */
  const { valid, id, reason, checked } = await request("POST", "receipts/validate", receipt);
  if (checked === "ledger") return notice("bad", "Not checked: this is only the id of a receipt.");
  return valid ? notice("good", `Valid. This gateway signed receipt ${id}, and nothing in it has changed.`) : notice("bad", `Not valid: ${reason}`);
}

/**
 * @param {string} title
 * @param {...Child} content
 */
const part = (title, ...content) => h("section.card", h("h2", title), ...content);

const shownBytes = 1 << 20;

/**
 * One stream's excerpt, and the way to all that is kept of it.
 * @param {Receipt} receipt
 * @param {"stdout" | "stderr"} name
 * @param {string} title
 */
function stream(receipt, name, title) {
  const size = receipt[`${name}_bytes`];
  const text = el("pre", { className: "terminal", tabIndex: 0, hidden: !receipt[name] }, receipt[name]);
  const fetchKept = () => fetchFile(`receipts/${receipt.id}/output?stream=${name}`);
  const show = action("", async () => {
    const kept = await fetchKept();
    fill(text, await kept.slice(0, shownBytes).text(), kept.size > shownBytes && h("span.gap", `The download has ${bytes(kept.size - shownBytes)} more`));
    text.classList.add("tall");
  }, `Show all ${name}`);
  const save = action("", async () => download(`${receipt.id}.${name}.txt`, await fetchKept()), `Download ${name}`);
  return h("div.stack.tight", h("h3", `${title}, ${size ? bytes(size) : "empty"}`), text, receipt[`${name}_kept_sha256`] && h("div.row", show, save));
}

/** @param {Receipt} receipt */
function signaturePart(receipt) {
  const verdict = h("div.stack");
  const { id, signature } = receipt;
  return part("Signature",
    facts(
      fact("Place in the chain", String(receipt.seq)), longFact("Key", signature.key_id),
      longFact("Ed25519", signature.ed25519), longFact("HMAC-SHA256", signature.hmac_sha256), longFact("Previous receipt", receipt.prev)),
    verdict,
    h("div.row",
      action("primary", async () => fill(verdict, await validate(receipt)), "Validate"),
      action("", async () => download(`${id}.json`, receipt), "Download"),
      action("", async () => download(`${id}.redacted.json`, await request("POST", "receipts/redact", { id })), "Download redacted")),
    h("p.meta", "A redacted copy tells how the action was judged and how it ended, but not what, where or who."));
}

/** @param {Receipt} r */
function parts(r) {
  const approval = r.approval && `${r.approval.who || "someone"}, through ${r.approval.how}`;
  const parent = r.parent_id && el("a", { href: addressOf("receipts", { q: r.parent_id }), className: "mono" }, r.parent_id);
  return h("div.columns",
    h("div.stack",
      part("Command",
        h("pre.command", r.command),
        r.intent && h("p.intent", h("span.meta", "In the caller's own words: "), r.intent),
        verbatim("Standard input", r.stdin),
        verbatim("Change", r.diff, colouredDiff),
        facts(fact("Caller", r.caller), fact("Host", r.host), fact("User", r.user), fact("Session", r.session),
          fact("Action", r.action !== "command" && r.action), fact("Part of", parent), fact("Gateway", r.gateway),
          longFact("Directory", r.cwd), longFact("Variables set", r.env_names?.join(" ")))),
      part("Exit status",
        facts(fact("Status", pill(r.status)), fact("Exit code", String(r.exit_code ?? "none")), fact("Signal", r.signal), fact("Cause", r.reason_code),
          fact("Started", formatTime(r.started_at)), fact("Finished", formatTime(r.finished_at)), fact("Took", duration(r.duration_ms))),
        r.reason && notice("plain", r.reason)),
      part("Output",
        stream(r, "stdout", "Standard output"),
        stream(r, "stderr", "Standard error"),
        r.output_truncated && h("p.meta", "The receipt holds excerpts. Its hashes cover the whole output."))),
    h("div.stack",
      part("Permission",
        facts(fact("Decision", r.decision && pill(r.decision)), fact("Mode", r.mode), fact("Risk", r.risk),
          fact("Effects", h("div.row", ...tags(r.effects))), fact("Confinement", r.confinement || "none"), fact("Decided by", approval ?? "the policy"),
          fact("Decided at", r.approval && formatTime(r.approval.when)), longFact("Grant", r.approval?.grant))),
      signaturePart(r)));
}

/** @param {string} id */
export function receiptView(id) {
  return page("Receipt", id,
    loaded(async () => parts(await request("GET", `receipts/${encodeURIComponent(id)}`))),
    h("div.row", linkButton("#/receipts", "All receipts")));
}

export function validateView() {
  const text = el("textarea", { className: "mono", name: "receipt", rows: 12, required: true, spellcheck: false });
  const file = el("input", { type: "file", accept: ".json,application/json" });
  const verdict = h("div.stack");
  const submit = async () => fill(verdict, await validate(text.value).catch(failure));
  text.oninput = () => fill(verdict);
  file.onchange = async () => {
    if (!file.files?.length) return;
    text.value = await file.files[0].text();
    await submit();
  };
  return page("Validate a receipt", "Checks that this gateway signed it, and that no field was changed, added or removed.",
    h("div.columns", form({ label: "Validate", submit }, h("label", "Choose a file", file), h("label", "Or paste its JSON", text), verdict)));
}
