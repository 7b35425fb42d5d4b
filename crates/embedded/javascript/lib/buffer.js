const { bytesOf, find, isMemory, named } = require("internal/encodings");
const { coded, expectInteger, lack, outOfRange, wrongType } = require("internal/errors");

const MAX_LENGTH = 2 ** 31 - 1;
const native = Uint8Array.prototype;

// A plain function, because older packages call it without `new`.
function Buffer(value, ...rest) {
  return typeof value === "number" ? Buffer.alloc(value) : Buffer.from(value, ...rest);
}
Object.setPrototypeOf(Buffer, Uint8Array);
Object.setPrototypeOf(Buffer.prototype, native);

const adopt = (bytes) => Object.setPrototypeOf(bytes, Buffer.prototype);
const toBytes = (value, encoding) => (typeof value === "string" ? named(encoding).encode(value) : value);
const binary = (name, value) => {
  if (value instanceof Uint8Array) return value;
  throw wrongType(name, "an instance of Buffer or Uint8Array", value);
};

function compare(a, b) {
  const shared = Math.min(binary("buf1", a).length, binary("buf2", b).length);
  for (let at = 0; at < shared; at++) if (a[at] !== b[at]) return Math.sign(a[at] - b[at]);
  return Math.sign(a.length - b.length);
}

function search(buffer, method, value, offset, encoding) {
  if (typeof offset === "string") [offset, encoding] = [undefined, offset];
  const step = method === "indexOf" ? 1 : -1;
  let at = offset < 0 ? offset + buffer.length : (offset ?? (step > 0 ? 0 : buffer.length));
  const needle = typeof value === "number" ? [value & 255] : binary("value", toBytes(value, encoding));
  if (!needle.length) return Math.min(Math.max(at, 0), buffer.length);
  if (step > 0) at = Math.max(at, 0);
  for (; at >= 0 && (at = native[method].call(buffer, needle[0], at)) >= 0; at += step) {
    if (needle.every((byte, index) => buffer[at + index] === byte)) return at;
  }
  return -1;
}

const alloc = (size, fill, encoding) => {
  const buffer = adopt(
    new Uint8Array(expectInteger("size", typeof size === "number" ? Math.trunc(size) : size, 0, MAX_LENGTH)),
  );
  return fill === undefined ? buffer : buffer.fill(fill, encoding);
};

for (const [name, value] of Object.entries({
  from(value, encodingOrOffset, length) {
    if (value instanceof String) value = value.valueOf();
    if (typeof value === "string")
      return adopt(toBytes(value, typeof encodingOrOffset === "string" && encodingOrOffset));
    if (isMemory(value)) return adopt(new Uint8Array(value, encodingOrOffset, length));
    if (value?.type === "Buffer" && Array.isArray(value.data)) return adopt(new Uint8Array(value.data));
    if (typeof value === "object" && value?.length !== undefined) return adopt(new Uint8Array(value));
    throw wrongType("first", "of type string or an instance of Buffer, ArrayBuffer, or Array", value);
  },
  concat(list, length = list.reduce((sum, part) => sum + part.length, 0)) {
    const whole = alloc(length);
    list.reduce((at, part) => at + Buffer.prototype.copy.call(binary("list", part), whole, at), 0);
    return whole;
  },
  alloc,
  compare,
  allocUnsafe: (size) => alloc(size),
  allocUnsafeSlow: (size) => alloc(size),
  isBuffer: (value) => value instanceof Buffer,
  isEncoding: (name) => !!find(name),
  byteLength(value, encoding) {
    const bytes = bytesOf(toBytes(value, encoding));
    if (bytes) return bytes.length;
    throw wrongType("string", "of type string or an instance of Buffer or ArrayBuffer", value);
  },
})) {
  Buffer[name] = value;
}

