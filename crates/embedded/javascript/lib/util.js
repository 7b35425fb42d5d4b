const { expect, lack, refuse } = require("internal/errors");
const { inspect } = require("internal/inspect");
const format = require("internal/format");
const { TextDecoder, TextEncoder } = require("internal/text");

function promisify(original) {
  const custom = expect("function", "original", original)[promisify.custom];
  if (custom) return custom;
  function promised(...args) {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (error, value) => (error ? reject(error) : resolve(value)));
    });
  }
  host.hide(promised, promisify.custom, promised);
  return Object.defineProperties(promised, Object.getOwnPropertyDescriptors(original));
}
promisify.custom = Symbol.for("nodejs.util.promisify.custom");

function callbackify(original) {
  return function (...args) {
    const callback = expect("function", "callback", args.pop());
    original.apply(this, args).then(
      (value) => process.nextTick(callback, null, value),
      (error) => process.nextTick(callback, error || new Error("Promise was rejected with falsy value")),
    );
  };
}

function deprecate(original, message) {
  let hasWarned = false;
  function deprecated(...args) {
    if (!hasWarned) process.emitWarning(message, "DeprecationWarning");
    hasWarned = true;
    return new.target ? Reflect.construct(original, args, new.target) : original.apply(this, args);
  }
  deprecated.prototype = original.prototype;
  return Object.setPrototypeOf(deprecated, original);
}

function inherits(child, parent) {
  host.hide(child, "super_", parent);
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

function debuglog(section) {
  const enabled = (host.env.NODE_DEBUG ?? "").toUpperCase().split(",").includes(section.toUpperCase());
  const log = (...args) => enabled && console.error(`${section.toUpperCase()} ${host.pid}: ${format({}, args)}`);
  return Object.assign(log, { enabled });
}

// Node leaves the text plain unless it is for a terminal.
function styleText(format, text, { validateStream = true, stream = process.stdout } = {}) {
  if (!validateStream || stream.isTTY || host.env.FORCE_COLOR) refuse("colours in util.styleText");
  return expect("string", "text", text);
}

const tagOf = (value) => (Object(value) === value ? Object.prototype.toString.call(value).slice(8, -1) : "");
const tagged = (pattern) => (value) => pattern.test(tagOf(value));
const types = {
  isAnyArrayBuffer: tagged(/ArrayBuffer$/),
  isArgumentsObject: tagged(/^Arguments$/),
  isArrayBufferView: ArrayBuffer.isView,
  isAsyncFunction: tagged(/^Async.*Function$/),
  isBoxedPrimitive: tagged(/^(Number|String|Boolean|Symbol|BigInt)$/),
  isGeneratorFunction: tagged(/GeneratorFunction$/),
  isGeneratorObject: tagged(/Generator$/),
  isNativeError: Error.isError,
  isTypedArray: (value) => ArrayBuffer.isView(value) && !(value instanceof DataView),
};
const NAMED_TYPES = `ArrayBuffer BigInt64Array BigUint64Array DataView Date Float32Array Float64Array Int8Array Int16Array
  Int32Array Map Promise RegExp Set SharedArrayBuffer Uint8Array Uint8ClampedArray Uint16Array Uint32Array WeakMap WeakSet`;
for (const name of NAMED_TYPES.split(/\s+/)) types[`is${name}`] = (value) => tagOf(value) === name;
lack(types, "util.types", "isBigIntObject isBooleanObject isCryptoKey isExternal isKeyObject isMapIterator isProxy");
lack(types, "util.types", "isModuleNamespaceObject isNumberObject isSetIterator isStringObject isSymbolObject");

module.exports = {
  ...{ TextDecoder, TextEncoder, callbackify, debuglog, deprecate, inherits, inspect, promisify, styleText, types },
  format: (...args) => format({}, args),
  formatWithOptions: (options, ...args) => format(options, args),
  parseArgs: (config) => require("internal/arguments")(config),
  isArray: Array.isArray,
  isDeepStrictEqual: (a, b) => require("internal/equal")(a, b, true),
  stripVTControlCharacters: require("internal/layout").stripEscapes,
};
const MISSING = `MIMEParams MIMEType _extend aborted debug diff getCallSites getSystemErrorMap getSystemErrorMessage
  getSystemErrorName isBoolean isBuffer isDate isError isFunction isNull isNullOrUndefined isNumber isObject isPrimitive
  isRegExp isString isSymbol isUndefined log parseEnv toUSVString transferableAbortSignal`;
lack(module.exports, "util", MISSING);
