/** The gate around the tools of the Vercel AI SDK. */

import type { ToolSet } from "ai";
import type { Gate, Outcome } from "./gate.js";

type Execute = (input: unknown, options: { abortSignal?: AbortSignal }) => unknown;

/**
 * The same tools, each of which runs only if the gate allows the call. A refusal reaches the model
 * as the tool's error.
 *
 * A tool with no `execute` runs elsewhere, past the gate, so it must be named in `ungated`.
 */
export function protect<Tools extends ToolSet>(
  gate: Gate,
  tools: Tools,
  { ungated = [] }: { ungated?: (keyof Tools)[] } = {},
): Tools {
  const entries = Object.entries(tools).map(([name, tool]) => {
    if (ungated.includes(name)) return [name, tool];
    if (!tool.execute) {
      throw new TypeError(`the tool ${name} has no execute to gate: name it in ungated`);
    }
    const original = tool.execute as Execute;
    const steps = gated(gate, name, original.bind(tool));
    const streams = Object.prototype.toString.call(original) === "[object AsyncGeneratorFunction]";
    const execute: Execute = streams ? steps : (input, options) => last(steps(input, options));
    return [name, { ...tool, execute }];
  });
  return Object.fromEntries(entries) as Tools;
}

/** Yields each of a streaming tool's results, or another tool's only one. */
function gated(gate: Gate, name: string, execute: Execute) {
  return async function* (...[input, options]: Parameters<Execute>): AsyncGenerator<unknown> {
    const permit = await gate.require(name, input, options.abortSignal);
    let outcome: Outcome = "cancelled";
    try {
      const result = execute(input, options);
      const streams = Symbol.asyncIterator in Object(result);
      let latest: unknown;
      for await (latest of streams ? (result as AsyncIterable<unknown>) : [result]) yield latest;
      // The model is given only the last one, once this has ended.
      await permit.noteResult(latest);
      outcome = "ok";
    } catch (error) {
      outcome = "error";
      throw error;
    } finally {
      await permit.finish(outcome);
    }
  };
}

async function last(results: AsyncIterable<unknown>): Promise<unknown> {
  let latest: unknown;
  for await (const result of results) latest = result;
  return latest;
}
