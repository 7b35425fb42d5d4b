const { lack } = require("internal/errors");
const { Stream, addAbortSignal } = require("internal/stream/base");

module.exports = Object.assign(Stream, require("internal/stream/duplex"), require("internal/stream/pipeline"), {
  ...{ Stream, addAbortSignal, getDefaultHighWaterMark: (objectMode) => (objectMode ? 16 : 65536) },
  ...{ Readable: require("internal/stream/readable"), Writable: require("internal/stream/writable") },
});
lack(Stream, "stream", "compose destroy duplexPair isDestroyed isDisturbed isErrored isReadable isWritable");
lack(Stream, "stream", "setDefaultHighWaterMark");
