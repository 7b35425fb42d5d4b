// Turns the engine's frames into a stack as Node writes it, without the library's own frames.

const { lack, refuse } = require("internal/errors");

// A script's first line starts with the function that wraps it.
const ownColumn = (file, line, column) => Math.max(column - (line === 1 ? (host.wrapperLengths.get(file) ?? 0) : 0), 1);

function describe(name, file, line, column) {
  const place = `${file}:${line}:${column}`;
  return name && name !== "<anonymous>" ? `${name} (${place})` : place;
}

function callSite(site) {
  const [name, file, line] = [site.getFunctionName(), site.getFileName(), site.getLineNumber()];
  const [column, isEval] = [ownColumn(file, line, site.getColumnNumber()), file === "<input>"];
  const known = {
    getColumnNumber: () => column,
    getEvalOrigin: () => (isEval ? refuse("CallSite.getEvalOrigin") : undefined),
    getFileName: () => (isEval ? undefined : file),
    getScriptNameOrSourceURL: () => (isEval ? undefined : file),
    isEval: () => isEval,
    toString: () => describe(name, file, line, column),
  };
  const unknown = `getEnclosingColumnNumber getEnclosingLineNumber getMethodName getPosition getPromiseIndex getScriptHash
    getThis getTypeName isAsync isPromiseAll isToplevel`;
  return Object.assign(site, lack(known, "CallSite", unknown));
}

// Node calls the program's `Error.prepareStackTrace` when a stack is first read. The engine would for every error.
class Deferred {
  constructor(make) {
    host.lazy(this, "stack", make);
  }
}

exports.defer = (error, sites) => {
  const prepare = Error.prepareStackTrace;
  if (typeof prepare !== "function") return sites.map((site) => `    at ${callSite(site)}`).join("\n");
  return new Deferred(() => prepare(error, sites.map(callSite)));
};

exports.format = (error, frames) => {
  if (frames instanceof Deferred) return frames.stack;
  // Anything else is the program's own.
  if (typeof frames !== "string" || !/^( {4}at |$)/.test(frames)) return frames;
  const lines = [Error.prototype.toString.call(error)];
  for (const frame of frames.split("\n")) {
    const [, name, file, line, column] = /^ {4}at (?:(.*?) \()?(.*):(\d+):(\d+)\)?$/.exec(frame) ?? [];
    if (!file || file.startsWith("node:")) continue;
    lines.push(`    at ${describe(name, file, line, ownColumn(file, Number(line), column))}`);
  }
  if (lines.length === 1 && Error.stackTraceLimit > 0) lines.push("    at node:internal");
  return lines.slice(0, 11).join("\n");
};
