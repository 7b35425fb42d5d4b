// Output with its colours. Every other escape sequence is dropped, so none can hide text or make a link.
/* eslint-disable no-control-regex -- finding control characters is its job */

import { el, spelledOut } from "./dom.js";

const SEQUENCE = /\x1b(?:\[([0-?]*)[ -/]*([@-~]|$)|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~]|$)|\r/g;
const CONTROLS = /(?:(?![\n\t])[\p{Cc}\p{Bidi_Control}])+/gu;

/** @typedef {{color?: string, backgroundColor?: string, fontWeight?: string, opacity?: string, fontStyle?: string, textDecoration?: string}} Style */

/** @type {Record<number, Style>} */
const EFFECTS = {
  1: { fontWeight: "bold" },
  2: { opacity: "0.7" },
  3: { fontStyle: "italic" },
  4: { textDecoration: "underline" },
  7: { backgroundColor: "color-mix(in srgb, currentcolor 20%, transparent)" },
  22: { fontWeight: "", opacity: "" },
  23: { fontStyle: "" },
  24: { textDecoration: "" },
  27: { backgroundColor: "" },
  39: { color: "" },
  49: { backgroundColor: "" },
};

/** @param {string} color Chosen for a background that may not be this theme's. */
const readable = (color) => `light-dark(oklch(from ${color} min(l, 0.55) c h), oklch(from ${color} max(l, 0.68) c h))`;

/** @param {number} index Of the 256 colours. */
function palette(index) {
  if (index < 16) return `var(--ansi-${index % 8})`;
  if (index >= 232) return `rgb(${Array(3).fill(8 + (index - 232) * 10)})`;
  const steps = [36, 6, 1].map((weight) => Math.floor((index - 16) / weight) % 6);
  return `rgb(${steps.map((step) => (step ? 55 + step * 40 : 0))})`;
}

/**
 * @param {Style} before
 * @param {string} parameters
 */
function restyled(before, parameters) {
  let style = { ...before };
  const codes = parameters.replace("::", ":").split(/[;:]/).map(Number);
  while (codes.length) {
    const code = codes.shift();
    const [tens, digit] = [Math.floor(code / 10), code % 10];
    if (code === 0) style = {};
    else if (code in EFFECTS) Object.assign(style, EFFECTS[code]);
    else if ([3, 4, 9, 10].includes(tens)) {
      let color = palette(digit);
      if (digit === 8) color = codes.shift() === 5 ? palette(codes.shift()) : `rgb(${codes.splice(0, 3)})`;
      // A tint keeps any text readable on it, in both themes.
      if (tens === 4 || tens === 10) style.backgroundColor = `color-mix(in srgb, ${color} 25%, transparent)`;
      else style.color = color.startsWith("rgb") ? readable(color) : color;
    }
  }
  return style;
}

/**
 * @param {ParentNode} into
 * @param {string} text
 * @param {Style} style
 * @returns {Style} The style at its end.
 */
function paint(into, text, style) {
  /** @type {{text: string, style: Style}[]} */
  const runs = [];
  let [done, hasReturned] = [0, false];
  const write = (piece) => {
    if (!piece) return;
    // A progress bar writes each state over the last.
    if (hasReturned && piece[0] !== "\n") {
      while (runs.length && !runs.at(-1).text.includes("\n")) runs.pop();
      const last = runs.at(-1);
      if (last) last.text = last.text.slice(0, last.text.lastIndexOf("\n") + 1);
    }
    hasReturned = false;
    if (runs.at(-1)?.style === style) runs.at(-1).text += piece;
    else runs.push({ text: piece, style });
  };
  for (const match of text.matchAll(SEQUENCE)) {
    write(text.slice(done, match.index));
    done = match.index + match[0].length;
    if (match[0] === "\r") hasReturned = true;
    else if (match[2] === "m") style = restyled(style, match[1]);
  }
  write(text.slice(done));
  for (const run of runs) {
    const plain = run.text.replace(CONTROLS, spelledOut);
    const span = Object.values(run.style).some(Boolean) && el("span", {}, plain);
    if (span) Object.assign(span.style, run.style);
    into.append(span || plain);
  }
  return style;
}

/**
 * Empties `into`, and returns a function that adds output to it. Only an unfinished line is ever painted again.
 * @param {HTMLElement} into
 * @returns {(text: string) => void}
 */
export function painter(into) {
  const [finished, unfinished] = [el("span"), el("span")];
  into.replaceChildren(finished, unfinished);
  let [line, style] = ["", {}];
  return (text) => {
    const all = line + text;
    const cut = all.lastIndexOf("\n") + 1;
    style = paint(finished, all.slice(0, cut), style);
    line = all.slice(cut);
    unfinished.replaceChildren();
    paint(unfinished, line, style);
  };
}
