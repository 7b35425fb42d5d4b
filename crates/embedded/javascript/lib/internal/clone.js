// `structuredClone`.

const { refuse } = require("internal/errors");

const ERRORS = { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };
const UNCLONABLE = [Function, Symbol, Promise, WeakMap, WeakSet, WeakRef];

// The copy of an object that holds no other objects, if it is one.
function cloneLeaf(value, copyOf) {
  if (value instanceof Date) return new Date(value);
  if (value instanceof RegExp) return new RegExp(value);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (value instanceof SharedArrayBuffer) return value;
  if ([Number, String, Boolean, BigInt].some((type) => value instanceof type)) return Object(value.valueOf());
  if (!ArrayBuffer.isView(value)) return undefined;
  return new globalThis[value[Symbol.toStringTag]](
    copyOf(value.buffer),
    value.byteOffset,
    value.length ?? value.byteLength,
  );
}

exports.structuredClone = (original, options) => {
  if (options?.transfer?.length) refuse("the option transfer of structuredClone");
  const copies = new Map();
  const remember = (value, copy) => copies.set(value, copy).get(value);

  function copyOf(value) {
    if (UNCLONABLE.some((type) => Object(value) instanceof type)) {
      throw new DOMException(`${String(value)} could not be cloned.`, "DataCloneError");
    }
    if (Object(value) !== value) return value;
    if (copies.has(value)) return copies.get(value);
    let copy = cloneLeaf(value, copyOf);
    if (copy) return remember(value, copy);
    if (value instanceof Map) {
      copy = remember(value, new Map());
      for (const [key, item] of value) copy.set(copyOf(key), copyOf(item));
    } else if (value instanceof Set) {
      copy = remember(value, new Set());
      for (const item of value) copy.add(copyOf(item));
    } else if (value instanceof Error) {
      copy = remember(value, new (ERRORS[value.name] ?? Error)(value.message));
      copy.stack = value.stack;
      if ("cause" in value) host.hide(copy, "cause", copyOf(value.cause));
    } else {
      copy = remember(value, Array.isArray(value) ? new Array(value.length) : {});
      for (const [key, item] of Object.entries(value)) {
        Object.defineProperty(copy, key, { value: copyOf(item), writable: true, enumerable: true, configurable: true });
      }
    }
    return copy;
  }
  return copyOf(original);
};
