// The event loop. An uncaught error leaves `runLoop`, which is entered again if the program handles the error.

const loop = Object.assign(exports, {
  ticks: [],
  // Callbacks of file operations, which themselves are synchronous.
  completions: [],
  // Each is set by its module, once that is loaded.
  timers: null,
  process: null,
  // Called when stdin can be read, if anything wants it.
  onStdin: null,
  mainIsPending: false,
  exit(code) {
    host.exit(code);
    for (;;); // Until the engine next looks for an interrupt.
  },
});

const rejections = new Map();
host.trackRejection = (promise, reason, handled) => {
  if (handled) rejections.delete(promise);
  else rejections.set(promise, reason);
};

// Runs the first `count` tasks. One that throws is not run again.
function take(queue, count, after) {
  let taken = 0;
  try {
    while (taken < count) {
      queue[taken++]();
      after?.();
    }
  } finally {
    queue.splice(0, taken);
  }
}

function settle() {
  do {
    while (loop.ticks.length) take(loop.ticks, loop.ticks.length);
    host.runJobs();
    if (loop.ticks.length) continue;
    for (const [promise, reason] of rejections) {
      rejections.delete(promise);
      require("internal/uncaught").rejected(reason, promise);
      host.runJobs();
    }
  } while (loop.ticks.length);
}

const isAlive = () => loop.completions.length || loop.onStdin || loop.timers?.isAlive();

host.runLoop = () => {
  settle();
  do {
    while (isAlive()) {
      loop.timers?.runDue(settle);
      const delay = loop.completions.length || !isAlive() ? 0 : (loop.timers?.delay() ?? null);
      if ((delay !== 0 || loop.onStdin) && host.wait(delay, !!loop.onStdin)) {
        loop.onStdin();
        settle();
      }
      // Immediates first: in Node, a file operation takes at least one turn.
      const completed = loop.completions.length;
      loop.timers?.runImmediates(settle);
      take(loop.completions, completed, settle);
    }
    loop.process?.emit("beforeExit", loop.process.exitCode ?? 0);
    settle();
  } while (isAlive());
  if (loop.mainIsPending && process.exitCode === undefined) {
    host.write(2, "Warning: a top-level await never settled\n", null);
    process.exitCode = 13;
  }
  loop.exitProcess?.();
  loop.exit(0);
};
