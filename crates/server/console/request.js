// All that an action was asked to do, of which the timeline has only the start.

import { bounded, el } from "./dom.js";

const APPROVERS = { owner: "approved by the owner's token", project: "allowed by you for the project" };

/** @param {string} word As a shell would need it, so that it cannot read as two words or as an operator. */
const quoted = (word) => (/^[\w./=:@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * @param {string} label
 * @param {string} text
 */
const labelled = (label, text) =>
  el("div.labelled", {}, el("span.note", {}, bounded(label)), el("pre", {}, bounded(text)));

/**
 * @param {{request: Record<string, any>}} record
 * @returns {HTMLElement[]} None for an action that runs nothing.
 */
export function requestParts({ request }) {
  const { command, script, code, source, entry, executable, op, args = [], files = {} } = request;
  const [text, program] = [command ?? script ?? code ?? source, executable ?? entry ?? (op && "git")];
  if (text === undefined && !program) return [];
  const words = [program, op].filter(Boolean).concat(args).map(quoted).join(" ");
  return [
    el("pre.command", {}, bounded(text ?? words)),
    // After a script, they would read as the arguments of its last command.
    ...(text !== undefined && args.length ? [labelled("Arguments", args.map(quoted).join(" "))] : []),
    ...Object.entries(files).map(([path, content]) => labelled(path, content)),
  ];
}

/** @param {{request: Record<string, any>, erased: string[], policy?: {approved_by?: string}}} record */
export function requestFacts({ request, erased, policy }) {
  const variables = erased.filter((part) => part.startsWith("env.")).map((part) => part.slice("env.".length));
  return [
    request.language,
    request.resource && `on ${request.resource}`,
    request.cwd && `in ${request.cwd}`,
    request.shell_id && `shell ${request.shell_id}`,
    variables.length > 0 && `with ${variables.join(", ")} set`,
    erased.includes("stdin") && "with input",
    erased.includes("request") && "not kept whole",
    policy?.approved_by && (APPROVERS[policy.approved_by] ?? "allowed by you"),
  ];
}
