import assert from "node:assert/strict";
import { test } from "node:test";

import { Gate } from "portcullis";

import { ALLOWED, DENIED, HELD, service, stub } from "./harness.mjs";

const never = () => assert.fail("it ran");
const denied = (message) => ({ name: "Refused", decision: "deny", message });

test("a repeat joins its hold and spends the approval", async (t) => {
  const { gate, run, outcomes } = await service(t);
  const pay = (body) => gate.run("pay", { amount: HELD }, body);
  const { hold } = await pay(never).catch((refusal) => refusal);
  run("holds", "approve", hold);
  assert.equal(await pay(({ amount }) => amount), HELD);
  await assert.rejects(pay(never), { decision: "hold" });
  assert.deepEqual(await outcomes(), ["ok"]);
});

test("arguments changed during a hold do not run", async (t) => {
  const { gate, run, hold, outcomes } = await service(t, { holdWaitMs: 120_000 });
  const args = { amount: HELD };
  const refused = assert.rejects(gate.run("pay", args, never), denied(/arguments changed/));
  const id = await hold();
  args.amount = DENIED;
  run("holds", "approve", id);
  await refused;
  assert.deepEqual(await outcomes(), ["cancelled"]);
});

test("aborting a waiting call withdraws its hold", async (t) => {
  const { gate, run, hold } = await service(t, { holdWaitMs: 120_000 });
  const controller = new globalThis.AbortController();
  const waiting = gate.require("pay", { amount: HELD }, controller.signal);
  const refused = assert.rejects(waiting, denied(/abort/));
  await hold();
  controller.abort();
  await refused;
  assert.deepEqual(run("holds", "list"), []);
});

test("values with no faithful JSON form are denied", async (t) => {
  const gate = await stub(t, {});
  await gate.require("pay", { on: new Date(), note: undefined, to: [null, true, "a"] });
  for (const extra of [NaN, new Map([[1, 2]]), new Set([1]), () => 1, 1n]) {
    await assert.rejects(gate.require("pay", { amount: ALLOWED, extra }), denied(/no JSON form/));
  }
});

test("a malformed reply is a denial", async (t) => {
  const replies = ["", "<html>", "{}", { decision: "ALLOW" }, { id: "other" }, { receipt: null }];
  for (const reply of replies) {
    await assert.rejects((await stub(t, reply)).run("pay", {}, never), denied(/makes no sense/));
  }
});

test("a failing status and silence are denials", async (t) => {
  const failing = await stub(t, {}, { status: 500 });
  await assert.rejects(failing.run("pay", {}, never), denied(/status 500/));
  const silent = await stub(t, null, { timeoutMs: 100 });
  await assert.rejects(silent.run("pay", {}, never), denied(/cannot be reached/));
});

test("a bad key or an exposed URL is refused before anything is sent", () => {
  assert.throws(() => new Gate({ url: "http://gate.invalid", apiKey: "pck_a" }), /https/);
  assert.throws(() => new Gate({ url: "https://gate.invalid", apiKey: undefined }), /apiKey/);
});
