// `TextEncoder`, `TextDecoder` and `StringDecoder`.

const { bytesOf, named } = require("internal/encodings");
const { coded, refuse, wrongType } = require("internal/errors");

// How many bytes at the end are the start of something that is not yet whole.
function unfinished(bytes, encoding) {
  if (encoding.startsWith("base64")) return bytes.length % 3;
  if (encoding.startsWith("utf16")) {
    const odd = bytes.length % 2;
    return odd + ((bytes[bytes.length - odd - (encoding === "utf16le" ? 1 : 2)] & 0xfc) === 0xd8 ? 2 : 0);
  }
  for (let back = 1; encoding === "utf8" && back <= 3; back++) {
    const byte = bytes[bytes.length - back];
    if ((byte & 0xc0) !== 0x80) return byte >= 0xc2 && byte < 0xf5 && Math.clz32(~byte << 24) > back ? back : 0;
  }
  return 0;
}

// Cuts a stream of chunks between characters.
class Cutter {
  #held = new Uint8Array();

  take(chunk, encoding, isLast) {
    const more = bytesOf(chunk);
    if (!more) throw wrongType("input", "an instance of ArrayBuffer or ArrayBufferView", chunk);
    const bytes = new Uint8Array(this.#held.length + more.length);
    bytes.set(this.#held);
    bytes.set(more, this.#held.length);
    const whole = bytes.length - (isLast ? 0 : unfinished(bytes, encoding));
    this.#held = bytes.slice(whole);
    return bytes.subarray(0, whole);
  }
}

// A plain function, because older packages call it on objects of their own.
function StringDecoder(encoding) {
  const [{ name, decode }, cutter] = [named(encoding), new Cutter()];
  this.encoding = name;
  host.hide(this, "_decode", (chunk, isLast) =>
    typeof chunk === "string" ? chunk : decode(cutter.take(chunk, name, isLast)),
  );
}
StringDecoder.prototype.write = function (chunk) {
  return this._decode(chunk, false);
};
StringDecoder.prototype.end = function (chunk = new Uint8Array()) {
  return this._decode(chunk, true);
};

const LABELS = { utf8: "utf-8", utf16: "utf-16le", utf16le: "utf-16le", utf16be: "utf-16be", latin1: "windows-1252" };

class TextDecoder {
  #cutter = new Cutter();
  #atStart = true;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    const encoding = LABELS[label.toLowerCase().replace("-", "")];
    if (!encoding) refuse(`the encoding ${label}`);
    Object.assign(this, { encoding, fatal, ignoreBOM });
  }

  decode(input = new Uint8Array(), { stream = false } = {}) {
    const { name, decode } = named({ "utf-16be": "utf16le", "windows-1252": "latin1" }[this.encoding] ?? this.encoding);
    let bytes = this.#cutter.take(input, this.encoding.replace("-", ""), !stream);
    if (this.encoding === "utf-16be") bytes = bytes.map((_, at, all) => all[at ^ 1]);
    // Node's releases differ over these.
    if (name === "latin1" && bytes.some((it) => it >> 5 === 4)) refuse("the bytes 0x80 to 0x9F in windows-1252");
    let text = decode(bytes);
    if (name === "utf16le" && bytes.length % 2 && !/[\ud800-\udbff]$/.test(text)) text += "\ud800";
    if (this.fatal && !(name === "utf8" ? host.isUtf8(bytes) : text.isWellFormed())) {
      const message = `The encoded data was not valid for encoding ${this.encoding}`;
      throw coded(TypeError, "ERR_ENCODING_INVALID_ENCODED_DATA", message);
    }
    if (this.#atStart && !this.ignoreBOM) text = text.replace(/^\ufeff/, "");
    this.#atStart = !stream || (this.#atStart && !bytes.length);
    return text.toWellFormed();
  }
}

class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    return host.encode(String(text));
  }

  encodeInto(text, target) {
    const written = Buffer.prototype.write.call(target, text);
    return { read: host.decode(target.subarray(0, written)).length, written };
  }
}

module.exports = { StringDecoder, TextDecoder, TextEncoder };
