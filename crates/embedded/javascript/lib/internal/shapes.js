// What `util.inspect` shows of each kind of object: text before the braces (`base`), the braces, a function that gives
// the `items` between them, the `keys` that follow those, and the `label` that stands in when it is nested too deep.

const isIndex = (key) => typeof key === "string" && /^(0|[1-9]\d*)$/.test(key);
const tagOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

function className(value) {
  for (let object = value; object; object = Object.getPrototypeOf(object)) {
    const type = Object.getOwnPropertyDescriptor(object, "constructor")?.value;
    if (typeof type === "function" && type.name && Object.prototype.isPrototypeOf.call(type.prototype, value))
      return type.name;
  }
  return Object.getPrototypeOf(value) ? "Object" : null;
}

function ownKeys(value, showHidden) {
  // The names of millions of elements would take many times the memory of the list.
  if ((Array.isArray(value) || ArrayBuffer.isView(value)) && value.length > 1e5) return [];
  if (showHidden) return Reflect.ownKeys(value);
  const symbols = Object.getOwnPropertySymbols(value);
  return [...Object.keys(value), ...symbols.filter((key) => Object.prototype.propertyIsEnumerable.call(value, key))];
}

function elements(list, inspection) {
  const limit = inspection.options.maxArrayLength ?? Infinity;
  const items = [];
  let index = 0;
  let present;
  while (index < list.length && items.length < limit) {
    if (Object.hasOwn(list, index)) {
      items.push(inspection.slot(list, index++));
      continue;
    }
    present ??= Object.keys(list).filter(isIndex).map(Number);
    const next = present.find((it) => it > index) ?? list.length;
    items.push(inspection.paint(`<${inspection.count(next - index, "empty item")}>`, "undefined"));
    index = next;
  }
  if (index < list.length) items.push(`... ${inspection.count(list.length - index, "more item")}`);
  return items;
}

function members(all, inspection, show = (it) => inspection.child(it)) {
  const items = all.slice(0, inspection.options.maxArrayLength ?? Infinity).map(show);
  return items.length < all.length
    ? [...items, `... ${inspection.count(all.length - items.length, "more item")}`]
    : items;
}

function functionText(value, name) {
  if (/^class\b/.test(Function.prototype.toString.call(value))) {
    const parent = Object.getPrototypeOf(value).name;
    return `[class ${(Object.hasOwn(value, "name") && value.name) || "(anonymous)"}${parent ? ` extends ${parent}` : ""}]`;
  }
  return `[${name ?? "Function"}${value.name ? `: ${value.name}` : " (anonymous)"}]`;
}

function errorShape(error, name, keys, inspection) {
  let text = error.stack ? String(require("internal/stack").format(error, error.stack)) : Error.prototype.toString.call(error);
  if (name && /Error$/.test(error.name) && text.startsWith(error.name) && !error.name.includes(name)) {
    text = text.replace(/^\w+/, (shown) => (name.includes(shown) ? name : `${name} [${shown}]`));
  }
  const shown = keys.filter((key) => !["name", "message", "stack"].includes(key) || !text.includes(error[key]));
  const hidden = ["cause", "errors"].filter((key) => Object.hasOwn(error, key) && !keys.includes(key));
  if (!text.includes("\n    at ")) text = `[${text}]`;
  return { base: text.replaceAll("\n", `\n${" ".repeat(inspection.indent)}`), keys: [...shown, ...hidden] };
}

function promiseItem(promise, inspection) {
  try {
    const settled = host.peek(promise);
    return settled ? inspection.child(settled[0]) : inspection.paint("<pending>", "special");
  } catch (reason) {
    return `${inspection.paint("<rejected>", "special")} ${inspection.child(reason)}`;
  }
}

// An iterator cannot be looked into, so it is drained and made to repeat what it gave.
function iteratorShape(iterator, tag, inspection) {
  const rest = [...iterator];
  const replay = rest.values();
  host.hide(iterator, "next", () => replay.next());
  const arePairs = tag === "Map Iterator" && rest.length && rest.every((it) => Array.isArray(it) && it.length === 2);
  return { open: `[${arePairs ? "Map Entries" : tag}] {`, items: () => members(rest, inspection) };
}

function particular(value, name, keys, prefix, inspection) {
  const tag = tagOf(value);
  if (Array.isArray(value) || (ArrayBuffer.isView(value) && tag !== "DataView")) {
    const items = value.length ? () => elements(value, inspection) : undefined;
    return {
      open: `${name === "Array" ? "" : prefix(`(${value.length})`)}[`,
      close: "]",
      isList: true,
      items,
      keys: keys.filter((it) => !isIndex(it)),
    };
  }
  if (typeof value === "function") return { base: inspection.paint(functionText(value, name), "special") };
  if (value instanceof Error) return errorShape(value, name, keys, inspection);
  if (Object.hasOwn(value, "constructor") && value.constructor?.prototype === value) return {};
  if (value instanceof Map || value instanceof Set) {
    const pair = value instanceof Map ? (it) => it.map((half) => inspection.child(half)).join(" => ") : undefined;
    return {
      open: `${prefix(`(${value.size})`)}{`,
      items: value.size ? () => members([...value], inspection, pair) : undefined,
    };
  }
  if (value instanceof ArrayBuffer) {
    const hex = new Uint8Array(value).subarray(0, 100).toHex().replace(/..\B/g, "$& ");
    const more = value.byteLength > 100 ? ` ... ${inspection.count(value.byteLength - 100, "more byte")}` : "";
    return { items: () => [`[Uint8Contents]: <${hex}${more}>`, `byteLength: ${value.byteLength}`] };
  }
  if (value instanceof Promise) return { items: () => [promiseItem(value, inspection)] };
  if (value instanceof WeakMap || value instanceof WeakSet) return { items: () => ["<items unknown>"] };
  if (tag === "Arguments") return { open: "[Arguments] {" };
  if (tag === "Date") return { base: inspection.paint(value.toJSON() ?? "Invalid Date", "date") };
  if (tag === "RegExp") return { base: inspection.paint(String(value), "regexp") };
  if (tag === "Map Iterator" || tag === "Set Iterator") return iteratorShape(value, tag, inspection);
  if (tag === "Module" && !name) return { open: "[Module: null prototype] {" };
  if (/Generator$| Iterator$/.test(tag)) return { open: `Object [${tag}] {` };
  if ([Number, String, Boolean, Symbol, BigInt].some((type) => value instanceof type && type.name === tag)) {
    return { base: `[${tag}: ${inspection.value(value.valueOf())}]`, keys: keys.filter((it) => !isIndex(it)) };
  }
  return {};
}

module.exports = (value, inspection) => {
  const name = className(value);
  const tag = value[Symbol.toStringTag];
  const showsTag = typeof tag === "string" && tag && tag !== name;
  const prefix = (size = "") =>
    `${name === null ? "[Object: null prototype]" : name + size} ${showsTag ? `[${tag}] ` : ""}`;
  const keys = ownKeys(value, inspection.options.showHidden);
  return {
    keys,
    open: name === "Object" && !showsTag ? "{" : `${prefix()}{`,
    label: name === null ? prefix().trim() : `[${prefix().trim()}]`,
    ...particular(value, name, keys, prefix, inspection),
  };
};
