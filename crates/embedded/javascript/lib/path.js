const { expect, lack } = require("internal/errors");

const checked = (path) => expect("string", "path", path);
const trimSlashes = (path) => checked(path).replace(/(?<!\/)\/+$/, "");

function normalize(path) {
  const isAbsolute = checked(path).startsWith("/");
  const names = [];
  for (const name of path.split("/")) {
    if (name === ".." && names.length && names.at(-1) !== "..") names.pop();
    else if (name === ".." ? !isAbsolute : name && name !== ".") names.push(name);
  }
  if (isAbsolute && !names.length) return "/";
  return (isAbsolute ? "/" : "") + (names.join("/") || ".") + (path.endsWith("/") ? "/" : "");
}

function resolve(...paths) {
  const whole = paths.reduce((before, path) => (checked(path).startsWith("/") ? path : `${before}/${path}`), host.cwd);
  return trimSlashes(normalize(whole)) || "/";
}

function relative(from, to) {
  const [start, end] = [from, to].map((path) => resolve(path).split("/").filter(Boolean));
  let shared = 0;
  while (shared < start.length && start[shared] === end[shared]) shared++;
  return [...start.slice(shared).fill(".."), ...end.slice(shared)].join("/");
}

function dirname(path) {
  const slash = trimSlashes(path).lastIndexOf("/");
  if (slash > 0) return path.slice(0, slash);
  return path.startsWith("/") ? "/" : ".";
}

function basename(path, suffix) {
  const name = trimSlashes(path).split("/").at(-1);
  return suffix && name.endsWith(suffix) && (name !== suffix || path === suffix) ? name.slice(0, -suffix.length) : name;
}

function extname(path) {
  const name = basename(path);
  const dot = name.lastIndexOf(".");
  return dot > 0 && name !== ".." ? name.slice(dot) : "";
}

function parse(path) {
  const [base, ext] = [basename(path), extname(path)];
  const root = path.startsWith("/") ? "/" : "";
  const dir = trimSlashes(path).includes("/") ? dirname(path) : root;
  return { root, dir, base, ext, name: base.slice(0, base.length - ext.length) };
}

function format({ root = "", dir, base, name = "", ext = "" }) {
  const file = base || name + (ext && !ext.startsWith(".") ? "." : "") + ext;
  return !dir || dir === root ? root + file : `${dir}/${file}`;
}

Object.assign(
  exports,
  { basename, dirname, extname, format, normalize, parse, relative, resolve },
  {
    sep: "/",
    delimiter: ":",
    posix: exports,
    win32: { sep: "\\", delimiter: ";" },
    join: (...paths) => normalize(paths.filter(checked).join("/")),
    isAbsolute: (path) => checked(path).startsWith("/"),
    toNamespacedPath: (path) => path,
  },
);
lack(exports, "path", "matchesGlob");
lack(exports.win32, "path.win32", "basename dirname extname format isAbsolute join normalize parse relative resolve");
lack(exports.win32, "path.win32", "matchesGlob toNamespacedPath");
