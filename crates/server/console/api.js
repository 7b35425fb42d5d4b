// Calls to the server. The credential stays in this tab, and is only ever sent as a header.

const CREDENTIAL = "runward-credential";

/** Fires `signed-out`, with the reason as its `detail`. */
export const account = new EventTarget();

export class Refusal extends Error {
  /**
   * @param {Response} response
   * @param {{message?: string}} body
   */
  constructor(response, body) {
    super(body.message ?? `The server answered ${response.status}.`);
    this.response = response;
  }
}

export class NoAnswer extends Error {
  message = "No answer from the server. If it has stopped, run: runward console";
}

/** @param {string} reason */
function forget(reason) {
  sessionStorage.removeItem(CREDENTIAL);
  account.dispatchEvent(new CustomEvent("signed-out", { detail: reason }));
}

/** @param {Error} error Of `fetch`, which has only one kind for every failure of the network. */
export const unanswered = (error) => Promise.reject(error instanceof TypeError ? new NoAnswer() : error);

/**
 * @param {string} path What follows `/api/v1/`.
 * @param {{body?: object, method?: string, headers?: object, signal?: AbortSignal, token?: string}} [options]
 */
export async function send(path, { body, method = body ? "POST" : "GET", headers, signal, token } = {}) {
  const response = await fetch(`../api/v1/${path}`, {
    method,
    headers: { ...headers, authorization: `Bearer ${token ?? sessionStorage.getItem(CREDENTIAL)}` },
    body: body && JSON.stringify(body),
    credentials: "omit",
    cache: "no-store",
    signal,
  }).catch(unanswered);
  if (response.ok) return response;
  if (response.status === 401 && !token && sessionStorage.getItem(CREDENTIAL)) {
    forget("The server has restarted, or this sign-in has expired.");
  }
  throw new Refusal(response, await response.json().catch(() => ({})));
}

/**
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>} The shapes are in `/openapi.json`.
 */
export const call = async (path, body, signal) => (await send(path, { body, signal })).json().catch(unanswered);

/** Trades the link's secret for a credential, and says whether this tab has one. */
export async function signIn() {
  const token = location.hash.slice(1);
  history.replaceState(history.state, "", location.pathname + location.search);
  if (token) {
    const answer = await send("console/sign_in", { body: {}, token }).catch(() => null);
    if (answer) sessionStorage.setItem(CREDENTIAL, (await answer.json()).credential);
  }
  if (sessionStorage.getItem(CREDENTIAL)) return true;
  forget(token ? "This link has been used, or has expired." : "Each tab is signed in by a link of its own.");
  return false;
}

export async function signOut() {
  // A server that cannot be reached has lost the credential anyway.
  await call("console/sign_out", {}).catch(() => {});
  forget("You have signed out.");
}

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Resolves at once in a tab that is shown, and otherwise when it is shown again. */
export async function untilShown() {
  if (!document.hidden) return;
  await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}
