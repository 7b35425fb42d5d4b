// Node 22 warns of its own support for proxies each time that it starts. Every other warning is shown as usual.
const emit = process.emit;
process.emit = function (/** @type {string} */ name, /** @type {{code?: string}} */ warning) {
  return name === "warning" && warning && warning.code === "UNDICI-EHPA" ? false : Reflect.apply(emit, this, arguments);
};
