// `console.table`.

const { inspect } = require("internal/inspect");
const { widthOf } = require("internal/layout");

const isObject = (value) => typeof value === "object" && value !== null;

function show(value) {
  const isLarge = isObject(value) && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: isLarge ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

// The heading, then the rows.
function cellsOf(data, only) {
  if (data instanceof Map) {
    return [["(iteration index)", "Key", "Values"], ...[...data].map((pair, index) => [index, ...pair].map(show))];
  }
  if (data instanceof Set)
    return [["(iteration index)", "Values"], ...[...data].map((it, index) => [index, it].map(show))];
  const entries = Object.entries(data);
  const names = only ?? Object.keys(Object.assign({}, ...Object.values(data).filter(isObject)));
  const hasValues = entries.some(([, row]) => !isObject(row));
  const rows = entries.map(([index, row]) => [
    index,
    ...names.map((name) => (isObject(row) && Object.hasOwn(row, name) ? show(row[name]) : "")),
    ...(hasValues ? [isObject(row) ? "" : show(row)] : []),
  ]);
  return [["(index)", ...names, ...(hasValues ? ["Values"] : [])], ...rows];
}

module.exports = (data, only) => {
  const cells = cellsOf(data, only);
  const widths = cells[0].map((_, column) => cells.reduce((most, row) => Math.max(most, widthOf(row[column])), 0));
  const rule = (left, middle, right) => left + widths.map((width) => "─".repeat(width + 2)).join(middle) + right;
  const pad = (cell, column) => cell + " ".repeat(widths[column] - widthOf(cell));
  const [heading, ...rows] = cells.map((row) => `│ ${row.map(pad).join(" │ ")} │`);
  return [rule("┌", "┬", "┐"), heading, rule("├", "┼", "┤"), ...rows, rule("└", "┴", "┘")].join("\n");
};
