// Lets a test drive the official TypeScript client: `bridge.cjs REVISION COMMAND...`, with JSON-RPC lines on the
// standard streams.
const { createInterface } = require("node:readline");
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const say = (message) => console.log(JSON.stringify(message));

async function main(revision, command, ...args) {
  const isModern = revision >= "2026";
  const options = isModern ? { versionNegotiation: { mode: "auto" } } : { supportedProtocolVersions: [revision] };
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: { form: {} } }, ...options });
  let reply;
  client.setRequestHandler("elicitation/create", ({ method, params }) => {
    say({ id: "dialog", method, params });
    return new Promise((resolve) => (reply = resolve));
  });
  client.setNotificationHandler("notifications/tools/list_changed", ({ method }) => say({ method }));
  await client.connect(
    command.includes("://")
      ? new StreamableHTTPClientTransport(new URL(command))
      : new StdioClientTransport({ command, args, env: process.env }),
  );
  if (isModern) await client.listen({ toolsListChanged: true });

  const methods = {
    initialize: async () => ({
      protocolVersion: client.getNegotiatedProtocolVersion(),
      instructions: client.getInstructions(),
    }),
    "tools/list": () => client.listTools(),
    "tools/call": (params, signal) => client.callTool(params, { signal }),
    "prompts/get": (params) => client.getPrompt(params),
    "resources/read": (params) => client.readResource(params),
  };
  const requests = new Map();
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, method, params, result } = JSON.parse(line);
    if (result) {
      reply(result);
    } else if (id) {
      requests.set(id, new AbortController());
      methods[method](params, requests.get(id).signal).then(
        (result) => say({ id, result }),
        (error) => say({ id, error: String(error) }),
      );
    } else if (method === "notifications/cancelled") {
      requests.get(params.requestId).abort();
    }
  }
  await client.close();
}

main(...process.argv.slice(2));
