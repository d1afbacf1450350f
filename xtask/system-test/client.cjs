// Lends an official TypeScript client to the scenarios: orders in and events out, as JSON lines.

const { createInterface } = require("node:readline");

const { major, command, roots } = JSON.parse(process.argv[2]);
const report = (event) => console.log(JSON.stringify(event));
const onprogress = ({ progress }) => report({ progress });
const identity = { name: "system-test", version: "1.0.0" };
const capabilities = roots ? { roots: {} } : {};

function firstGeneration() {
  const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
  const http = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const { ListRootsRequestSchema } = require("@modelcontextprotocol/sdk/types.js");
  const client = new Client(identity, { capabilities });
  return {
    client,
    Transport: StdioClientTransport,
    HttpTransport: http.StreamableHTTPClientTransport,
    rootsRequest: ListRootsRequestSchema,
    call: (params) => client.callTool(params, undefined, { onprogress }),
  };
}

function secondGeneration() {
  const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
  const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");
  const client = new Client(identity, { capabilities, versionNegotiation: { mode: "auto" } });
  return {
    client,
    Transport: StdioClientTransport,
    HttpTransport: StreamableHTTPClientTransport,
    rootsRequest: "roots/list",
    call: (params) => client.callTool(params, { onprogress }),
  };
}

const { client, Transport, HttpTransport, rootsRequest, call } =
  major === 1 ? firstGeneration() : secondGeneration();
client.fallbackNotificationHandler = async ({ method }) => report({ notification: method });
if (roots) {
  client.setRequestHandler(rootsRequest, () => ({ roots: roots.map((uri) => ({ uri })) }));
}

function transport() {
  if (Array.isArray(command)) {
    return new Transport({ command: command[0], args: command.slice(1), env: process.env });
  }
  const headers = { Authorization: `Bearer ${command.key}` };
  return new HttpTransport(new URL(command.url), { requestInit: { headers } });
}

const operations = {
  call,
  connect: () => client.connect(transport()),
  tools: () => client.listTools(),
  read: (params) => client.readResource(params),
  prompt: (params) => client.getPrompt(params),
  watch: async () => {
    if (client.getProtocolEra?.() === "modern") {
      await client.listen({ toolsListChanged: true });
    }
  },
};

createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const { id, operation, params } = JSON.parse(line);
    try {
      report({ id, result: (await operations[operation](params)) ?? null });
    } catch (error) {
      report({ id, error: error.message });
    }
  })
  .on("close", () => client.close());
