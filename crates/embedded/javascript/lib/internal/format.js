// `util.format`, which is also how `console` prints.

const { inspect } = require("internal/inspect");

const isOwn = (method) =>
  typeof method === "function" && method !== Date.prototype.toString && !/\[native code\]/.test(method);
const hasOwnText = (value) => isOwn(value.toString) || isOwn(value[Symbol.toPrimitive]) || value instanceof Uint8Array;

const numeric = (convert) => (value) => {
  if (typeof value === "symbol") return "NaN";
  return inspect(typeof value === "bigint" ? value : convert(value));
};

const PLACEHOLDERS = {
  s(value, options) {
    if (typeof value === "number" || typeof value === "bigint") return inspect(value);
    const isText = typeof value !== "object" || value === null || hasOwnText(value);
    return isText ? String(value) : inspect(value, { ...options, depth: 0, colors: false });
  },
  d: numeric(Number),
  i: numeric(parseInt),
  f: numeric(parseFloat),
  j(value) {
    try {
      return JSON.stringify(value);
    } catch (error) {
      if (/circular/.test(error.message)) return "[Circular]";
      throw error;
    }
  },
  o: (value, options) => inspect(value, { ...options, showHidden: true, depth: 4 }),
  O: (value, options) => inspect(value, options),
  c: () => "",
};

module.exports = (options, args) => {
  const words = [];
  let used = 0;
  if (typeof args[0] === "string" && args.length > 1) {
    const fill = (whole, letter) => {
      if (letter === "%") return "%";
      return used < args.length ? PLACEHOLDERS[letter](args[used++], options) : whole;
    };
    words.push(args[used++].replace(/%([sdifjoOc%])/g, fill));
  }
  for (const value of args.slice(used)) words.push(typeof value === "string" ? value : inspect(value, options));
  return words.join(" ");
};
