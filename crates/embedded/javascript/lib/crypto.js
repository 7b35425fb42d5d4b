// Hashes and random values.

const { Buffer } = require("buffer");
const { bytesOf, find } = require("internal/encodings");
const { coded, expect, expectInteger, lack, refuse, refuseOptions, wrongType } = require("internal/errors");
const loop = require("internal/loop");

const BLOCK_BYTES = { md5: 64, sha1: 64, sha224: 64, sha256: 64, sha384: 128, sha512: 128 };
const canonical = (algorithm) => expect("string", "algorithm", algorithm).toLowerCase().replace("-", "");

function toBytes(data, encoding) {
  const bytes = typeof data === "string" ? Buffer.from(data, encoding) : bytesOf(data);
  if (bytes) return bytes;
  throw wrongType("data", "of type string or an instance of Buffer, TypedArray, or DataView", data);
}

class Hash {
  #hasher;
  #finish;

  constructor(algorithm, finish = (digest) => digest) {
    this.#hasher = host.hasher(canonical(algorithm));
    this.#finish = finish;
    if (!this.#hasher) refuse(`the hash ${algorithm}`);
  }

  #feed(data) {
    if (!this.#hasher) throw coded(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    return this.#hasher(data);
  }

  update(data, encoding) {
    this.#feed(typeof data === "string" && !encoding ? data : toBytes(data, encoding));
    return this;
  }

  digest(encoding) {
    const digest = this.#finish(Buffer.from(this.#feed(null)));
    this.#hasher = null;
    return find(encoding) ? digest.toString(encoding) : digest;
  }
}
lack(Hash.prototype, "hash", "copy end on pipe read setEncoding write");

const hash = (algorithm, data, encoding = "hex") => new Hash(algorithm).update(data).digest(encoding);

function createHmac(algorithm, secret, options) {
  refuseOptions("crypto.createHmac", options, ["encoding"]);
  const key = new Uint8Array(BLOCK_BYTES[canonical(algorithm)]);
  key.set(toBytes(secret).length > key.length ? hash(algorithm, secret, "buffer") : toBytes(secret));
  const padded = (pad) => key.map((byte) => byte ^ pad);
  const outer = (inner) => new Hash(algorithm).update(padded(0x5c)).update(inner).digest();
  return new Hash(algorithm, outer).update(padded(0x36));
}

function getRandomValues(array) {
  const bytes = toBytes(array);
  for (let at = 0; at < bytes.length; at += 65536) bytes.set(host.random(Math.min(bytes.length - at, 65536)), at);
  return array;
}

function randomFillSync(array, offset = 0, size = array.length - offset) {
  getRandomValues(array.subarray(offset, offset + size));
  return array;
}

function randomUUID() {
  const bytes = host.random(16);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toHex().replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function randomInt(...bounds) {
  const [min, max] = bounds.length > 1 ? bounds : [0, bounds[0]];
  const range = expectInteger("max", max, min + 1, min + 2 ** 48) - min;
  for (;;) {
    // Draws past the last whole multiple would favour small results.
    const draw = parseInt(host.random(6).toHex(), 16);
    if (draw < 2 ** 48 - (2 ** 48 % range)) return min + (draw % range);
  }
}

function timingSafeEqual(...pair) {
  const [a, b] = pair.map((it) => toBytes(it));
  if (a.length === b.length) return a.reduce((difference, byte, at) => difference | (byte ^ b[at]), 0) === 0;
  throw coded(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
}

function withOptionalCallback(compute) {
  return (...args) => {
    if (typeof args.at(-1) !== "function") return compute(...args);
    const [callback, result] = [args.pop(), compute(...args)];
    loop.completions.push(() => callback(null, result));
  };
}

const subtle = { digest: async (algorithm, data) => hash(algorithm.name ?? algorithm, data, "buffer").buffer };
lack(subtle, "crypto.subtle", "decrypt deriveBits deriveKey encrypt exportKey generateKey importKey sign verify");

module.exports = {
  ...{ createHmac, getRandomValues, hash, randomFillSync, randomUUID, subtle, timingSafeEqual },
  createHash: (algorithm) => new Hash(algorithm),
  getHashes: () => Object.keys(BLOCK_BYTES),
  randomBytes: withOptionalCallback((size) => getRandomValues(Buffer.alloc(size))),
  randomInt: withOptionalCallback(randomInt),
};
lack(
  module.exports,
  "crypto",
  `createCipheriv createDecipheriv createDiffieHellman createECDH createPrivateKey createPublicKey
  createSecretKey createSign createVerify generateKeyPair generateKeyPairSync hkdf hkdfSync pbkdf2 pbkdf2Sync privateDecrypt
  publicEncrypt randomFill scrypt scryptSync sign verify Certificate Cipheriv Decipheriv DiffieHellman ECDH Hash Hmac
  KeyObject Sign Verify X509Certificate checkPrime checkPrimeSync constants. diffieHellman generateKey generateKeySync
  generatePrime generatePrimeSync getCipherInfo getCiphers getCurves getDiffieHellman getFips privateEncrypt publicDecrypt`,
);
// The global `crypto` has all of the module, as it does under `node -e`.
module.exports.webcrypto = module.exports;
