// Deep equality, strict or loose, as `assert` defines it.

const isObject = (value) => typeof value === "object" && value !== null;
const tagOf = (value) => Object.prototype.toString.call(value);
const isEnumerable = (object, key) => Object.prototype.propertyIsEnumerable.call(object, key);

module.exports = (actual, expected, strict) => {
  // Pairs that are being compared count as equal, which ends cycles.
  const open = new Map();
  const keysOf = (value) =>
    strict ? Reflect.ownKeys(value).filter((key) => isEnumerable(value, key)) : Object.keys(value);

  function sameMembers(a, b) {
    const isShared =
      (other) =>
      ([key, value]) =>
        other.has(key) && (a instanceof Set || equal(value, other.get(key)));
    const unshared = (one, other) => [...one.entries()].filter((entry) => !isShared(other)(entry));
    const candidates = unshared(b, a);
    return unshared(a, b).every((entry) => {
      const index = candidates.findIndex(
        (it) => equal(entry[0], it[0]) && (a instanceof Set || equal(entry[1], it[1])),
      );
      return index >= 0 && candidates.splice(index, 1);
    });
  }

  function sameInside(a, b) {
    if (Array.isArray(a)) return a.length === b.length;
    if (a instanceof Date) return Object.is(+a, +b);
    if (a instanceof RegExp) return String(a) === String(b) && a.lastIndex === b.lastIndex;
    if (a instanceof Error) return ["name", "message", "cause", "errors"].every((key) => equal(a[key], b[key]));
    if (a instanceof Map || a instanceof Set) return a.size === b.size && sameMembers(a, b);
    if (/ArrayBuffer|DataView/.test(tagOf(a))) {
      const { bytesOf } = require("internal/encodings");
      return bytesOf(a).toHex() === bytesOf(b).toHex();
    }
    if (tagOf(a) === "[object URL]") return a.href === b.href;
    if (a instanceof WeakMap || a instanceof WeakSet) return false;
    return (
      ![Number, String, Boolean, BigInt, Symbol].some((type) => a instanceof type) ||
      Object.is(a.valueOf(), b.valueOf())
    );
  }

  function equal(a, b) {
    if (Object.is(a, b)) return true;
    if (!isObject(a) || !isObject(b)) return !strict && !isObject(a) && !isObject(b) && a == b;
    if (tagOf(a) !== tagOf(b) || (strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b))) return false;
    const partners = open.get(a) ?? [];
    if (partners.includes(b)) return true;
    open.set(a, [...partners, b]);
    const keys = keysOf(a);
    const isSame =
      keys.length === keysOf(b).length &&
      sameInside(a, b) &&
      keys.every((key) => isEnumerable(b, key) && equal(a[key], b[key]));
    open.set(a, partners);
    return isSame;
  }
  return equal(actual, expected);
};
