// Where the lines of an inspected value break. The thresholds are those that give Node's output.

const { refuse } = require("internal/errors");

const WIDE =
  /[\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\p{Emoji_Presentation}]/gu;

// eslint-disable-next-line no-control-regex
const stripEscapes = (text) => text.replace(/\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)/g, "");

function widthOf(text) {
  if (/^[ -~]*$/.test(text)) return text.length;
  return [
    ...stripEscapes(text)
      .replace(/[\p{Mn}\p{Cf}\p{Cc}]/gu, "")
      .replace(WIDE, "  "),
  ].length;
}

// Sets many short items in aligned columns. `hasTail` keeps the last item out of them.
function inColumns(items, { indent, options, alignRight, hasTail }) {
  const cells = hasTail ? items.slice(0, -1) : items;
  const widths = cells.map(widthOf);
  const total = widths.reduce((sum, width) => sum + width + 2, 0);
  const widest = widths.reduce((most, width) => Math.max(most, width), 0) + 2;
  const isEven = total / widest > 5 || widest <= 8;
  if (widest * 3 + indent >= options.breakLength || !isEven) return items;
  const typical = Math.max(widest - 3 - Math.sqrt(widest - total / items.length), 1);
  const square = Math.round(Math.sqrt(2.5 * typical * cells.length) / typical);
  const count = Math.min(square, Math.floor((options.breakLength - indent) / widest), options.compact * 4, 15);
  if (count <= 1) return items;
  const columns = [];
  widths.forEach((width, index) => (columns[index % count] = Math.max(columns[index % count] ?? 0, width)));
  const rows = [];
  for (let start = 0; start < cells.length; start += count) {
    const row = cells.slice(start, start + count).map((cell, column, { length }) => {
      const padding = " ".repeat(columns[column] - widths[start + column]);
      const isLast = column === length - 1;
      if (alignRight) return padding + cell + (isLast ? "" : ", ");
      return isLast ? cell : `${cell}, ${padding}`;
    });
    rows.push(row.join(""));
  }
  return hasTail ? [...rows, items.at(-1)] : rows;
}

// `shape.levels` is how far below this value the last object was found.
function arrange(items, shape) {
  const { base, open, close, indent, options, levels, isList } = shape;
  const head = base ? `${base} ${open}` : open;
  const compact = options.compact === true ? Infinity : +options.compact;
  const rows =
    isList && items.length > 6 && options.compact >= 1 && compact < Infinity ? inColumns(items, shape) : items;
  if (rows === items && levels < compact) {
    const used = items.reduce((sum, item) => sum + (options.colors ? stripEscapes(item) : item).length + 2, 0);
    const fits = used + indent + open.length + base.length + 10 <= options.breakLength;
    const line = fits && `${head} ${items.join(", ")} ${close}`;
    if (line && !line.includes("\n")) return line;
  }
  if (options.compact === true) refuse("the option compact: true of util.inspect, over several lines");
  const margin = `\n${" ".repeat(indent)}`;
  return `${head}${margin}  ${rows.join(`,${margin}  `)}${margin}${close}`;
}

module.exports = { arrange, stripEscapes, widthOf };
