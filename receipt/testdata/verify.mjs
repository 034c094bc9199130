// Checks termgate receipts with nothing but Node, following docs/receipts.md.
//
//   node verify.mjs PUBLIC_KEY < receipt.json
//   node verify.mjs PUBLIC_KEY HEAD < export.jsonl
//
// With HMAC_KEY in the environment it checks the HMAC too.
import { ok, equal } from "node:assert/strict";
import { createHash, createHmac, createPublicKey, verify } from "node:crypto";
import { readFileSync } from "node:fs";

const [publicKey, head] = process.argv.slice(2);
const rawKey = Buffer.from(publicKey.replace("ed25519:", ""), "hex");
const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: rawKey.toString("base64url") } });

/** @param {string | Buffer} data */
const sha256 = (data) => createHash("sha256").update(data).digest("hex");

/**
 * RFC 8785 is JSON.stringify with the members of each object sorted.
 * @param {unknown} value
 * @returns {string}
 */
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${canonical(member)}`).join(",")}}`;
}

/** @param {string} json */
const countStrings = (json) => json.match(/"(?:[^"\\]|\\.)*"/gs)?.length;

/**
 * @param {string} message
 * @param {string} signature
 */
function checkSignature(message, signature) {
  ok(/^[0-9a-f]{128}$/.test(signature), "not a signature");
  ok(verify(null, Buffer.from(message), key, Buffer.from(signature, "hex")), "the signature does not match");
}

/**
 * @param {string} text
 * @returns {{seq: number, prev: string, checkpoint?: {seq: number, hash: string}}}
 */
function open(text) {
  const receipt = JSON.parse(text);
  // JSON.parse drops a repeated field, and with it at least its name.
  equal(countStrings(text), countStrings(canonical(receipt)), "a field is repeated");
  ok(["1.0", "1.1"].includes(receipt.schema_version), "an unknown schema_version");
  const { signature: { ed25519, ...covered }, ...fields } = receipt;
  equal(covered.key_id, sha256(rawKey).slice(0, 16), "signed with another key");
  checkSignature(canonical({ ...fields, signature: covered }), ed25519);
  if (process.env.HMAC_KEY) {
    const mac = createHmac("sha256", Buffer.from(process.env.HMAC_KEY, "hex"));
    equal(mac.update(canonical(fields)).digest("hex"), covered.hmac_sha256, "the HMAC does not match");
  }
  return receipt;
}

const input = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(0));
if (head) {
  const chain = input.split("\n").filter((line) => line.trim()).map(open);
  // The chain starts at 1, or where a prune's checkpoint lets it.
  let last = chain.length ? chain[0].seq - 1 : 0;
  ok(last === 0 || chain.some(({ checkpoint }) => checkpoint && checkpoint.seq >= last), `receipt ${last} is missing`);
  const hashes = new Map([[last, last ? chain[0].prev : ""]]);
  for (const receipt of chain) {
    equal(receipt.seq, last + 1, `receipt ${last + 1} is missing`);
    equal(receipt.prev, hashes.get(last), `receipt ${receipt.seq} does not follow the one before`);
    last = receipt.seq;
    hashes.set(last, sha256(canonical(receipt)));
  }
  const [, seq, hash, signature] = head.split(":");
  checkSignature(`termgate-head-1:${seq}:${hash}`, signature);
  equal(hashes.get(Number(seq)), hash, "the chain does not lead through the head");
} else {
  open(input);
}
console.log("valid");
