// Notes this program's connections, code and files for Science Engine. Node loads it as it starts.
const fs = require("fs");
const net = require("net");
const seen = require("path").join(__dirname, "seen");

function note(what, host, detail) {
  try {
    if (host && detail) fs.appendFileSync(seen, `${what} ${host} ${detail}\n`);
  } catch {}
}

// Slurm and systemd send SIGTERM to every process, and the run then waits for this answer.
if (process.env.KEEPER_OF_THE_ARM === String(process.ppid)) process.on("SIGTERM", () => {});

// Only the debugger knows every module that was loaded, of either kind.
if (fs.existsSync(require("path").join(__dirname, "note-code"))) {
  process.on("exit", () => {
    try {
      const session = new (require("inspector").Session)();
      session.connect();
      session.on("Debugger.scriptParsed", ({ params: { url } }) => {
        if (!url.startsWith("file:") || url.includes("/node_modules/")) return;
        note("ran", "file", Buffer.from(require("url").fileURLToPath(url)).toString("hex"));
      });
      session.post("Debugger.enable");
      session.disconnect();
    } catch {}
  });
}

const readsIn = require("path").join(__dirname, "note-reads-in");
if (fs.existsSync(readsIn)) {
  const repository = fs.readFileSync(readsIn, "utf8");
  const read = new Set();
  const watch = (owner, name) => {
    const real = owner[name];
    owner[name] = function (path, ...rest) {
      try {
        const file = fs.realpathSync.native(path);
        if (file.startsWith(repository) && !file.includes("/node_modules/") && !read.has(file)) {
          read.add(file);
          note("read", "file", Buffer.from(file).toString("hex"));
        }
      } catch {}
      return real.call(this, path, ...rest);
    };
  };
  for (const name of ["open", "openSync", "readFile", "readFileSync"]) watch(fs, name);
  for (const name of ["open", "readFile"]) watch(fs.promises, name);
  require("module").syncBuiltinESMExports();
}

const { connect } = net.Socket.prototype;
net.Socket.prototype.connect = function (...given) {
  this.on("lookup", (error, address, family, host) => note("name", address, host));
  this.prependOnceListener("connect", () => note("connect", this.remoteAddress, this.remotePort));
  return connect.apply(this, given);
};

const { listen } = net.Server.prototype;
net.Server.prototype.listen = function (...given) {
  this.prependOnceListener("listening", () => note("listen", this.address()?.address, this.address()?.port));
  return listen.apply(this, given);
};
