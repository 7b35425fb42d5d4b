// One stream of a job: a window onto its log, which follows the end until the reader moves it.

import { painter } from "./ansi.js";
import { call, send } from "./api.js";
import { action, el, report } from "./dom.js";
import { size } from "./format.js";

const PAGE_BYTES = 32_000;
/** A window's cut first line is dropped, up to this long. Pages overlap by as much. */
const OVERLAP_BYTES = 1_000;

export class Log {
  #start = 0;
  #end = 0;
  #total = 0;
  #follows = true;
  #isAtEnd = true;
  #top = 0;
  /** Reads happen one after another. */
  #queue = Promise.resolve();
  #text = el("pre.output", { tabIndex: 0, role: "group" });
  #paint = painter(this.#text);
  #position = el("span.note");
  #page = el("span.note");
  #pager = el("div.pager");
  #next = el("div.pager");

  /**
   * @param {string} jobId
   * @param {"stdout" | "stderr"} stream
   * @param {AbortSignal} signal
   */
  constructor(jobId, stream, signal) {
    Object.assign(this, { jobId, stream, signal });
    this.#text.ariaLabel = stream;
    this.#text.addEventListener("scroll", () => {
      const { scrollHeight, scrollTop, clientHeight } = this.#text;
      // The event for our own scrolling can come after the pane has shrunk. Only a move up leaves the end.
      this.#isAtEnd = scrollHeight - scrollTop - clientHeight < 40 || (this.#isAtEnd && scrollTop >= this.#top);
      this.#top = scrollTop;
    });
    new ResizeObserver(() => this.#keepAtEnd()).observe(this.#text);
    const move = (label, act) => el("button.quiet", { onclick: () => this.#inTurn(act).catch(report) }, label);
    this.#pager.append(
      move("Start", () => this.#leaveEnd(0)),
      move("Earlier", () => this.#leaveEnd(this.#start - PAGE_BYTES + OVERLAP_BYTES)),
      this.#page,
      move("Later", () => this.#leaveEnd(Math.min(this.#end - OVERLAP_BYTES, this.#total - PAGE_BYTES))),
      move("End", () => this.#showEnd()),
    );
    const find = el("input", { type: "search", placeholder: "Find", ariaLabel: `Find in ${stream}` });
    const onsubmit = (event) => {
      event.preventDefault();
      this.#inTurn(() => (find.value ? this.#find(find.value, 0) : this.#showEnd())).catch(report);
    };
    const download = action("button.quiet", "Download", () => this.#download());
    const header = el("header", {}, el("h3", {}, stream), this.#position, el("form", { onsubmit }, find), download);
    this.element = el(`section.panel.${stream}`, { hidden: true }, header, this.#text, this.#next, this.#pager);
  }

  /** @param {number} total How many bytes the stream has now. */
  grow(total) {
    return this.#inTurn(async () => {
      this.#total = Math.max(this.#total, total);
      this.element.hidden = this.#total === 0;
      if (!this.#follows || this.#end >= this.#total) return;
      if (this.#total - this.#start <= 2 * PAGE_BYTES) await this.#append();
      else if (this.#isAtEnd) await this.#showEnd();
      else this.#follows = false;
      this.#keepAtEnd();
    });
  }

  #keepAtEnd() {
    if (this.#follows && this.#isAtEnd) {
      this.#text.scrollTop = this.#text.scrollHeight;
      this.#top = this.#text.scrollTop;
    }
  }

  /** @param {() => Promise<void>} step */
  #inTurn(step) {
    const done = this.#queue.then(step).then(() => this.#describe());
    this.#queue = done.catch(() => {});
    return done;
  }

  #describe() {
    if (this.#start < 0) return;
    const isWhole = this.#start === 0 && (this.#follows || this.#end >= this.#total);
    const pageOf = (offset) => Math.max(1, Math.ceil((offset - OVERLAP_BYTES) / (PAGE_BYTES - OVERLAP_BYTES)));
    this.#page.textContent = `${pageOf(this.#end)} of ${pageOf(this.#total)}`;
    this.#position.textContent = size(this.#total);
    this.#pager.hidden = isWhole && this.#follows;
    this.#next.replaceChildren();
  }

  /** @param {{offset: number, max_output_bytes: number, pattern?: string, output?: string}} fields */
  #read(fields) {
    return call("console/output", { job_id: this.jobId, stream: this.stream, output: "exact", ...fields }, this.signal);
  }

  async #append() {
    // Decoding can make three bytes of one.
    const page = await this.#read({ offset: this.#end, max_output_bytes: 6 * PAGE_BYTES });
    this.#paint(page.content);
    this.#end = page.next_offset;
  }

  /**
   * @param {number} wanted The offset.
   * @param {number} [limit] On the text.
   */
  async #show(wanted, limit = PAGE_BYTES) {
    const offset = Math.max(0, wanted);
    const page = await this.#read({ offset, max_output_bytes: limit });
    const cut = offset ? page.content.slice(0, OVERLAP_BYTES / 4).indexOf("\n") + 1 : 0;
    this.#paint = painter(this.#text);
    this.#paint(page.content.slice(cut));
    [this.#start, this.#end] = [offset, page.next_offset];
  }

  /** @param {number} offset */
  async #leaveEnd(offset) {
    const goesBack = offset < this.#start && offset !== 0;
    this.#follows = false;
    await this.#show(offset);
    this.#text.scrollTop = goesBack ? this.#text.scrollHeight : 0;
  }

  async #showEnd() {
    await this.#show(this.#total - PAGE_BYTES, 4 * PAGE_BYTES);
    this.#follows = this.#isAtEnd = true;
    this.#keepAtEnd();
  }

  /**
   * @param {string} text
   * @param {number} offset
   */
  async #find(text, offset) {
    this.#position.textContent = "Searching…";
    const pattern = `(?i)${text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")}`;
    const page = await this.#read({ offset, pattern, output: "clean", max_output_bytes: PAGE_BYTES });
    // No part of the log is shown now.
    [this.#follows, this.#start, this.#end] = [false, -1, 0];
    painter(this.#text)(page.content);
    this.#text.scrollTop = 0;
    this.#position.textContent = page.content ? "Matching lines" : "No line matches";
    this.#page.textContent = "";
    this.#pager.hidden = false;
    const more = () => this.#inTurn(() => this.#find(text, page.next_offset));
    this.#next.replaceChildren(...(page.truncated ? [action("button.quiet", "More matches", more)] : []));
  }

  /** Where the quota has dropped the middle, this is what follows the gap, and its name says so. */
  async #download() {
    const from = (offset) => send(`jobs/${encodeURIComponent(this.jobId)}/${this.stream}?offset=${offset}`);
    let gapEnd;
    const response = await from(0).catch((error) => {
      gapEnd = error.response?.headers.get("runward-next-offset");
      return gapEnd ? from(gapEnd) : Promise.reject(error);
    });
    const href = URL.createObjectURL(await response.blob());
    el("a", { href, download: `${this.jobId}-${this.stream}${gapEnd ? `-from-${gapEnd}` : ""}.log` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
