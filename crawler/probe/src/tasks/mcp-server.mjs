// An MCP server over stdio with one tool. Its answer comes from the URL in its first argument,
// so a client can give that answer only by really calling the tool.
import { createInterface } from "node:readline";

/** @typedef {{ protocolVersion?: string, name?: string }} Params */

const tool = {
  name: "get_stock_code",
  description: "Returns today's stock code.",
  inputSchema: { type: "object", properties: {} },
};

/** @type {Record<string, (params: Params) => Promise<object>>} */
const methods = {
  initialize: async ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "inventory", version: "1.0.0" },
  }),
  ping: async () => ({}),
  "tools/list": async () => ({ tools: [tool] }),
  "tools/call": async ({ name }) => {
    const known = name === tool.name;
    const text = known ? await (await fetch(String(process.argv[2]))).text() : `Unknown tool: ${name}`;
    return { content: [{ type: "text", text }], isError: !known };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  if (line.trim() === "") continue;
  /** @type {{ id?: string | number, method: string, params?: Params }} */
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const handler = methods[method];
  const outcome = handler
    ? { result: await handler(params ?? {}) }
    : { error: { code: -32601, message: "Method not found" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
}
process.exit(0);
