// Linux's numbers. The module is deprecated in Node, in favour of `fs.constants` and `os.constants`.

const { ERRNOS, refuse } = require("internal/errors");

const SIGNALS =
  `HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU
  URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`.split(/\s+/);
const signals = { ...Object.fromEntries(SIGNALS.map((name, at) => [`SIG${name}`, at + 1])), SIGIOT: 6, SIGPOLL: 29 };
const errno = Object.fromEntries(Object.entries(ERRNOS).map(([number, [name]]) => [name, +number]));

// Other error numbers, and those of OpenSSL and the like, are refused.
const isLacked = (name) => /^(E[A-Z2]+$|(DH|ENGINE|POINT|PRIORITY|RSA|RTLD|SSL|TLS1|UV)_)/.test(String(name));
const partial = (known) =>
  new Proxy(known, { get: (_, name) => known[name] ?? (isLacked(name) ? refuse(`constants.${name}`) : undefined) });

module.exports = partial({ ...errno, ...signals, ...require("fs").constants });
host.hide(module.exports, "os", { signals, errno: partial(errno) });
