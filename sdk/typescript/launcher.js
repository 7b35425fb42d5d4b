#!/usr/bin/env node
// Runs this platform's binary as if it had been started directly.
import { spawn } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { constants } from "node:os";
import { isatty } from "node:tty";

import { binaries, carriedBinary as binary, platform } from "./dist/local.js";

// As in `runward run`, whose caller takes other codes for the command's own.
const OWN_FAILURE = 125;

const onWindows = process.platform === "win32";

function fail(message) {
  console.error(`runward: ${message}`);
  process.exit(OWN_FAILURE);
}

// A console sends its events to both processes, and `runward run` would take a copy for a second Ctrl-C.
function reachesChildAnyway(signal) {
  return onWindows || (["SIGINT", "SIGQUIT"].includes(signal) && [0, 1, 2].some(isatty));
}

if (!existsSync(binary)) {
  const carried = readdirSync(binaries).join(", ");
  fail(`this package has no binary for ${platform}, only for ${carried}. Build runward from source instead.`);
}

// Listening comes first, so that no signal ends this process and leaves the child behind.
const signals = ["SIGINT", "SIGTERM", "SIGHUP", onWindows ? "SIGBREAK" : "SIGQUIT"];
for (const signal of signals) {
  process.on(signal, () => reachesChildAnyway(signal) || child.kill(signal));
}
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });

child.on("error", (error) => {
  // The file is there, so what is missing is its loader.
  const reason = error.code === "ENOENT" && process.platform === "linux" ? "it needs glibc" : error.message;
  fail(`cannot start ${binary}: ${reason}`);
});
child.on("exit", (code, signal) => {
  process.exitCode = code ?? 128 + constants.signals[signal];
  if (signals.includes(signal) || signal === "SIGKILL") {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
});
