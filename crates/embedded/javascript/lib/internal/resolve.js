// Node's rules for finding the file that a specifier names. `mode` is "require" or "import".

const path = require("path");
const { isBuiltin } = require("internal/builtins");
const { coded, refuse, systemError } = require("internal/errors");

function typeBits(file) {
  try {
    return host.stat(file)[1] & 0o170000;
  } catch (errno) {
    if (typeof errno === "number") return 0;
    throw errno;
  }
}
const isFile = (file) => typeBits(file) === 0o100000;
const isDirectory = (file) => typeBits(file) === 0o40000;

function readSource(file) {
  let fd;
  try {
    fd = host.open(file, 0, 0);
    return host.readText(fd).replace(/^\ufeff/, "");
  } catch (errno) {
    throw typeof errno === "number" ? systemError(errno, "open", file) : errno;
  } finally {
    if (fd !== undefined) host.close(fd);
  }
}

function readJson(file) {
  const text = readSource(file);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw error instanceof SyntaxError ? new SyntaxError(`${file}: ${error.message}`) : error;
  }
}

const manifests = new Map();
function manifestIn(directory) {
  const file = path.join(directory, "package.json");
  if (!manifests.has(file) && isFile(file)) manifests.set(file, { ...readJson(file), directory, file });
  return manifests.get(file);
}

function ancestors(directory) {
  return directory === "/" ? ["/"] : [directory, ...ancestors(path.dirname(directory))];
}

function enclosingManifest(directory) {
  for (const it of ancestors(directory)) {
    if (path.basename(it) === "node_modules") return undefined;
    if (manifestIn(it)) return manifestIn(it);
  }
}

const withExtension = (file) => [file, `${file}.js`, `${file}.json`, `${file}.node`].find(isFile);
const indexOf = (directory) => [`${directory}/index.js`, `${directory}/index.json`].find(isFile);

function mainOf(directory) {
  const main = manifestIn(directory)?.main;
  const file = typeof main === "string" && main && path.resolve(directory, main);
  return (file && (withExtension(file) ?? indexOf(file))) || indexOf(directory);
}

function locate(file, mode) {
  if (mode === "require") return (file.endsWith("/") ? undefined : withExtension(file)) ?? mainOf(file);
  if (isDirectory(file)) {
    throw coded(
      Error,
      "ERR_UNSUPPORTED_DIR_IMPORT",
      `Directory import '${file}' is not supported resolving ES modules`,
    );
  }
  return file;
}

// The first target whose conditions hold. `null` forbids the path, and `undefined` is no match.
function chooseTarget(target, mode) {
  if (typeof target !== "object" || target === null) return target;
  for (const [condition, value] of Object.entries(target)) {
    if (!Array.isArray(target) && ![mode, "node", "module-sync", "default"].includes(condition)) continue;
    const chosen = chooseTarget(value, mode);
    if (chosen !== undefined) return chosen;
  }
}

// Looks `key` up in an "exports" or "imports" map.
function lookUp(map, key, mode) {
  if (Object.hasOwn(map, key)) return chooseTarget(map[key], mode);
  const [best] = Object.keys(map)
    .map((pattern) => pattern.split("*"))
    .filter(([head, tail]) => tail !== undefined && key.startsWith(head) && key.slice(head.length + 1).endsWith(tail))
    .sort((a, b) => b[0].length - a[0].length || b[1].length - a[1].length);
  const matched = best && key.slice(best[0].length, key.length - best[1].length);
  return best && chooseTarget(map[best.join("*")], mode)?.replaceAll("*", () => matched);
}

function inside(manifest, target) {
  if (target.startsWith("./") && !target.split("/").includes("..")) return path.join(manifest.directory, target);
  throw coded(Error, "ERR_INVALID_PACKAGE_TARGET", `Invalid target "${target}" in ${manifest.file}`);
}

function exported(manifest, subpath, mode) {
  const isMap = Object.keys(manifest.exports)[0]?.startsWith(".");
  const target = lookUp(isMap ? manifest.exports : { ".": manifest.exports }, `.${subpath}`, mode);
  if (target) return inside(manifest, target);
  const message = `Package subpath '.${subpath}' is not defined by "exports" in ${manifest.file}`;
  throw coded(Error, "ERR_PACKAGE_PATH_NOT_EXPORTED", message);
}

function imported(specifier, directory, mode) {
  const manifest = enclosingManifest(directory);
  const target = lookUp(manifest?.imports ?? {}, specifier, mode);
  if (target) return /^[./]/.test(target) ? inside(manifest, target) : find(target, manifest.directory, mode);
  throw coded(TypeError, "ERR_PACKAGE_IMPORT_NOT_DEFINED", `Package import specifier "${specifier}" is not defined`);
}

function inPackage(specifier, directory, mode) {
  const [, name, subpath] = /^((?:@[^/]+\/)?[^/]*)(.*)$/s.exec(specifier);
  const own = enclosingManifest(directory);
  if (own?.name === name && own.exports) return exported(own, subpath, mode);
  for (const ancestor of ancestors(directory)) {
    const top = path.join(ancestor, "node_modules", name);
    const manifest = manifestIn(top);
    if (manifest?.exports) return exported(manifest, subpath, mode);
    if (mode === "import" && !isDirectory(top)) continue;
    const file = mode === "import" && !subpath ? mainOf(top) : locate(top + subpath, mode);
    if (file) return file;
  }
}

function find(specifier, directory, mode) {
  if (specifier.startsWith("node:") || isBuiltin(specifier)) return `node:${specifier.replace(/^node:/, "")}`;
  if (specifier.startsWith("#")) return imported(specifier, directory, mode);
  if (!/^(\/|\.\.?(\/|$))/.test(specifier)) return inPackage(specifier, directory, mode);
  const namesDirectory = /(^|\/)\.{0,2}$/.test(specifier);
  return locate(path.resolve(directory, specifier) + (namesDirectory ? "/" : ""), mode);
}

// A real path, or "node:NAME".
function resolve(specifier, parent, mode) {
  const file = find(specifier, path.dirname(parent), mode);
  if (file?.startsWith("node:")) return file;
  if (file && isFile(file)) return host.realpath(file);
  if (mode === "require") {
    const mayBeElsewhere = !/^[./]/.test(specifier) && host.env.NODE_PATH?.split(":").some(isDirectory);
    if (mayBeElsewhere) refuse(`looking for ${specifier} on NODE_PATH`);
    throw coded(Error, "MODULE_NOT_FOUND", `Cannot find module '${specifier}'\nRequire stack:\n- ${parent}`);
  }
  const what = file ? `module '${file}'` : `package '${specifier}'`;
  throw coded(Error, "ERR_MODULE_NOT_FOUND", `Cannot find ${what} imported from ${parent}`);
}

module.exports = { enclosingManifest, readJson, readSource, resolve };
