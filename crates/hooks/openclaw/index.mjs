// Asks `portcullis hook openclaw` before every tool call. Only a clear "pass" lets the call go on.
// `portcullis install openclaw` writes the commands to run into hooks.json, beside this file.

import { exec } from "node:child_process";
import { readFileSync } from "node:fs";

// OpenClaw's own limit, which the hook's timeout comes well before.
const HANDLER_TIMEOUT_MS = 600_000;

export default {
  id: "portcullis",
  name: "Portcullis",
  description: "Allows, holds or denies each tool call",
  register(api) {
    api.on("before_tool_call", (event, context) => before(api, event, context), {
      timeoutMs: HANDLER_TIMEOUT_MS,
    });
    // An outcome that cannot be recorded reads as unknown.
    api.on("after_tool_call", (event, context) =>
      run("after_tool_call", api, event, context).catch(() => {}),
    );
  },
};

async function before(api, event, context) {
  try {
    const { decision, reason } = JSON.parse(await run("before_tool_call", api, event, context));
    if (decision === "pass") return undefined;
    if (decision !== "ask") throw new Error("Portcullis gave an answer that is not understood");
    return {
      requireApproval: {
        title: `Portcullis: ${event.toolName}`,
        description: reason,
        allowedDecisions: ["allow-once", "deny"],
      },
    };
  } catch (error) {
    return { block: true, blockReason: String(error?.message ?? error) };
  }
}

async function run(name, api, event, context) {
  const { hooks } = JSON.parse(readFileSync(new URL("hooks.json", import.meta.url), "utf8"));
  const [{ command, timeout }] = hooks[name];
  const payload = JSON.stringify({
    hook_event_name: name,
    // One name can stand for several kinds of tool: `exec` also runs JavaScript.
    tool_name: event.toolKind ?? event.toolName,
    tool_input: event.params,
    tool_use_id: event.toolCallId,
    session_id: context?.sessionId ?? context?.sessionKey,
    cwd: api.runtime.agent.resolveAgentWorkspaceDir(api.config, context?.agentId ?? "main"),
    error: event.error,
    tool_response: event.result && { content: event.result.content, isError: event.result.isError },
  });
  return new Promise((resolve, reject) => {
    const child = exec(command, { timeout, killSignal: "SIGKILL" }, (error, stdout, stderr) => {
      if (error) reject(new Error(stderr.trim() || "Portcullis did not answer"));
      else resolve(stdout);
    });
    // A hook that has already failed reads nothing, and its exit says why.
    child.stdin.on("error", () => {});
    child.stdin.end(payload);
  });
}
