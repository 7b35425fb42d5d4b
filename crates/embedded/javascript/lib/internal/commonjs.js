// CommonJS modules, and telling them from ES modules.

const path = require("path");
const builtins = require("internal/builtins");
const { expect, lack, refuse } = require("internal/errors");
const { enclosingManifest, readJson, readSource, resolve } = require("internal/resolve");

const cache = Object.create(null);
// Packages add to this as they load. That is refused only when a file would go to their handler.
const ownHandler = () => refuse("require.extensions");
const extensions = { __proto__: null, ".js": ownHandler, ".json": ownHandler, ".node": ownHandler };

// `{ json }`, `{ source, body }` for CommonJS, or `{ source }` for an ES module.
function compile(file) {
  const extension = path.extname(file);
  if ((extensions[extension] ?? extensions[".js"]) !== ownHandler) ownHandler();
  if (extension === ".json") return { json: true };
  if (extension === ".node") refuse(`native addons (${file})`);
  if (/^\.([cm]?ts|[jt]sx)$/.test(extension)) refuse(`TypeScript and JSX (${file})`);
  const source = readSource(file);
  const type = { ".mjs": "module", ".cjs": "commonjs" }[extension] ?? enclosingManifest(path.dirname(file))?.type;
  if (type === "module") return { source };
  try {
    return { source, body: host.wrap(file, source, "exports, require, module, __filename, __dirname") };
  } catch (error) {
    if (type === "commonjs") throw error;
    require("internal/esm").expectModule(source, error);
    return { source };
  }
}

function load(file, parent, compiled) {
  if (file.startsWith("node:")) return builtins.load(file);
  if (cache[file]) return cache[file].exports;
  const { json, body } = compiled ?? compile(file);
  const module = (cache[file] = new Module(file, parent));
  parent?.children.push(module);
  if (parent === null) Object.assign((Module.main = module), { id: "." });
  try {
    if (json) module.exports = readJson(file);
    else if (body) body.call(module.exports, module.exports, module.require, module, file, module.path);
    else module.exports = require("internal/esm").requireModule(file);
  } catch (error) {
    delete cache[file];
    throw error;
  }
  module.loaded = true;
  return module.exports;
}

class Module {
  constructor(filename, parent) {
    Object.assign(this, { id: filename, path: path.dirname(filename), exports: {}, filename, loaded: false });
    lack(Object.assign(this, { children: [] }), "module", "paths.");
    Object.defineProperty(this, "paths", { enumerable: false });
    const find = (id) => resolve(expect("string", "id", id), filename, "require");
    const require = (id) => load(find(id), this);
    Object.assign(require, { cache, extensions });
    require.resolve = (id, options) => {
      if (options?.paths) refuse("the option paths of require.resolve");
      return builtins.isBuiltin(id) ? id : find(id);
    };
    lack(require.resolve, "require.resolve", "paths");
    Object.defineProperty(require, "main", { get: () => Module.main });
    host.hide(this, "require", require);
    host.hide(this, "parent", parent);
  }

  static Module = Module;
  static _extensions = extensions;
  static builtinModules = builtins.names;
  // The status says that the cache is disabled.
  static enableCompileCache = () => ({ status: 3 });
  static isBuiltin = builtins.isBuiltin;
  static createRequire = (from) => {
    const file = String(from).startsWith("file:") ? require("url").fileURLToPath(from) : from;
    return new Module(file.endsWith("/") ? `${file}index.js` : file).require;
  };
}
lack(Module, "module", "SourceMap _cache. _nodeModulePaths constants. findPackageJSON findSourceMap flushCompileCache");
lack(Module, "module", "globalPaths. register registerHooks runMain stripTypeScriptTypes syncBuiltinESMExports wrap");
// Packages replace these to change how modules are loaded.
for (const name of ["_findPath", "_load", "_resolveFilename", "_compile", "load"]) {
  const use = () => refuse(`Module's ${name}`);
  for (const it of [Module, Module.prototype]) Object.defineProperty(it, name, { get: () => use, set: use });
}

function runEntry() {
  host.entry = path.resolve(host.entry);
  const file = resolve(host.entry, host.entry, "require");
  const compiled = compile(file);
  if (compiled.body || compiled.json) load(file, null, compiled);
  else require("internal/esm").runMain(file, compiled.source);
}

module.exports = { Module, compile, load, runEntry };