Object.assign(Buffer.prototype, {
  toString(encoding, start = 0, end = this.length) {
    return named(encoding).decode(bytesOf(this).subarray(Math.max(start, 0), Math.max(end, 0)));
  },
  toJSON() {
    return { type: "Buffer", data: [...this] };
  },
  slice(start, end) {
    return this.subarray(start, end);
  },
  equals(other) {
    return compare(this, other) === 0;
  },
  compare(other, otherStart, otherEnd, start, end) {
    return compare(this.subarray(start, end), binary("target", other).subarray(otherStart, otherEnd));
  },
  copy(target, at = 0, start = 0, end = this.length) {
    const part = this.subarray(start, end).subarray(0, Math.max(target.length - at, 0));
    if (part.length) target.set(part, at);
    return part.length;
  },
  write(text, ...rest) {
    const encoding = named(rest.find((it) => typeof it === "string"));
    const [at = 0, limit = Infinity] = rest.filter((it) => typeof it !== "string");
    const bytes = encoding.encode(text);
    let count = Math.min(bytes.length, limit, this.length - expectInteger("offset", at, 0, this.length));
    // Never part of a character.
    while (encoding.name === "utf8" && (bytes[count] & 0xc0) === 0x80) count--;
    if (encoding.name === "utf16le") count -= count % 2;
    this.set(bytes.subarray(0, count), at);
    return count;
  },
  fill(value, ...rest) {
    const [start = 0, end = this.length] = rest.filter((it) => typeof it !== "string");
    const pattern = toBytes(
      value,
      rest.find((it) => typeof it === "string"),
    );
    if (!pattern?.length) return native.fill.call(this, Number(pattern), start, end);
    for (let at = start; at < end; at++) this[at] = pattern[(at - start) % pattern.length];
    return this;
  },
  indexOf(...args) {
    return search(this, "indexOf", ...args);
  },
  lastIndexOf(...args) {
    return search(this, "lastIndexOf", ...args);
  },
  includes(...args) {
    return this.indexOf(...args) >= 0;
  },
  [Symbol.for("nodejs.util.inspect.custom")]() {
    const more = this.length > 50 ? ` ... ${this.length - 50} more byte${this.length > 51 ? "s" : ""}` : "";
    return `<Buffer ${this.toString("hex", 0, 50).replace(/..\B/g, "$& ")}${more}>`;
  },
});
for (const size of [2, 4, 8]) {
  Buffer.prototype[`swap${size * 8}`] = function () {
    if (this.length % size)
      throw coded(RangeError, "ERR_INVALID_BUFFER_SIZE", `Buffer size must be a multiple of ${size * 8}-bits`);
    this.set(bytesOf(this).map((_, at) => this[at ^ (size - 1)]));
    return this;
  };
}
Buffer.prototype.toLocaleString = Buffer.prototype.toString;
Buffer.poolSize = 8192;
lack(Buffer.prototype, "Buffer", "ascii base64 base64url hex latin1 ucs2 utf8".replace(/\w+/g, "$&Slice $&Write"));
lack(Buffer, "Buffer", "copyBytesFrom of");

function viewAt(buffer, at, size) {
  if (buffer.length < size)
    throw coded(RangeError, "ERR_BUFFER_OUT_OF_BOUNDS", "Attempt to access memory outside buffer bounds");
  return new DataView(buffer.buffer, buffer.byteOffset + expectInteger("offset", at, 0, buffer.length - size), size);
}

function checkFits(value, size, isSigned) {
  const [min, limit] = isSigned ? [-(2 ** (size * 8 - 1)), 2 ** (size * 8 - 1)] : [0, 2 ** (size * 8)];
  if (value < min || value >= limit) throw outOfRange("value", `>= ${min} and <= ${limit - 1}`, value);
}

function defineNumber(name, read, write) {
  for (const spelling of [name, name.replace("Uint", "UInt")]) {
    Object.assign(Buffer.prototype, { [`read${spelling}`]: read, [`write${spelling}`]: write });
  }
}

for (const type of "Int8 Uint8 Int16 Uint16 Int32 Uint32 BigInt64 BigUint64 Float32 Float64".split(" ")) {
  const size = /\d+/.exec(type)[0] / 8;
  for (const order of size === 1 ? [""] : ["LE", "BE"]) {
    defineNumber(
      ({ Float32: "Float", Float64: "Double" }[type] ?? type) + order,
      function (at = 0) {
        return viewAt(this, at, size)[`get${type}`](0, order === "LE");
      },
      function (value, at = 0) {
        if (!type.startsWith("Float")) checkFits(value, size, type.includes("Int"));
        viewAt(this, at, size)[`set${type}`](0, value, order === "LE");
        return at + size;
      },
    );
  }
}

// Integers of one to six bytes.
for (const name of ["IntLE", "IntBE", "UintLE", "UintBE"]) {
  const isSigned = name.startsWith("Int");
  const ordered = (bytes) => (name.endsWith("LE") ? bytes.toReversed() : bytes);
  const field = (buffer, at, size) => bytesOf(viewAt(buffer, at, expectInteger("byteLength", size, 1, 6)));
  defineNumber(
    name,
    function (at, size) {
      const value = BigInt(`0x${ordered(field(this, at, size)).toHex()}`);
      return Number(isSigned ? BigInt.asIntN(size * 8, value) : value);
    },
    function (value, at, size) {
      checkFits(value, size, isSigned);
      const hex = BigInt.asUintN(size * 8, BigInt(Math.trunc(value))).toString(16);
      field(this, at, size).set(ordered(Uint8Array.fromHex(hex.padStart(size * 2, "0"))));
      return at + size;
    },
  );
}

module.exports = {
  Buffer,
  atob,
  btoa,
  kMaxLength: MAX_LENGTH,
  constants: { MAX_LENGTH, MAX_STRING_LENGTH: 2 ** 29 - 24 },
  isUtf8: (it) => host.isUtf8(bytesOf(it)),
};
lack(module.exports, "buffer", "Blob File SlowBuffer isAscii kStringMaxLength. resolveObjectURL transcode");
