// ES modules. The engine links and runs them, and asks here for names and text.

const path = require("path");
const builtins = require("internal/builtins");
const commonjs = require("internal/commonjs");
const { coded, refuse } = require("internal/errors");
const loop = require("internal/loop");
const { readSource, resolve } = require("internal/resolve");

// A module's name is its path, followed by this and the query that it was imported with, if any.
const QUERY = "//?";
const fileOf = (name) => name.split(QUERY)[0];

// Built-in, JSON and CommonJS modules are imported through a generated module, which calls one of these.
const loaders = new Map();
// The modules whose imports are being loaded, each with those that were finished meanwhile.
const loading = new Map();
const inCycle = new Set();
// The engine frees a module that fails to load, so those that point back at it must never be reached again.
const broken = new Map();
let requires = 0;

// Called when `source` does not compile as a script. Throws `error` unless it is worth trying as a module.
exports.expectModule = (source, error) => {
  if (!(error instanceof SyntaxError && /\b(import|export|await)\b/.test(source))) throw error;
};

// The engine does not say which file gave code to `eval` or `Function`, so all that could have must agree.
function resolveEvaluated(target) {
  const textOf = (file) => (file.endsWith("/[source]") ? host.source : readSource(file));
  const files = [...new Set([...host.wrapperLengths.keys()].map(fileOf))].filter((it) => it.startsWith("/"));
  const makers = files.filter((it) => /\b(eval|\w*Function)\b|\.constructor\b/.test(textOf(it)));
  const outcomes = makers.map((it) => {
    try {
      return resolve(target, it, "import");
    } catch {
      return null;
    }
  });
  if (new Set(outcomes).size !== 1) refuse(`import("${target}") in evaluated code, whose file cannot be told`);
  return resolve(target, makers[0], "import");
}

exports.resolve = (specifier, parent, type) => {
  if (type !== undefined && type !== "json") refuse(`imports of type "${type}"`);
  if (/^(https?|data):/.test(specifier)) refuse(`imports from ${specifier.split(":")[0]}: URLs`);
  let [, target, query] = /^(.[^?#]*)(.*)$/s.exec(specifier) ?? ["", "", ""];
  if (parent.startsWith("node:")) [target, query] = [specifier, ""];
  else if (target.startsWith("file:")) target = require("url").fileURLToPath(target);
  else if (/^[./]/.test(target)) target = decodeURIComponent(target);
  const isAnchored = parent.startsWith("/") || /^(\/|node:)/.test(target);
  const file = isAnchored ? resolve(target, fileOf(parent), "import") : resolveEvaluated(target);
  const name = file + (query && QUERY + query);
  if (broken.has(name)) throw broken.get(name);
  if (loading.has(name)) inCycle.add(name);
  return name;
};

function facade(name, names, load) {
  loaders.set(name, load);
  const named = [...new Set(names)].filter((it) => it !== "default").map((it) => JSON.stringify(it));
  const lines = named.map((it, index) => `const _${index} = all?.[${it}]; export { _${index} as ${it} };`);
  return `const all = import.meta.load(); export default all; ${lines.join(" ")}`;
}

exports.read = (name) => {
  const file = fileOf(name);
  if (file.startsWith("node:")) {
    const all = builtins.load(file);
    return facade(name, Object.keys(all), () => all);
  }
  const compiled = commonjs.compile(file);
  if (!compiled.json && !compiled.body) return compiled.source;
  const names = compiled.json ? [] : require("internal/exported")(file, compiled.source);
  return facade(name, names, () => commonjs.load(file, undefined, compiled));
};

exports.begin = (name) => {
  if (!loaders.has(name)) host.wrapperLengths.set(name, 0);
  loading.set(name, []);
};

exports.finish = (name, meta) => {
  loading.delete(name);
  for (const finished of loading.values()) finished.push(name);
  if (loaders.has(name)) return void (meta.load = loaders.get(name));
  const filename = fileOf(name);
  const toUrl = (file) => (file.startsWith("node:") ? file : require("url").pathToFileURL(file).href);
  host.lazy(meta, "url", () => toUrl(filename) + name.slice(filename.length + QUERY.length));
  Object.assign(meta, { filename, dirname: path.dirname(filename), main: name === exports.mainName });
  meta.resolve = (it) => (/^[./]/.test(it) ? new URL(it, meta.url).href : toUrl(resolve(it, filename, "import")));
};

exports.fail = (name, error) => {
  if (inCycle.has(name)) for (const finished of loading.get(name)) broken.set(finished, error);
  loading.delete(name);
};

exports.runMain = (name, source) => {
  exports.mainName = name;
  const [evaluation] = host.evaluate(name, source);
  loop.mainIsPending = true;
  evaluation
    .finally(() => (loop.mainIsPending = false))
    .catch((error) =>
      loop.ticks.unshift(() => {
        throw error;
      }),
    );
  // Node runs a module inside a promise job, so its promises come before its ticks.
  host.runJobs();
};

exports.requireModule = (file) => {
  if (file === exports.mainName) throw coded(Error, "ERR_REQUIRE_CYCLE_MODULE", `Cannot require() ${file} in a cycle`);
  const evaluate = (source) => host.evaluate(`node:require${requires++}`, source);
  const from = `from ${JSON.stringify(file)};`;
  const [evaluation, namespace] = evaluate(`export * as all ${from}`);
  evaluation.catch(() => {});
  if (!host.peek(evaluation))
    throw coded(Error, "ERR_REQUIRE_ASYNC_MODULE", `${file} uses top-level await, so load it with import()`);
  const { all } = namespace;
  if ("module.exports" in all) return all["module.exports"];
  if (!("default" in all) || "__esModule" in all) return all;
  // Code that was compiled from `import` looks for this mark before it takes the default export.
  return evaluate(`export * ${from} export { default } ${from} export const __esModule = true;`)[1];
};
