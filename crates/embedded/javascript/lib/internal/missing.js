// The built-in modules that we lack, with their exports as `lack` takes them. An importer needs the names to link.

const each = (names, forms) => names.replace(/\w+/g, forms);
const DNS = `Resolver getDefaultResultOrder getServers lookup lookupService reverse setDefaultResultOrder setServers
  resolve ${each("4 6 Any Caa Cname Mx Naptr Ns Ptr Soa Srv Txt", "resolve$&")}`;
const HTTP = "Agent Server createServer get globalAgent. request";
const INSPECTOR = "Session close console. open url waitForDebugger";

module.exports = {
  __proto__: null,
  async_hooks: "AsyncLocalStorage AsyncResource createHook executionAsyncId executionAsyncResource triggerAsyncId",
  child_process: "ChildProcess exec execFile execFileSync execSync fork spawn spawnSync",
  cluster: "Worker disconnect fork on once settings. setupMaster setupPrimary workers.",
  dgram: "Socket createSocket",
  diagnostics_channel: "Channel hasSubscribers subscribe unsubscribe",
  ...{ dns: `${DNS} ADDRCONFIG. ALL. V4MAPPED. promises.`, "dns/promises": DNS, domain: "Domain create createDomain" },
  http: `${HTTP} ClientRequest IncomingMessage METHODS. OutgoingMessage STATUS_CODES. ServerResponse maxHeaderSize.
    validateHeaderName validateHeaderValue`,
  http2: "Http2ServerRequest Http2ServerResponse connect constants. createSecureServer createServer getDefaultSettings",
  ...{ https: HTTP, inspector: INSPECTOR, "inspector/promises": INSPECTOR, wasi: "WASI" },
  net: "BlockList Server Socket SocketAddress Stream connect createConnection createServer isIP isIPv4 isIPv6",
  punycode: "decode encode toASCII toUnicode ucs2. version.",
  querystring: "decode encode escape parse stringify unescape unescapeBuffer",
  repl: "REPLServer Recoverable start writer",
  "stream/consumers": "arrayBuffer blob buffer json text",
  "stream/web": `ByteLengthQueuingStrategy CountQueuingStrategy ReadableStreamBYOBReader ReadableStreamDefaultReader
    ${each("Compression Decompression Readable TextDecoder TextEncoder Transform Writable", "$&Stream")}`,
  tls: "SecureContext Server TLSSocket checkServerIdentity connect createSecureContext createServer rootCertificates.",
  trace_events: "createTracing getEnabledCategories",
  v8: `DefaultDeserializer DefaultSerializer Deserializer Serializer deserialize getHeapSnapshot getHeapSpaceStatistics getHeapStatistics
    promiseHooks. serialize setFlagsFromString startupSnapshot. writeHeapSnapshot`,
  vm: `Script compileFunction constants. createContext createScript isContext runInContext runInNewContext runInThisContext`,
  worker_threads: `BroadcastChannel MessageChannel MessagePort SHARE_ENV. Worker getEnvironmentData markAsUncloneable
    markAsUntransferable receiveMessageOnPort resourceLimits. setEnvironmentData`,
  zlib: `${each("brotliCompress brotliDecompress deflate deflateRaw gunzip gzip inflate inflateRaw unzip", "$& $&Sync")}
    ${each("BrotliCompress BrotliDecompress Deflate DeflateRaw Gunzip Gzip Inflate InflateRaw Unzip", "$& create$&")}
    ${each("Compress Decompress", "Zstd$& createZstd$& zstd$& zstd$&Sync")} codes. constants. crc32`,
  "node:sea": "getAsset getAssetAsBlob getRawAsset isSea",
  "node:sqlite": "DatabaseSync StatementSync backup constants.",
  "node:test": "after afterEach assert. before beforeEach describe it mock. only run skip snapshot. suite test todo",
  "node:test/reporters": "dot junit lcov spec tap",
};
