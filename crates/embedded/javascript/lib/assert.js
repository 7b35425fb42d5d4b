const equal = require("internal/equal");
const { expect, lack, wrongType } = require("internal/errors");

const show = (value) => require("internal/inspect").inspect(value, { depth: 20 });

class AssertionError extends Error {
  constructor({ message, actual, expected, operator, generated }) {
    super(message ?? generated ?? `${show(actual)} ${operator} ${show(expected)}`);
    Object.assign(this, { generatedMessage: message === undefined, code: "ERR_ASSERTION", actual, expected, operator });
  }
}
host.hide(AssertionError.prototype, "name", "AssertionError");

function fail(message, details) {
  throw message instanceof Error ? message : new AssertionError({ message, ...details });
}

function ok(actual, message) {
  if (!actual)
    fail(message, { actual, expected: true, operator: "==", generated: "The expression evaluated to a falsy value" });
}

const assert = (...args) => ok(...args);
const looselyEqual = (a, b) => a == b || Object.is(a, b);

// The test, the operator of its error, and the start of its message.
const COMPARISONS = {
  equal: [looselyEqual, "=="],
  notEqual: [(a, b) => !looselyEqual(a, b), "!="],
  strictEqual: [Object.is, "!==", "Expected values to be strictly equal"],
  notStrictEqual: [(a, b) => !Object.is(a, b), "===", "Expected values to be strictly unequal"],
  deepEqual: [(a, b) => equal(a, b, false), "should loosely deep-equal", "Expected values to be loosely deep-equal"],
  notDeepEqual: [(a, b) => !equal(a, b, false), "should not loosely deep-equal", "Expected values to differ"],
  deepStrictEqual: [(a, b) => equal(a, b, true), "should deep-equal", "Expected values to be strictly deep-equal"],
  notDeepStrictEqual: [(a, b) => !equal(a, b, true), "should not deep-equal", "Expected values to differ"],
  match: [
    (a, b) => typeof a === "string" && b.test(a),
    "should match",
    "The input did not match the regular expression",
  ],
  doesNotMatch: [(a, b) => typeof a === "string" && !b.test(a), "should not match", "The input matched"],
};
for (const [name, [holds, relation, heading]] of Object.entries(COMPARISONS)) {
  assert[name] = (actual, expected, message) => {
    if (holds(actual, expected)) return;
    const generated = heading && `${heading}:\n\n${show(actual)} ${relation} ${show(expected)}\n`;
    fail(message, { actual, expected, operator: heading ? name : relation, generated });
  };
}

function matches(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    if (expected.prototype && error instanceof expected) return true;
    return expected !== Error && !(expected.prototype instanceof Error) && expected(error) === true;
  }
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
  return keys.every((key) => {
    const [found, wanted] = [error?.[key], expected[key]];
    return wanted instanceof RegExp && typeof found === "string" ? wanted.test(found) : equal(found, wanted, true);
  });
}

// `thrown` is a list of the one error, or an empty one.
function judge(operator, thrown, ...rest) {
  const [expected, message] = typeof rest[0] === "string" ? [undefined, rest[0]] : rest;
  const [actual] = thrown;
  const noun = /hrow/.test(operator) ? "exception" : "rejection";
  const complain = (text) => fail(message instanceof Error ? message : text, { actual, expected, operator });
  const ending = message ? `: ${message}` : ".";
  if (operator.startsWith("doesNot")) {
    if (thrown.length && expected && !matches(actual, expected)) throw actual;
    if (thrown.length) complain(`Got unwanted ${noun}${ending}\nActual message: "${actual?.message}"`);
  } else if (!thrown.length)
    complain(`Missing expected ${noun}${expected?.name ? ` (${expected.name})` : ""}${ending}`);
  else if (expected && !matches(actual, expected))
    complain(message ?? `Expected ${show(expected)}, but got ${show(actual)}`);
}

for (const name of ["throws", "doesNotThrow"]) {
  assert[name] = (action, ...rest) => {
    expect("function", "fn", action);
    const thrown = [];
    try {
      action();
    } catch (error) {
      thrown.push(error);
    }
    judge(name, thrown, ...rest);
  };
}

for (const name of ["rejects", "doesNotReject"]) {
  assert[name] = async (action, ...rest) => {
    const promise = typeof action === "function" ? action() : action;
    if (typeof promise?.then !== "function") throw wrongType("promiseFn", "a promise or return one", promise);
    judge(
      name,
      await promise.then(
        () => [],
        (error) => [error],
      ),
      ...rest,
    );
  };
}

module.exports = Object.assign(assert, {
  AssertionError,
  ok,
  fail: (message) => fail(message, { operator: "fail", generated: "Failed" }),
  ifError(actual) {
    if (actual === null || actual === undefined) return;
    fail(`ifError got unwanted exception: ${actual.message ?? show(actual)}`, {
      actual,
      expected: null,
      operator: "ifError",
    });
  },
});
lack(assert, "assert", "Assert CallTracker partialDeepStrictEqual");

assert.strict = Object.assign((...args) => ok(...args), assert, {
  equal: assert.strictEqual,
  notEqual: assert.notStrictEqual,
  deepEqual: assert.deepStrictEqual,
  notDeepEqual: assert.notDeepStrictEqual,
});
assert.strict.strict = assert.strict;
