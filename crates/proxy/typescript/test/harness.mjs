// A real service with its operator, and a stand-in for a service gone wrong.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { Gate } from "portcullis";

export const [ALLOWED, HELD, DENIED] = [20, 500, 5000];

const POLICY = `version = 1
source = [{ id = "user", prompt = true }, { id = "payees", tool = "orders", fields = ["to"] }]
rule = [
  { id = "reading", effect = "allow", tool = ["orders", "mail"] },
  { id = "known", effect = "allow", tool = "transfer", args.to.from = ["user", "payees"] },
  { id = "small", effect = "allow", tool = "pay", args.amount.max = 100 },
  { id = "large", effect = "hold", tool = "pay", args.amount.above = 100 },
  { id = "huge", effect = "deny", tool = "pay", args.amount.above = 1000, reason = "Too much" },
]`;

async function eventually(look) {
  const deadline = Date.now() + 120_000;
  while (look().length === 0) {
    assert.ok(Date.now() < deadline, "it never happened");
    await sleep(20);
  }
  return look();
}

export async function service(t, options) {
  const folder = mkdtempSync(join(tmpdir(), "portcullis-"));
  const policy = join(folder, "policy.toml");
  writeFileSync(policy, POLICY);
  const common = ["--home", join(folder, "home"), "--json"];
  const run = (...words) =>
    execFileSync("portcullis", [...common, ...words], { encoding: "utf8", stdio: "pipe" })
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));

  const [{ key }] = run("access", "issue", "--agent", "payer", "--application");
  const serve = [...common, "serve", "--listen", "127.0.0.1:0", "--policy", policy];
  const child = spawn("portcullis", serve, { stdio: ["ignore", "pipe", "ignore"] });
  t.after(async () => {
    child.kill("SIGKILL");
    await once(child, "exit");
    rmSync(folder, { recursive: true });
  });
  const [line] = await once(createInterface(child.stdout), "line");
  const outcomes = () => run("log", "list").filter(({ kind }) => kind === "outcome");
  return {
    gate: new Gate({ url: JSON.parse(line).url, apiKey: key, holdWaitMs: 0, ...options }),
    run,
    hold: async () => (await eventually(() => run("holds", "list")))[0].id,
    outcomes: async () => (await eventually(outcomes)).map(({ status }) => status),
  };
}

// Answers a well-formed allow, with `changes`. Text replaces it all; null is silence.
export async function stub(t, changes, { status = 200, ...options } = {}) {
  const server = createServer(async (request, response) => {
    const { id } = await json(request);
    if (changes === null) return;
    const allow = { id, decision: "allow", receipt: "0".repeat(64) };
    response.writeHead(status);
    response.end(typeof changes === "string" ? changes : JSON.stringify({ ...allow, ...changes }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return new Gate({ url, apiKey: "pck_test", ...options });
}
