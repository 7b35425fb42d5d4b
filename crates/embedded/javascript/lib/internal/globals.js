// The globals that we lack. `typeof` takes each for undefined, so a program can choose another way, and using one refuses.

const { lack, refuse } = require("internal/errors");

// Unicode's rules for grapheme clusters, but for the scripts that have rules of their own.
const CLUSTER =
  /\r\n|[[\p{Cc}\p{Cf}\p{Zl}\p{Zp}[\p{Cn}&&\p{DI}]]--[\p{Gr_Ext}\u200d]]|(?:\p{RI}{2}|\p{ExtPict}(?:[\p{Gr_Ext}\p{EMod}]*\u200d\p{ExtPict})*|[^])[\p{Gr_Ext}\p{EMod}\u200d]*/gv;
const SPECIAL =
  /[\p{Mc}\u0600-\u0605\u06dd\u070f\u0890-\u0dff\u0e33\u0eb3\u1000-\u11ff\u1780-\u1cff\ua800-\uabff\ud7b0-\ud7ff\u{10a00}-\u{11fff}\u{16d40}-\u{16d7f}]/u;

class Segmenter {
  constructor(locales, { granularity = "grapheme" } = {}) {
    if (granularity !== "grapheme") refuse(`Intl.Segmenter by ${granularity}`);
  }

  segment(text, input = String(text)) {
    if (SPECIAL.test(input)) refuse(`Intl.Segmenter for the script of "${SPECIAL.exec(input)[0]}"`);
    const all = () => input.matchAll(CLUSTER).map(({ 0: segment, index }) => ({ segment, index, input }));
    return lack({ [Symbol.iterator]: all }, "segments", "containing");
  }
}

const PARTS = { Intl: { Segmenter }, navigator: { platform: "linux", userAgent: "Node.js/22" } };

// Packages find out about these by trying them. So here the error can be caught, and a note tells of it.
const TRIED = ["Blob", "WebAssembly"];

module.exports = (name) => {
  function use(what) {
    if (!TRIED.includes(name)) refuse(what);
    host.note(`The embedded \`node\` does not support ${name}.`);
    throw new ReferenceError(`${name} is not defined`);
  }
  const known = Object.assign(function () {}, PARTS[name]);
  const get = (_, key) => (key in known || typeof key === "symbol" ? known[key] : use(`${name}.${key}`));
  return host.disguise(new Proxy(known, { get, apply: () => use(name), construct: () => use(name) }));
};
