// One stream of a job: a window onto its log, which follows the end while the reader is there.

import { painter } from "./ansi.js";
import { call } from "./api.js";
import { action, el, report } from "./dom.js";
import { downloadLog } from "./download.js";
import { Finder } from "./find.js";
import { size } from "./format.js";

const PAGE_BYTES = 32_000;
/** A window's cut first line is dropped, up to this long. Pages overlap by as much. */
const OVERLAP_BYTES = 1_000;

export class Log {
  #start = 0;
  #end = 0;
  #total = 0;
  /** The window is the log's last, so new output belongs to it. */
  #isLast = true;
  /** The reader has scrolled to its end. */
  #isAtEnd = true;
  #top = 0;
  /** @type {number | undefined} Where in the window's text the match is that the reader was taken to. */
  #matchAt;
  #queue = Promise.resolve();
  #text = el("pre.output", { tabIndex: 0, role: "group" });
  #paint = painter(this.#text);
  #size = el("span.note");
  #page = el("span.note");
  #pager = el("div.pager");
  #finder;

  /**
   * @param {string} jobId
   * @param {"stdout" | "stderr"} stream
   * @param {AbortSignal} signal
   */
  constructor(jobId, stream, signal) {
    Object.assign(this, { jobId, stream, signal });
    this.#text.ariaLabel = stream;
    this.#text.addEventListener("scroll", () => this.#noteScroll());
    new ResizeObserver(() => this.#keepAtEnd()).observe(this.#text);
    const move = (label, act) => el("button.quiet", { onclick: () => this.inTurn(act).catch(report) }, label);
    this.#pager.append(
      move("Start", () => this.#showPage(0)),
      move("Earlier", () => this.#showPage(this.#start - PAGE_BYTES + OVERLAP_BYTES)),
      this.#page,
      move("Later", () => this.#showPage(Math.min(this.#end - OVERLAP_BYTES, this.#total - PAGE_BYTES))),
      move("End", () => this.showEnd()),
    );
    this.#finder = new Finder(this);
    const download = action("button.quiet", "Download", () => downloadLog(jobId, stream));
    const header = el("header", {}, el("h3", {}, stream), this.#size, this.#finder.element, download);
    this.element = el(`section.panel.${stream}`, { hidden: true }, header, this.#text, this.#pager);
  }

  /** @param {number} total How many bytes the stream has now. */
  async grow(total) {
    if (total <= this.#total && (!this.#isLast || this.#end >= total)) return;
    await this.inTurn(async () => {
      this.#total = Math.max(this.#total, total);
      this.element.hidden = false;
      await this.#catchUp();
      await this.#finder.catchUp();
    });
  }

  /** @param {() => Promise<void>} step Steps that read the log happen one after another. */
  inTurn(step) {
    const done = this.#queue.then(step).then(() => this.#describe());
    this.#queue = done.catch(() => {});
    return done;
  }

  async showEnd() {
    await this.#show(this.#total - PAGE_BYTES, 4 * PAGE_BYTES);
    this.#isLast = this.#isAtEnd = true;
    this.#keepAtEnd();
  }

  /** @param {number} offset */
  async showMatch(offset) {
    const { content, cut } = await this.#show(offset - PAGE_BYTES / 2, 1.5 * PAGE_BYTES);
    const before = new TextDecoder().decode(new TextEncoder().encode(content).subarray(0, offset - this.#start));
    const painted = el("pre");
    painter(painted)(before.slice(cut));
    this.#matchAt = painted.textContent.length;
    const match = this.#finder.mark(this.#text, this.#matchAt)?.getBoundingClientRect();
    if (match) this.#text.scrollTop += match.top - this.#text.getBoundingClientRect().top - this.#text.clientHeight / 2;
  }

  #noteScroll() {
    const { scrollHeight, scrollTop, clientHeight } = this.#text;
    const wasAtEnd = this.#isAtEnd;
    // The event for our own scrolling can come after the pane has shrunk. Only a move up leaves the end.
    this.#isAtEnd = scrollHeight - scrollTop - clientHeight < 40 || (wasAtEnd && scrollTop >= this.#top);
    this.#top = scrollTop;
    if (this.#isAtEnd && !wasAtEnd) this.inTurn(() => this.#catchUp()).catch(report);
  }

  get #follows() {
    return this.#isLast && this.#isAtEnd && this.#matchAt === undefined;
  }

  #keepAtEnd() {
    if (!this.#follows) return;
    this.#text.scrollTop = this.#text.scrollHeight;
    this.#top = this.#text.scrollTop;
  }

  /** A window that has grown too long stays as it is until the reader is back at its end. */
  async #catchUp() {
    if (!this.#isLast || this.#end >= this.#total) return;
    if (this.#total - this.#start <= 2 * PAGE_BYTES) {
      // Decoding can make three bytes of one.
      const page = await this.#read(this.#end, 6 * PAGE_BYTES);
      this.#paint(page.content);
      this.#end = page.next_offset;
      this.#keepAtEnd();
    } else if (this.#follows) {
      await this.showEnd();
    }
  }

  #describe() {
    const pageOf = (offset) => Math.max(1, Math.ceil((offset - OVERLAP_BYTES) / (PAGE_BYTES - OVERLAP_BYTES)));
    this.#page.textContent = `${pageOf(this.#end)} of ${pageOf(this.#total)}`;
    this.#size.textContent = size(this.#total);
    this.#pager.hidden = this.#start === 0 && this.#isLast && this.#total <= 2 * PAGE_BYTES;
    this.#finder.mark(this.#text, this.#matchAt);
  }

  /** @type {(offset: number, limit: number) => Promise<{content: string, next_offset: number, truncated: boolean}>} */
  #read(offset, max_output_bytes) {
    return call(
      "console/output",
      { job_id: this.jobId, stream: this.stream, output: "exact", offset, max_output_bytes },
      this.signal,
    );
  }

  /**
   * @param {number} wanted The offset.
   * @param {number} [limit] On the text.
   */
  async #show(wanted, limit = PAGE_BYTES) {
    const offset = Math.max(0, wanted);
    const { content, next_offset, truncated } = await this.#read(offset, limit);
    const cut = offset ? content.slice(0, OVERLAP_BYTES / 4).indexOf("\n") + 1 : 0;
    this.#paint = painter(this.#text);
    this.#paint(content.slice(cut));
    [this.#start, this.#end, this.#isLast, this.#isAtEnd, this.#matchAt] = [
      offset,
      next_offset,
      !truncated,
      false,
      undefined,
    ];
    return { content, cut };
  }

  /** @param {number} offset */
  async #showPage(offset) {
    const goesBack = offset < this.#start && offset !== 0;
    await this.#show(offset);
    this.#text.scrollTop = goesBack ? this.#text.scrollHeight : 0;
  }
}
