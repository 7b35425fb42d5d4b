// The operations of `fs` on directories and whole trees.

const path = require("path");
const { coded, expect, refuse } = require("internal/errors");
const { call, encoded, modeOf, nameOf, operations: files, optionsOf } = require("internal/files");
const { Dir, Dirent } = require("internal/stats");

const IF_ANY = { throwIfNoEntry: false };
const namesIn = (directory) => call("scandir", [directory]).map(([name]) => name);

function readdir(top, options) {
  const { withFileTypes, recursive } = optionsOf(options);
  const found = [];
  const pending = [""];
  for (const below of pending) {
    const directory = below ? path.join(nameOf(top), below) : nameOf(top);
    for (const [name, mode] of call("scandir", [directory])) {
      const entry = new Dirent(encoded(name, options), mode, directory);
      const relative = below ? `${below}/${name}` : name;
      found.push(withFileTypes ? entry : encoded(relative, options));
      if (recursive && entry.isDirectory()) pending.push(relative);
      // Node follows such a link in some forms of the call, and in some releases.
      else if (recursive && entry.isSymbolicLink() && files.stat(`${directory}/${name}`, IF_ANY)?.isDirectory())
        refuse("a recursive listing that meets a link to a directory");
    }
  }
  return found;
}

const opendir = (top, options) => new Dir(top, readdir(top, { ...optionsOf(options), withFileTypes: true }));

// With `recursive`, returns the first directory that it made.
function mkdir(directory, options) {
  const { recursive, mode = 0o777 } = typeof options === "object" ? (options ?? {}) : { mode: options };
  const name = nameOf(directory);
  const make = () => call("mkdir", [name], (it) => host.mkdir(it, modeOf(mode)));
  if (!recursive) return make();
  if (files.stat(name, IF_ANY)?.isDirectory()) return undefined;
  const parent = path.dirname(name);
  const first = parent === name || files.stat(parent, IF_ANY) ? undefined : mkdir(parent, options);
  if (!files.stat(name, IF_ANY)?.isDirectory()) make();
  return first ?? name;
}

function mkdtemp(prefix, options) {
  const name = nameOf(prefix) + host.random(3).toHex();
  call("mkdtemp", [name], (it) => host.mkdir(it, 0o700));
  return encoded(name, options);
}

function rm(target, { recursive = false, force = false } = {}) {
  const name = nameOf(target);
  const stats = files.lstat(name, force ? IF_ANY : undefined);
  if (!stats) return;
  if (!stats.isDirectory()) return files.unlink(name);
  if (!expect("boolean", "options.recursive", recursive))
    throw coded(Error, "ERR_FS_EISDIR", `Path is a directory: rm returned EISDIR (is a directory) ${name}`);
  // Tried first, so that nothing is emptied through a name that cannot be removed, such as `link/` or `dir/.`.
  try {
    return call("rmdir", [name]);
  } catch (error) {
    if (error.code !== "ENOTEMPTY") throw error;
  }
  for (const child of namesIn(name)) rm(`${name}/${child}`, { recursive, force });
  call("rmdir", [name]);
}

const rmdir = (directory, options) =>
  options?.recursive && files.lstat(directory).isDirectory() ? rm(directory, options) : call("rmdir", [directory]);

function isSame(...names) {
  const [one, other] = names.map((name) => files.stat(name, IF_ANY));
  return one && one.ino === other?.ino && one.dev === other.dev;
}

function cp(source, target, options = {}) {
  const { recursive, force = true, errorOnExist, filter, dereference, preserveTimestamps, verbatimSymlinks } = options;
  const [from, to] = [nameOf(source), nameOf(target)];
  const isWanted = filter ? filter(from, to) : true;
  if (isWanted?.then) refuse("asynchronous filters in fs.cp");
  if (!isWanted) return;
  const stats = dereference ? files.stat(from) : files.lstat(from);
  const existing = files.lstat(to, IF_ANY);
  const isItself = existing && !(existing.isSymbolicLink() && stats.isSymbolicLink()) && isSame(from, to);
  if (isItself || `${path.resolve(to)}/`.startsWith(path.join(path.resolve(from), "/"))) {
    throw coded(Error, "ERR_FS_CP_EINVAL", `Cannot copy ${from} into itself, ${to}`);
  }
  if (stats.isDirectory()) {
    if (!recursive)
      throw coded(Error, "ERR_FS_EISDIR", `Recursive option not enabled, cannot copy a directory: ${from}`);
    mkdir(to, { recursive });
    return namesIn(from).forEach((child) => cp(path.join(from, child), path.join(to, child), options));
  }
  if (existing && !force) {
    if (errorOnExist) throw coded(Error, "ERR_FS_CP_EEXIST", `Target already exists: ${to}`);
    return;
  }
  mkdir(path.dirname(to), { recursive: true });
  if (existing?.isSymbolicLink() || (existing?.isFile() && stats.isFile())) files.unlink(to);
  if (stats.isSymbolicLink()) {
    const link = files.readlink(from);
    return files.symlink(verbatimSymlinks ? link : path.resolve(path.dirname(from), link), to);
  }
  files.copyFile(from, to);
  if (preserveTimestamps) files.utimes(to, stats.atime, stats.mtime);
}

module.exports = { cp, mkdir, mkdtemp, opendir, readdir, rm, rmdir };
