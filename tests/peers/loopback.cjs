// For `node --require`: server-everything listens on every interface and has no option to stop that.
// Whatever it asks for, it gets a free port on loopback, and the real address goes to a file.
const fs = require("node:fs");
const net = require("node:net");

const listen = net.Server.prototype.listen;

net.Server.prototype.listen = function (...args) {
  this.once("listening", () => {
    const { address, port } = this.address();
    fs.appendFileSync(process.env.ADDRESS_FILE, `${address} ${port}\n`);
  });
  const callback = args.find((arg) => typeof arg === "function");
  return listen.call(this, { host: "127.0.0.1", port: 0 }, callback);
};
