import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

test("the settings name a database", () => {
  assert.match(readFileSync(new URL("../shop.yaml", import.meta.url), "utf8"), /^database:/m);
});
