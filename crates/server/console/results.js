// A notebook cell's values and plots. A picture is only ever an <img>, in which SVG runs no script; HTML is not shown.

import { painter } from "./ansi.js";
import { el } from "./dom.js";

const MAX_RESULTS = 50;
const MAX_TEXT_LENGTH = 32_000;

/** @param {Record<string, any>} bundle */
function picture(bundle) {
  const type = ["image/png", "image/jpeg", "image/gif"].find((known) => bundle[known]);
  if (type) return `data:${type};base64,${bundle[type]}`;
  const svg = bundle["image/svg+xml"];
  return svg && `data:image/svg+xml,${encodeURIComponent(String(svg).toWellFormed())}`;
}

/** @param {Record<string, any>} bundle One value in several forms, by MIME type. */
function result(bundle) {
  const text = String(bundle["text/plain"] ?? `[${Object.keys(bundle).join(", ")}]`);
  const src = picture(bundle);
  if (src) return el("img.plot", { src, alt: text.slice(0, 200) });
  const output = el("pre.output", { tabIndex: 0 });
  painter(output)(text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}…` : text);
  return output;
}

/** @param {Record<string, any>[]} bundles */
export function resultsPanel(bundles) {
  const note = bundles.length > MAX_RESULTS && el("span.note", {}, `the last ${MAX_RESULTS} of ${bundles.length}`);
  const header = el("header", {}, el("h3", {}, "Results"), note);
  return el("section.panel", {}, header, ...bundles.slice(-MAX_RESULTS).map(result));
}
