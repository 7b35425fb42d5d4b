const { aborted } = require("internal/errors");
const timers = require("timers");

function after(start, value, { signal, ref = true } = {}) {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw aborted(signal);
    const abort = () => {
      handle.moveTo(null);
      reject(aborted(signal));
    };
    const handle = start(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    });
    if (!ref) handle.unref();
    signal?.addEventListener("abort", abort);
  });
}

exports.setTimeout = (delay, value, options) => after((done) => timers.setTimeout(done, delay), value, options);
exports.setImmediate = (value, options) => after(timers.setImmediate, value, options);
exports.setInterval = async function* (delay, value, options) {
  for (;;) yield await exports.setTimeout(delay, value, options);
};
exports.scheduler = {
  wait: (delay, options) => exports.setTimeout(delay, undefined, options),
  yield: () => exports.setImmediate(),
};
