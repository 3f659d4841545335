// For `node --require`: server-everything and the conformance suite listen on every interface, with no option to stop that.
// Whatever they ask for, they get a free port on loopback, and the real address goes to a file.
const dns = require("node:dns");
const fs = require("node:fs");
const net = require("node:net");

const listen = net.Server.prototype.listen;

net.Server.prototype.listen = function (...args) {
  this.once("listening", () => {
    const { address, port } = this.address();
    if (process.env.ADDRESS_FILE) fs.appendFileSync(process.env.ADDRESS_FILE, `${address} ${port}\n`);
  });
  const callback = args.find((arg) => typeof arg === "function");
  // Naming a host makes listen() asynchronous, but the suite reads the port straight after it.
  const { lookup } = dns;
  // Node 20 passes no options and wants one address. Later versions ask for a list.
  dns.lookup = (address, ...rest) => {
    const done = rest.pop();
    return rest[0]?.all ? done(null, [{ address, family: 4 }]) : done(null, address, 4);
  };
  try {
    return listen.call(this, { host: "127.0.0.1", port: 0 }, callback);
  } finally {
    dns.lookup = lookup;
  }
};
