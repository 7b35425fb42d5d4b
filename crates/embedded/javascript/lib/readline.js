// Lines from a stream. A terminal does its own line editing.

const EventEmitter = require("events");
const { coded, lack, refuseOptions } = require("internal/errors");
const { StringDecoder } = require("internal/text");

class Interface extends EventEmitter {
  closed = false;
  #decoder = new StringDecoder();
  #partial = "";
  #sawReturn = false;
  #answer = null;
  #prompt;
  #detach;

  constructor(input, output) {
    super();
    const options = input.input ? input : { input, output };
    refuseOptions("readline", options, options.output && !options.input.isTTY ? ["signal", "terminal"] : ["signal"]);
    Object.assign(this, { input: options.input, output: options.output });
    this.#prompt = options.prompt ?? "> ";
    const listeners = Object.entries({
      data: (chunk) => this.#receive(this.#decoder.write(chunk)),
      error: (error) => this.emit("error", error),
      end: () => {
        const last = this.#partial + this.#decoder.end();
        if (last) this.emit("line", last);
        this.close();
      },
    });
    for (const pair of listeners) this.input.on(...pair);
    this.#detach = () => listeners.forEach((pair) => this.input.off(...pair));
    this.input.resume();
  }

  #receive(text) {
    const lines = (this.#sawReturn ? text.replace(/^\n/, "") : text).split(/\r\n|\n|\r/);
    this.#sawReturn = text.endsWith("\r");
    lines[0] = this.#partial + lines[0];
    this.#partial = lines.pop();
    for (const line of lines) {
      const answer = this.#answer;
      this.#answer = null;
      if (answer) answer(line);
      else this.emit("line", line);
    }
  }

  question(query, ...rest) {
    if (this.closed) throw coded(Error, "ERR_USE_AFTER_CLOSE", "readline was closed");
    this.#answer = rest.at(-1);
    this.resume().output?.write(query);
  }

  setPrompt(prompt) {
    this.#prompt = prompt;
  }

  prompt() {
    this.output?.write(this.#prompt);
  }

  pause() {
    this.input.pause();
    return this;
  }

  resume() {
    this.input.resume();
    return this;
  }

  close() {
    if (this.closed) return;
    this.closed = true;
    this.#detach();
    this.pause().emit("close");
  }

  [Symbol.asyncIterator]() {
    const events = this.closed ? [] : EventEmitter.on(this, "line", { close: ["close"] });
    return (async function* () {
      for await (const [line] of events) yield line;
    })();
  }
}

class PromisesInterface extends Interface {
  question(query) {
    return new Promise((resolve) => super.question(query, resolve));
  }
}

const moduleOf = (Type) => ({ Interface: Type, createInterface: (...args) => new Type(...args) });
module.exports = {
  ...moduleOf(Interface),
  promises: lack(moduleOf(PromisesInterface), "readline/promises", "Readline"),
};
lack(Interface.prototype, "readline.Interface", "getCursorPos getPrompt write");
lack(module.exports, "readline", "clearLine clearScreenDown cursorTo emitKeypressEvents moveCursor");
