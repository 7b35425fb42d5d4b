// The guest's own small world, which says nothing about the host.

const { lack } = require("internal/errors");

Object.assign(exports, {
  EOL: "\n",
  devNull: "/dev/null",
  arch: () => require("process").arch,
  availableParallelism: () => 1,
  endianness: () => "LE",
  homedir: () => "/",
  hostname: () => "localhost",
  platform: () => "linux",
  tmpdir: () => "/tmp",
  type: () => "Linux",
});
lack(
  exports,
  "os",
  "cpus freemem getPriority loadavg machine networkInterfaces release totalmem uptime userInfo version",
);
