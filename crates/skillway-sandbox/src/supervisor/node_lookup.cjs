// Node ignores proxy variables, and DNS is closed to the sandbox. This has the proxy resolve names instead, after which
// the supervisor admits a connection to the addresses that it gave. Nothing relies on this file for safety.
const net = require("node:net");
const connect = net.Socket.prototype.connect;

const lookupFor = (port) => (host, options, done) => {
  let reply = "";
  const socket = net.connect(PROXY_PORT, "127.0.0.1");
  socket.write(`RESOLVE ${host}:${port} HTTP/1.1\r\n\r\n`);
  socket.on("data", (chunk) => (reply += chunk)).on("error", done);
  socket.on("end", () => {
    const body = reply.slice(reply.indexOf("\r\n\r\n") + 4).trim();
    if (!reply.startsWith("HTTP/1.1 200")) {
      const code = reply.startsWith("HTTP/1.1 403") ? "EACCES" : "ENOTFOUND";
      return done(Object.assign(new Error(body), { code, hostname: host }));
    }
    const found = body.split(" ").map((address) => ({ address, family: net.isIP(address) }));
    return options.all ? done(null, found) : done(null, found[0].address, found[0].family);
  });
};

net.Socket.prototype.connect = function (...args) {
  // `net.connect` passes its arguments as one array.
  const given = Array.isArray(args[0]) ? args[0] : args;
  const host = typeof given[1] === "string" ? given[1] : undefined;
  const options = typeof given[0] === "object" ? given[0] : { port: given[0], host };
  if (options.path || !(Number(options.port) > 0)) return connect.apply(this, args);
  const listener = given.find((argument) => typeof argument === "function");
  return connect.call(this, { ...options, lookup: lookupFor(options.port) }, listener);
};
