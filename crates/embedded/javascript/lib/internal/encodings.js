// Buffer's encodings, between strings and plain `Uint8Array`s.

const { coded } = require("internal/errors");

function fromCodes(codes) {
  let text = "";
  for (let at = 0; at < codes.length; at += 8192) text += String.fromCharCode(...codes.subarray(at, at + 8192));
  return text;
}

function toCodes(Type, text) {
  const codes = new Type(text.length);
  for (let at = 0; at < text.length; at++) codes[at] = text.charCodeAt(at);
  return new Uint8Array(codes.buffer);
}

// As lenient as Node: either alphabet, anything else skipped, and an end at the padding.
function fromBase64(text) {
  const digits = text
    .split("=", 1)[0]
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/[^A-Za-z0-9+/]/g, "");
  return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

function fromHex(text) {
  const digits = /^[0-9a-f]*/i.exec(text)[0].length;
  return Uint8Array.fromHex(text.slice(0, digits - (digits % 2)));
}

const copy = (bytes) => new Uint8Array(bytes);
const ENCODINGS = {
  __proto__: null,
  utf8: { encode: host.encode, decode: host.decode },
  hex: { encode: fromHex, decode: (bytes) => bytes.toHex() },
  base64: { encode: fromBase64, decode: (bytes) => bytes.toBase64() },
  base64url: { encode: fromBase64, decode: (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }) },
  latin1: { encode: (text) => toCodes(Uint8Array, text), decode: fromCodes },
  ascii: {
    encode: (text) => toCodes(Uint8Array, text),
    decode: (bytes) => fromCodes(copy(bytes).map((it) => it & 127)),
  },
  utf16le: {
    encode: (text) => toCodes(Uint16Array, text),
    decode: (bytes) => fromCodes(new Uint16Array(copy(bytes).buffer, 0, bytes.length >> 1)),
  },
};
for (const name in ENCODINGS) ENCODINGS[name].name = name;
Object.assign(ENCODINGS, { binary: ENCODINGS.latin1, ucs2: ENCODINGS.utf16le });

exports.find = (name) => ENCODINGS[String(name).toLowerCase().replace("-", "")];

exports.named = (name) => {
  const encoding = exports.find(name || "utf8");
  if (encoding) return encoding;
  throw coded(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${name}`);
};

exports.isMemory = (value) => value instanceof ArrayBuffer || value instanceof SharedArrayBuffer;

// A view of the same memory, or undefined for what is not binary data.
exports.bytesOf = (value) => {
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return exports.isMemory(value) ? new Uint8Array(value) : undefined;
};
