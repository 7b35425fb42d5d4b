// `util.inspect`.

const { refuse, refuseOptions } = require("internal/errors");
const { arrange } = require("internal/layout");
const shapeOf = require("internal/shapes");

const CUSTOM = Symbol.for("nodejs.util.inspect.custom");
const ESCAPES = { "\n": "\\n", "\t": "\\t", "\r": "\\r", "\b": "\\b", "\f": "\\f", "\\": "\\\\" };
const COLORS = {
  number: 33,
  bigint: 33,
  boolean: 33,
  string: 32,
  symbol: 32,
  undefined: 90,
  special: 36,
  date: 35,
  regexp: 31,
};

function quote(text) {
  const mark = ["'", '"', "`"].find((it) => !text.includes(it) && (it !== "`" || !text.includes("${"))) ?? "'";
  const escape = (it) => {
    const hex = it.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0");
    return ESCAPES[it] ?? (hex.length > 2 ? `\\u${hex.toLowerCase()}` : `\\x${hex}`);
  };
  return mark + text.replace(/[\\\p{Cc}\p{Cs}]/gu, escape).replaceAll(mark, `\\${mark}`) + mark;
}

class Inspection {
  indent = 0;
  ancestors = [];
  cycles = [];
  lastDepth = 0;

  constructor(options) {
    this.options = options;
  }

  paint = (text, kind) => {
    if (!this.options.colors) return text;
    return kind === "null" ? `\x1b[1m${text}\x1b[22m` : `\x1b[${COLORS[kind]}m${text}\x1b[39m`;
  };

  string(text) {
    const extra = text.length - (this.options.maxStringLength ?? Infinity);
    const shown = extra > 0 ? text.slice(0, -extra) : text;
    const isLong = shown.length > 16 && shown.length > this.options.breakLength - this.indent - 4;
    const lines = (isLong ? shown.split(/(?<=\n)/) : [shown]).map((line) => this.paint(quote(line), "string"));
    return (
      lines.join(` +\n${" ".repeat(this.indent + 2)}`) + (extra > 0 ? `... ${this.count(extra, "more character")}` : "")
    );
  }

  count(number, noun) {
    return `${number} ${noun}${number === 1 ? "" : "s"}`;
  }

  value(value) {
    if (typeof value === "string") return this.string(value);
    if (Object(value) !== value) {
      const text = Object.is(value, -0) ? "-0" : String(value) + (typeof value === "bigint" ? "n" : "");
      return this.paint(text, value === null ? "null" : typeof value);
    }
    const remaining = (this.options.depth ?? Infinity) - this.ancestors.length;
    if (this.options.customInspect && typeof value[CUSTOM] === "function" && value.constructor?.prototype !== value) {
      const custom = value[CUSTOM](remaining, { ...this.options, depth: remaining, stylize: this.paint }, inspect);
      if (Object(custom) !== custom) return String(custom).replaceAll("\n", `\n${" ".repeat(this.indent)}`);
      if (custom !== value) return this.value(custom);
    }
    if (!this.ancestors.includes(value)) return this.object(value, remaining);
    if (!this.cycles.includes(value)) this.cycles.push(value);
    return this.paint(`[Circular *${this.cycles.indexOf(value) + 1}]`, "special");
  }

  child(value) {
    this.indent += 2;
    const text = this.value(value);
    this.indent -= 2;
    return text;
  }

  // The value of an own property, without running a getter.
  slot(object, key) {
    const { get, set, value } = Object.getOwnPropertyDescriptor(object, key) ?? { value: object[key] };
    if (!get && !set) return this.child(value);
    return this.paint(`[${[get && "Getter", set && "Setter"].filter(Boolean).join("/")}]`, "special");
  }

  property(object, key) {
    let name = key;
    if (typeof key === "symbol" || !Object.prototype.propertyIsEnumerable.call(object, key)) name = `[${String(key)}]`;
    else if (!/^[a-zA-Z_]\w*$/.test(key)) name = this.paint(quote(key), "string");
    return `${name}: ${this.slot(object, key)}`;
  }

  object(value, remaining) {
    const shape = shapeOf(value, this);
    const { base = "", close = "}", keys, label, items, isList } = shape;
    const open = base ? "{" : shape.open;
    if (!items && !keys.length) return base || open + close;
    if (remaining < 0) return this.paint(label, "special");
    const depth = (this.lastDepth = this.ancestors.length);
    this.ancestors.push(value);
    const listed = items?.() ?? [];
    const properties = keys.map((key) => this.property(value, key));
    this.ancestors.pop();
    const { options, indent } = this;
    const sorted = (texts) => (options.sorted ? texts.sort(options.sorted.call && options.sorted) : texts);
    const all = isList ? [...listed, ...sorted(properties)] : sorted([...listed, ...properties]);
    const cycle = this.cycles.indexOf(value) + 1;
    const isNumber = (_, index) => typeof value[index] === "number" || typeof value[index] === "bigint";
    return arrange(all, {
      base: [cycle && this.paint(`<ref *${cycle}>`, "special"), base].filter(Boolean).join(" "),
      levels: this.lastDepth - depth,
      hasTail: all.length > (options.maxArrayLength ?? Infinity),
      alignRight: isList && all.every(isNumber),
      ...{ open, close, indent, options, isList },
    });
  }
}

function inspect(value, options, depth, colors) {
  const given = typeof options === "object" ? options : { showHidden: options };
  const legacy = { ...(depth !== undefined && { depth }), ...(colors && { colors }) };
  refuseOptions("util.inspect", given, ["getters", "numericSeparator", "showProxy"]);
  return new Inspection({ ...inspect.defaultOptions, ...given, ...legacy }).value(value);
}
inspect.custom = CUSTOM;
inspect.defaultOptions = {
  depth: 2,
  breakLength: 80,
  compact: 3,
  maxArrayLength: 100,
  maxStringLength: 1e4,
  customInspect: true,
};
for (const name of ["colors", "styles"]) host.lazy(inspect, name, () => refuse(`util.inspect.${name}`));

exports.inspect = inspect;
