// Runs the official suite on Node.js 20, whose `fs` lacks a function that only its other commands use.

import { createRequire, register } from "node:module";
import { pathToFileURL } from "node:url";

const inline = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const padded = inline(`export * from "node:fs"; export const globSync = undefined;`);
register(
  inline(`export function resolve(name, context, next) {
    const isPadded = name === "fs" && context.parentURL.includes("/conformance/");
    return next(isPadded ? ${JSON.stringify(padded)} : name, context);
  }`),
);

const suite = "@modelcontextprotocol/conformance/dist/index.js";
await import(pathToFileURL(createRequire(import.meta.url).resolve(suite)));
