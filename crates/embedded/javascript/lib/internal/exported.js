// The names that a CommonJS module exports. An importer needs them before it runs, so they are read off its text.

const { readSource, resolve } = require("internal/resolve");

const ASSIGNED =
  /\bexports(?:\.([\w$]+)|\[["']([^"']+)["']\])\s*=(?!=)|defineProperty\((?:module\.)?exports,\s*["']([^"']+)/g;
const FORWARDED = /(?:\bmodule\.exports\s*=|__export(?:Star)?\(|\.\.\.)\s*require\(["']([^"']+)["']\)/g;
const TOKEN = /\/\/.*|\/\*[^]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|[\w$]+|\S/g;

// The keys of the object literal that `text` begins with.
function* keysOf(text) {
  let depth = 0;
  let atKey = true;
  for (const [token] of text.matchAll(TOKEN)) {
    if (/^\/[/*]/.test(token)) continue;
    if ("{[(".includes(token)) depth++;
    else if ("}])".includes(token) && --depth === 0) return;
    else if (depth === 1 && token === ",") atKey = true;
    else if (depth === 1 && atKey && token !== "async" && token !== "*") {
      atKey = false;
      if (/^[\w$"']/.test(token)) yield token.replace(/^["']|["']$/g, "");
    }
  }
}

function* namesIn(file, source, seen) {
  seen.add(file);
  for (const match of source.matchAll(ASSIGNED)) yield match[1] ?? match[2] ?? match[3];
  for (const match of source.matchAll(/\bmodule\.exports\s*=\s*(?=\{)/g)) {
    yield* keysOf(source.slice(match.index + match[0].length));
  }
  for (const [, specifier] of source.matchAll(FORWARDED)) {
    try {
      const other = resolve(specifier, file, "require");
      if (other.startsWith("/") && !seen.has(other)) yield* namesIn(other, readSource(other), seen);
    } catch {
      // If the module really requires it, the error comes when it runs.
    }
  }
}

module.exports = (file, source) => [...namesIn(file, source, new Set())];
