// Finding text in a log. The server searches all of it, and the log then shows the part around each match.

import { call } from "./api.js";
import { el, report, setText } from "./dom.js";

const TYPING_PAUSE_MS = 250;
const MAX_HIGHLIGHTS = 500;

/** @param {string} name Of a `::highlight` rule. A browser that has none still scrolls to the match. */
const highlight = (name) => CSS.highlights?.set(name, new Highlight()).get(name) ?? new Set();
const [FOUND, CURRENT] = [highlight("found"), highlight("current")];

/**
 * @param {HTMLElement} root
 * @returns {(start: number, end: number) => Range} What gives the range of a part of its text.
 */
function rangesIn(root) {
  const [walker, nodes] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), []];
  for (let start = 0; walker.nextNode(); start += walker.currentNode.length)
    nodes.push({ node: walker.currentNode, start });
  return (start, end) => {
    const [range, first, last] = [
      new Range(),
      nodes.findLast((it) => it.start <= start),
      nodes.findLast((it) => it.start < end),
    ];
    range.setStart(first.node, start - first.start);
    range.setEnd(last.node, end - last.start);
    return range;
  };
}

export class Finder {
  #sought = "";
  /** @type {number[]} Of the matching lines so far. */
  #offsets = [];
  #searchedTo = 0;
  #hasMore = false;
  #index = -1;
  /** @type {Range[]} */
  #ranges = [];
  #count = el("span.note", { role: "status", hidden: true });
  #steps = el("span.steps", { hidden: true });

  /** @param {import("./log.js").Log} log */
  constructor(log) {
    this.log = log;
    const input = el("input", {
      type: "search",
      placeholder: "Find",
      ariaLabel: `Find in ${log.stream}`,
      maxLength: 250,
    });
    let typing;
    const find = (direction) => {
      clearTimeout(typing);
      log.inTurn(() => (input.value === this.#sought ? this.#step(direction) : this.#begin(input.value))).catch(report);
    };
    input.addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => find(0), TYPING_PAUSE_MS);
    });
    input.addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && find(shiftKey ? -1 : 1));
    const stepper = (label, ariaLabel, direction) =>
      el("button.quiet", { ariaLabel, onclick: () => find(direction) }, label);
    this.#steps.append(stepper("↑", "Previous match", -1), stepper("↓", "Next match", 1));
    this.element = el("div.find", { role: "search" }, this.#count, this.#steps, input);
    log.signal.addEventListener("abort", () => this.#unmark());
  }

  /** Takes in what a running job has written since the last search. */
  async catchUp() {
    if (!this.#sought || this.#hasMore) return;
    await this.#search();
    if (this.#index < 0) await this.#step(1);
  }

  /**
   * Marks the matches in the part of the log that is shown.
   * @param {HTMLElement} shown
   * @param {number} [near] About where in its text the current match is.
   * @returns {Range | undefined} The current match.
   */
  mark(shown, near) {
    this.#unmark();
    const total = `${this.#offsets.length}${this.#hasMore ? "+" : ""}`;
    setText(this.#count, this.#sought && (this.#offsets.length ? `${this.#index + 1} of ${total}` : "No match"));
    this.#steps.hidden = !this.#offsets.length;
    if (!this.#sought) return undefined;
    const pattern = new RegExp(this.#sought.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&"), "giu");
    const distance = (match) => Math.abs(match.index - (near ?? 0));
    const matches = [...shown.textContent.matchAll(pattern)].sort((a, b) => distance(a) - distance(b));
    const rangeOf = rangesIn(shown);
    this.#ranges = matches.slice(0, MAX_HIGHLIGHTS).map((match) => rangeOf(match.index, match.index + match[0].length));
    const current = near === undefined ? undefined : this.#ranges[0];
    for (const range of this.#ranges) (range === current ? CURRENT : FOUND).add(range);
    return current;
  }

  #unmark() {
    for (const range of this.#ranges.splice(0)) for (const ranges of [FOUND, CURRENT]) ranges.delete(range);
  }

  /** @param {string} sought */
  async #begin(sought) {
    [this.#sought, this.#offsets, this.#searchedTo, this.#hasMore, this.#index] = [sought, [], 0, false, -1];
    await (sought ? this.catchUp() : this.log.showEnd());
  }

  async #search() {
    const { jobId, stream, signal } = this.log;
    const found = await call(
      "console/find",
      { job_id: jobId, stream, text: this.#sought, offset: this.#searchedTo },
      signal,
    );
    // A line that was still being written is searched again.
    const last = this.#offsets.at(-1) ?? -1;
    this.#offsets = this.#offsets.concat(found.offsets.filter((offset) => offset > last));
    [this.#searchedTo, this.#hasMore] = [found.next_offset, found.truncated];
  }

  /** @param {number} direction */
  async #step(direction) {
    if (this.#hasMore && this.#index + direction >= this.#offsets.length) await this.#search();
    const { length } = this.#offsets;
    if (!length) return;
    this.#index = (this.#index + direction + length) % length;
    await this.log.showMatch(this.#offsets[this.#index]);
  }
}
