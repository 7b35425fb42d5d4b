// `util.parseArgs`.

const { coded, refuseOptions } = require("internal/errors");

const refusal = (code, message) => coded(TypeError, `ERR_PARSE_ARGS_${code}`, message);

module.exports = (config = {}) => {
  refuseOptions("util.parseArgs", config, ["tokens", "allowNegative"]);
  // Under `node -e`, no script's name comes before the arguments.
  const start = host.entry !== undefined || ["-", "[source]"].includes(host.args[0]) ? 2 : 1;
  const { args = process.argv.slice(start), options = {}, strict = true, allowPositionals = !strict } = config;
  const [values, positionals, rest] = [Object.create(null), [], [...args]];
  const takesValue = (name) => options[name]?.type === "string";

  function store(name, spelled, inline) {
    if (strict && !Object.hasOwn(options, name)) throw refusal("UNKNOWN_OPTION", `Unknown option '${spelled}'`);
    const value = inline ?? (takesValue(name) ? rest.shift() : undefined);
    const isMissing = value === undefined || (inline === undefined && /^-./.test(value));
    if (strict && takesValue(name) === isMissing) {
      throw refusal(
        "INVALID_OPTION_VALUE",
        `Option '${spelled}' ${isMissing ? "argument missing" : "does not take an argument"}`,
      );
    }
    values[name] = options[name]?.multiple ? [...(values[name] ?? []), value ?? true] : (value ?? true);
  }

  while (rest.length) {
    const word = rest.shift();
    if (word === "--") positionals.push(...rest.splice(0));
    else if (word.startsWith("--")) {
      const [, name, inline] = /^--(.[^=]*)(?:=(.*))?$/s.exec(word);
      store(name, `--${name}`, inline);
    } else if (/^-./.test(word)) {
      const name = Object.keys(options).find((it) => options[it].short === word[1]) ?? word[1];
      if (word.length > 2 && !takesValue(name)) rest.unshift(`-${word.slice(2)}`);
      store(name, word.slice(0, 2), (takesValue(name) && word.slice(2)) || undefined);
    } else positionals.push(word);
  }
  if (positionals.length && !allowPositionals)
    throw refusal("UNEXPECTED_POSITIONAL", `Unexpected argument '${positionals[0]}'`);
  for (const [name, option] of Object.entries(options))
    if (option.default !== undefined) values[name] ??= option.default;
  return { values, positionals };
};
