// The guest's own small world, which says nothing about the host.

const { lack } = require("internal/errors");

Object.assign(exports, {
  EOL: "\n",
  devNull: "/dev/null",
  arch: () => require("process").arch,
  availableParallelism: () => 1,
  cpus: () => [{ model: "unknown", speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } }],
  endianness: () => "LE",
  homedir: () => "/",
  hostname: () => "localhost",
  platform: () => "linux",
  tmpdir: () => "/tmp",
  type: () => "Linux",
});
host.lazy(exports, "constants", () => lack(require("constants").os, "os.constants", "dlopen. priority."));
Object.defineProperty(exports, "constants", { enumerable: true });
lack(exports, "os", "freemem getPriority loadavg machine networkInterfaces release setPriority totalmem uptime");
lack(exports, "os", "userInfo version");
