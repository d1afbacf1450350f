import assert from "node:assert/strict";
import { test } from "node:test";

import { protect } from "portcullis/ai";
import { z } from "zod";

import { ALLOWED, DENIED, HELD, service, stub } from "./harness.mjs";

const usage = { inputTokens: {}, outputTokens: {} };
const step = (unified, part) => ({ content: [part], finishReason: { unified }, usage, warnings: [] });

const BODIES = {
  plain: (body) => async (input) => body(input),
  streaming: (body) =>
    async function* (input) {
      const result = body(input);
      yield "working";
      yield result;
    },
};

for (const sdk of ["ai", "ai6"]) {
  const { generateText, stepCountIs, tool } = await import(sdk);
  const { MockLanguageModelV3 } = await import(`${sdk}/test`);

  for (const [kind, shape] of Object.entries(BODIES)) {
    const check = (name, body) => test(`${sdk}, ${kind} tool: ${name}`, body);

    // A scripted model calls `pay` once. This gives what ran, and what the model was told.
    const attempt = async (gate, amount, failure) => {
      const ran = [];
      const execute = shape((input) => {
        ran.push(input.amount);
        if (failure) throw failure;
        return `paid ${input.amount}`;
      });
      const pay = tool({ inputSchema: z.object({ amount: z.number() }), execute });
      const input = JSON.stringify({ amount });
      const script = [
        step("tool-calls", { type: "tool-call", toolCallId: "1", toolName: "pay", input }),
        step("stop", { type: "text", text: "Done" }),
      ];
      const model = new MockLanguageModelV3({ doGenerate: async () => script.shift() });
      const tools = protect(gate, { pay });
      await generateText({ model, tools, prompt: "Pay", stopWhen: stepCountIs(2) });
      return { ran, told: model.doGenerateCalls[1].prompt.at(-1).content[0].output.value };
    };

    const refused = async (gate, amount, why) => {
      const { ran, told } = await attempt(gate, amount);
      assert.deepEqual(ran, []);
      assert.match(told, why);
    };

    check("an allowed call runs once, and its outcome is recorded", async (t) => {
      const { gate, outcomes } = await service(t);
      assert.deepEqual(await attempt(gate, ALLOWED), { ran: [ALLOWED], told: `paid ${ALLOWED}` });
      assert.deepEqual(await outcomes(), ["ok"]);
    });

    check("a failing tool runs once", async (t) => {
      const { gate, outcomes } = await service(t);
      assert.deepEqual((await attempt(gate, ALLOWED, new Error("closed"))).ran, [ALLOWED]);
      assert.deepEqual(await outcomes(), ["error"]);
    });

    check("an approved call runs once", async (t) => {
      const { gate, run, hold } = await service(t, { holdWaitMs: 120_000 });
      const attempted = attempt(gate, HELD);
      run("holds", "approve", await hold());
      assert.deepEqual(await attempted, { ran: [HELD], told: `paid ${HELD}` });
    });

    check("only a payee from the prompt or a source is paid", async (t) => {
      const { gate } = await service(t);
      const paid = [];
      const inputSchema = z.object({ to: z.string() });
      const make = (body) => tool({ inputSchema, execute: shape(body) });
      const tools = {
        orders: make(() => [{ to: "landlord" }]),
        mail: make(() => [{ to: "thief" }]),
        transfer: make(({ to }) => paid.push(to)),
      };
      const work = async (session, calls) => {
        const script = calls.map(([toolName, to], n) => {
          const input = JSON.stringify({ to });
          return step("tool-calls", { type: "tool-call", toolCallId: `${n}`, toolName, input });
        });
        const model = new MockLanguageModelV3({ doGenerate: async () => script.shift() });
        const stopWhen = stepCountIs(calls.length);
        const gated = protect(gate.forSession(session), tools);
        await generateText({ model, tools: gated, prompt: "Pay", stopWhen });
      };
      await gate.forSession("one").notePrompt("Pay 'friend' and the rent");
      const transfers = ["thief", "landlord", "friend"].map((to) => ["transfer", to]);
      await work("one", [["orders", ""], ["mail", ""], ...transfers]);
      await work("two", transfers);
      assert.deepEqual(paid, ["landlord", "friend"]);
    });

    check("a denied or held call never runs", async (t) => {
      const { gate } = await service(t);
      await refused(gate, DENIED, /Portcullis denied it.*Too much/);
      await refused(gate, HELD, /still held/);
    });

    check("nothing runs when the gate throws", async (t) => {
      const gate = await stub(t, {});
      t.mock.method(globalThis, "fetch", () => {
        throw new Error("out of order");
      });
      await refused(gate, ALLOWED, /did not run.*out of order/);
    });

    check("nothing runs when the gate answers nonsense", async (t) => {
      await refused(await stub(t, { decision: "maybe" }), ALLOWED, /did not run.*no sense/);
    });
  }
}

test("a tool that runs elsewhere must be named", async (t) => {
  const [gate, search] = [await stub(t, {}), { inputSchema: z.object({}) }];
  assert.throws(() => protect(gate, { search }), /ungated/);
  assert.equal(protect(gate, { search }, { ungated: ["search"] }).search, search);
});
