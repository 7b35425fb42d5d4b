// Turns the engine's frames into a stack as Node writes it, without the library's own frames.

module.exports = (error, frames) => {
  // Anything else came from the program's `Error.prepareStackTrace`.
  if (typeof frames !== "string" || !/^( {4}at |$)/.test(frames)) return frames;
  const lines = [Error.prototype.toString.call(error)];
  for (const frame of frames.split("\n")) {
    const [, name, file, line, column] = /^ {4}at (?:(.*?) \()?(.*):(\d+):(\d+)\)?$/.exec(frame) ?? [];
    if (!file || file.startsWith("node:")) continue;
    const shift = line === "1" ? (host.wrapperLengths.get(file) ?? 0) : 0;
    const place = `${file}:${line}:${Math.max(column - shift, 1)}`;
    lines.push(name && name !== "<anonymous>" ? `    at ${name} (${place})` : `    at ${place}`);
  }
  if (lines.length === 1) lines.push("    at node:internal");
  return lines.slice(0, 11).join("\n");
};
