// Talks to the gateway. Paths are relative, so any path prefix works.

/** @import {Event, Snapshot} from "./types.js" */

// The token lasts as long as the tab, and never goes into a URL or a cookie.
const tokenKey = `termgate token ${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(tokenKey, value),
  clear: () => sessionStorage.removeItem(tokenKey),
};

const answerWithinMS = 5000;
const downloadWithinMS = 60_000;
const longestSilenceMS = 8000; // the stream says something every 3 s

const noAnswer = "The gateway does not answer. Check that termgate serve is running.";

/** A Failure has a message fit to show, and a status, which is 0 for no answer. */
export class Failure extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object | string} [body] an object, or text that is JSON already
 * @param {AbortSignal} [signal]
 */
async function send(method, path, body, signal) {
  const response = await fetch(path, {
    method,
    signal,
    headers: { Authorization: `Bearer ${token.get()}`, "Content-Type": "application/json" },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Failure(0, noAnswer);
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Failure(response.status, problem.error ?? `The gateway answered with status ${response.status}.`);
}

/**
 * @template T the shape of the answer
 * @param {string} method
 * @param {string} path
 * @param {object | string} [body]
 * @returns {Promise<T>}
 */
export async function request(method, path, body) {
  const response = await send(method, path, body);
  return JSON.parse((await response.text()) || "null");
}

/** @param {string} path */
export const fetchFile = async (path) => (await send("GET", path)).blob();

/**
 * Calls an MCP tool and returns its structured result, whatever its status.
 * @template T
 * @param {string} name
 * @param {object} args
 * @returns {Promise<T>}
 */
export async function callTool(name, args) {
  /** @type {{structuredContent?: T, content: {text: string}[]}} */
  const result = await request("POST", "mcp/call_tool", { name, arguments: args });
  if (result.structuredContent) return result.structuredContent;
  throw new Failure(200, result.content.map((part) => part.text).join("\n"));
}

/**
 * Gives up on a gateway that hangs as on one that is gone.
 * @template T
 * @param {number} ms
 * @param {Promise<T>} work
 * @returns {Promise<T>}
 */
function within(ms, work) {
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(new Failure(0, noAnswer));
    const timer = setTimeout(giveUp, ms);
    work.then(resolve, (error) => (error instanceof Failure ? reject(error) : giveUp())).finally(() => clearTimeout(timer));
  });
}

/**
 * @param {AbortSignal} signal
 * @param {string} since the tag of the last one, or "" for all of it
 * @returns {Promise<Snapshot>}
 */
export async function fetchSnapshot(signal, since) {
  const response = await within(answerWithinMS, send("GET", `snapshot?since=${since}`, undefined, signal));
  return within(downloadWithinMS, response.json());
}

/**
 * Subscribes to events, which EventSource cannot do with a token. They wait
 * until the function that is returned reads them; it ends only by failing.
 * @param {AbortSignal} signal
 * @returns {Promise<(onEvent: (event: Event) => void) => Promise<never>>}
 */
export async function subscribe(signal) {
  const response = await within(answerWithinMS, send("GET", "stream", undefined, signal));
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  return async (onEvent) => {
    let unfinished = "";
    for (;;) {
      const { done, value } = await within(longestSilenceMS, reader.read());
      if (done) throw new Failure(0, "The gateway has ended its stream of events.");
      const lines = (unfinished + value).split("\n");
      unfinished = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("data: ")) onEvent(JSON.parse(line.slice("data: ".length)));
      }
    }
  };
}
