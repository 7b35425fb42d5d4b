// The locale-sensitive methods, for en-US. Other locales and most options are refused.

const { refuse } = require("internal/errors");

function check(method, locales, options, known) {
  const [locale = "en"] = [locales ?? []].flat();
  if (!/^(en|en-US|default)$/i.test(locale)) refuse(`the locale ${locale}`);
  const unknown = Object.keys(options ?? {}).find((name) => !known.includes(name));
  if (unknown) refuse(`the option ${unknown} of ${method}`);
  return options ?? {};
}

// Unicode's default order for ASCII. Other letters follow it by code point, and other signs come before the digits.
const ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";
const ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304";
const SPELLED = { ß: "s\u036fs", æ: "a\u036fe", œ: "o\u036fe", ø: "o\u0338", ł: "l\u0338", đ: "d\u0338" };
const [DIGITS, LETTERS] = [2 ** 21, 2 ** 22];
const keys = [new Map(), new Map()];

// Weights for the letters, the accents and the case.
function keyOf(text, numeric) {
  const known = keys[+numeric];
  if (known.has(text)) return known.get(text);
  const [letters, accents, cases] = [[], [], []];
  for (const [unit] of text.normalize("NFD").matchAll(numeric ? /\d+|[^]/gu : /[^]/gu)) {
    const lower = unit.toLowerCase();
    if (/^\d/.test(unit)) {
      const digits = [...unit.replace(/^0+(?=.)/, "")].map(Number);
      letters.push(DIGITS + digits.length, ...digits);
      continue;
    }
    for (const it of SPELLED[lower] ?? lower) {
      const isAccent = /\p{M}/u.test(it);
      accents.push(isAccent ? ACCENTS.indexOf(it) + 1 || it.codePointAt(0) : 0);
      if (isAccent) continue;
      letters.push(/\p{L}/u.test(it) ? LETTERS + it.codePointAt(0) : ORDER.indexOf(it) + 1 || it.codePointAt(0) + 64);
      cases.push(+(unit !== lower));
    }
  }
  // A sort asks for each key many times.
  if (known.size > 50000) known.clear();
  return known.set(text, [letters, accents, cases]).get(text);
}

function localeCompare(text, other, locales, options) {
  const { numeric, sensitivity } = check("localeCompare", locales, options, ["numeric", "sensitivity"]);
  const [left, right] = [keyOf(String(text), !!numeric), keyOf(String(other), !!numeric)];
  for (const level of { base: [0], accent: [0, 1], case: [0, 2] }[sensitivity] ?? [0, 1, 2]) {
    const [a, b] = [left[level], right[level]];
    for (let at = 0; at < a.length || at < b.length; at++)
      if (a[at] !== b[at]) return (a[at] ?? -1) < (b[at] ?? -1) ? -1 : 1;
  }
  return 0;
}

// Rounds the shortest decimal form, so that 1.005 goes up although the nearest double is below it.
function scaled(magnitude, places) {
  if (typeof magnitude === "bigint") return magnitude * 10n ** BigInt(places);
  const [mantissa, exponent] = magnitude.toExponential().split("e");
  const digits = mantissa.replace(".", "");
  const shift = Number(exponent) - digits.length + 1 + places;
  const unit = 10n ** BigInt(Math.abs(shift));
  return shift >= 0 ? BigInt(digits) * unit : (BigInt(digits) + unit / 2n) / unit;
}

function formatNumber(boxed, locales, given) {
  const known = ["minimumFractionDigits", "maximumFractionDigits", "useGrouping", "style", "currency"];
  const {
    style = "decimal",
    currency,
    useGrouping = true,
    ...options
  } = check("toLocaleString", locales, given, known);
  const symbol = style === "currency" ? { USD: "$", EUR: "€", GBP: "£" }[currency] : "";
  const usual = { decimal: [0, 3], currency: [2, 2], percent: [0, 0] }[style];
  if (!usual || symbol === undefined) refuse(`the number style ${currency ?? style}`);
  const least = options.minimumFractionDigits ?? Math.min(usual[0], options.maximumFractionDigits ?? usual[0]);
  const most = options.maximumFractionDigits ?? Math.max(usual[1], least);
  const value = boxed.valueOf();
  const sign = value < 0 || Object.is(value, -0) ? "-" : "";
  if (typeof value === "number" && !Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : `${sign}∞`;
  const digits = String(scaled(sign ? -value : value, most + (style === "percent" ? 2 : 0))).padStart(most + 1, "0");
  const whole = digits.slice(0, digits.length - most);
  const fraction = digits.slice(whole.length).replace(/0+$/, "").padEnd(least, "0");
  const grouped = useGrouping ? whole.replace(/\B(?=(\d{3})+$)/g, ",") : whole;
  return sign + symbol + grouped + (fraction && `.${fraction}`) + (style === "percent" ? "%" : "");
}

const two = (number) => String(number).padStart(2, "0");
const day = (get) => `${get("Month") + 1}/${get("Date")}/${get("FullYear")}`;
const time = (get) =>
  `${get("Hours") % 12 || 12}:${two(get("Minutes"))}:${two(get("Seconds"))} ${get("Hours") < 12 ? "AM" : "PM"}`;

function dateFormat(...parts) {
  return (date, locales, options) => {
    const { timeZone } = check("Date's toLocale methods", locales, options, ["timeZone"]);
    if (timeZone && timeZone !== "UTC") refuse(`the time zone ${timeZone}`);
    const get = (field) => date[`get${timeZone ?? ""}${field}`]();
    return Number.isNaN(+date) ? "Invalid Date" : parts.map((part) => part(get)).join(", ");
  };
}

module.exports = {
  String: { localeCompare },
  Number: { toLocaleString: formatNumber },
  BigInt: { toLocaleString: formatNumber },
  Date: {
    toLocaleString: dateFormat(day, time),
    toLocaleDateString: dateFormat(day),
    toLocaleTimeString: dateFormat(time),
  },
};
