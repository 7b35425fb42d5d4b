const { coded, expect, lack, refuseOptions } = require("internal/errors");

const INSPECT = Symbol.for("nodejs.util.inspect.custom");
const PARTS = "href origin protocol username password host hostname port pathname search hash".split(" ");
const text = (value) => `${value}`.toWellFormed();
const percent = (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;

const encodeField = (field) =>
  encodeURIComponent(field)
    .replace(/[!'()~]/g, percent)
    .replaceAll("%20", "+");
const decodeField = (field) =>
  field
    .replaceAll("+", " ")
    .replace(/(%[0-9a-f]{2})+/gi, (run) => host.decode(Uint8Array.fromHex(run.replaceAll("%", ""))));

function parseQuery(query) {
  const fields = query.replace(/^\?/, "").split("&").filter(Boolean);
  return fields.map((field) => /^([^=]*)=?(.*)$/s.exec(field).slice(1).map(decodeField));
}

// Ties a URL's `searchParams` to it. Called again whenever the URL changes.
let bind;

class URLSearchParams {
  #pairs;
  #onChange;

  static {
    bind = (params, query, onChange) => {
      [params.#pairs, params.#onChange] = [parseQuery(query), onChange];
      return params;
    };
  }

  constructor(init) {
    if (Object(init) !== init) this.#pairs = parseQuery(text(init ?? ""));
    else this.#pairs = Array.from(init[Symbol.iterator] ? init : Object.entries(init), (pair) => [...pair].map(text));
    if (this.#pairs.some((pair) => pair.length !== 2)) {
      throw coded(TypeError, "ERR_INVALID_TUPLE", "Each query pair must be an iterable [name, value] tuple");
    }
  }

  #replace(pairs) {
    this.#pairs = pairs;
    this.#onChange?.(this.toString());
  }

  get size() {
    return this.#pairs.length;
  }

  append(name, value) {
    this.#pairs.push([text(name), text(value)]);
    this.#replace(this.#pairs);
  }

  delete(name, value) {
    this.#replace(this.#pairs.filter((it) => it[0] !== text(name) || (value !== undefined && it[1] !== text(value))));
  }

  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  getAll(name) {
    return this.#pairs.filter((it) => it[0] === text(name)).map((it) => it[1]);
  }

  has(name, value) {
    return this.getAll(name).some((it) => value === undefined || it === text(value));
  }

  set(name, value) {
    const first = this.#pairs.find((it) => it[0] === text(name));
    if (!first) return this.append(name, value);
    first[1] = text(value);
    this.#replace(this.#pairs.filter((it) => it === first || it[0] !== first[0]));
  }

  sort() {
    this.#replace(this.#pairs.sort(([a], [b]) => (a > b) - (a < b)));
  }

  forEach(callback, self) {
    for (const [name, value] of this) callback.call(self, value, name, this);
  }

  entries() {
    return this.#pairs.map((pair) => [...pair]).values();
  }

  keys() {
    return this.#pairs.map((pair) => pair[0]).values();
  }

  values() {
    return this.#pairs.map((pair) => pair[1]).values();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(encodeField).join("=")).join("&");
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  [INSPECT](depth, options, inspect) {
    const pairs = this.#pairs.map((pair) => pair.map((it) => inspect(it, options)).join(" => "));
    return `URLSearchParams {${pairs.length ? ` ${pairs.join(", ")} ` : ""}}`;
  }
}

const parse = (input, base) => host.parseUrl(text(input), base === undefined ? null : text(base));

function parseOrThrow(input, base) {
  const parts = parse(input, base);
  if (parts) return parts;
  throw Object.assign(coded(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input: text(input) });
}

class URL {
  #parts;
  #params;

  constructor(input, base) {
    this.#parts = parseOrThrow(input, base);
  }

  static canParse = (input, base) => !!parse(input, base);
  static parse = (input, base) => (parse(input, base) ? new URL(input, base) : null);

  static {
    PARTS.forEach((part, index) => {
      function get() {
        return this.#parts[index];
      }
      function set(value) {
        this.#change(part, value);
        if (this.#params) this.#bind(this.#params);
      }
      Object.defineProperty(this.prototype, part, { get, set: part === "origin" ? undefined : set, enumerable: true });
    });
  }

  #change(part, value) {
    this.#parts = part === "href" ? parseOrThrow(value) : (host.changeUrl(this.href, part, text(value)) ?? this.#parts);
  }

  #bind(params) {
    return bind(params, this.search, (query) => this.#change("search", query));
  }

  get searchParams() {
    return (this.#params ??= this.#bind(new URLSearchParams()));
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }

  [INSPECT](depth, options, inspect) {
    const names = PARTS.toSpliced(-1, 0, "searchParams");
    return `URL ${inspect(Object.fromEntries(names.map((name) => [name, this[name]])), options)}`;
  }
}
for (const type of [URL, URLSearchParams]) host.hide(type.prototype, Symbol.toStringTag, type.name);

function fileURLToPath(input, options) {
  refuseOptions("url.fileURLToPath", options, ["windows"]);
  const url = new URL(input);
  if (url.protocol !== "file:") throw coded(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  if (url.host)
    throw coded(TypeError, "ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty on linux');
  if (/%2f/i.test(url.pathname)) {
    throw coded(TypeError, "ERR_INVALID_FILE_URL_PATH", "File URL path must not include encoded / characters");
  }
  return decodeURIComponent(url.pathname);
}

function pathToFileURL(file, options) {
  refuseOptions("url.pathToFileURL", options, ["windows"]);
  const absolute = require("path").resolve(expect("string", "path", file)) + (/.\/$/.test(file) ? "/" : "");
  return new URL(`file://${absolute.replace(/[%\\?#\s[\]^|]/g, encodeURIComponent).replace(/~/g, percent)}`);
}

module.exports = { URL, URLSearchParams, fileURLToPath, pathToFileURL };
lack(URL, "URL", "createObjectURL revokeObjectURL");
lack(module.exports, "url", "Url domainToASCII domainToUnicode format parse resolve resolveObject urlToHttpOptions");
