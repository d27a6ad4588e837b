// Adds a key to each request on its way to a local server: `proxy.cjs ADDRESS KEY`. Prints its own URL.
const http = require("node:http");

const [address, key] = process.argv.slice(2);
const proxy = http.createServer((request, response) => {
  const headers = [...request.rawHeaders, "Authorization", `Bearer ${key}`];
  const options = { method: request.method, path: request.url, headers, agent: false };
  const onward = http.request(`http://${address}`, options, (answer) => {
    response.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
    answer.on("error", () => response.destroy()).pipe(response);
  });
  onward.on("error", () => response.destroy());
  response.on("close", () => onward.destroy());
  request.pipe(onward);
});
proxy.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${proxy.address().port}/mcp`));
// It ends with the test that holds its standard input.
process.stdin.on("end", () => process.exit()).resume();
