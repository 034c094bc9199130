// Talks to the gateway. Paths are relative, so any path prefix works.

/** @import {Approval, Event} from "./types.js" */

// The token lasts as long as the tab, and never goes into a URL or a cookie.
const tokenKey = `termgate token ${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(tokenKey, value),
  clear: () => sessionStorage.removeItem(tokenKey),
};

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
 * @param {Record<string, string>} [headers]
 */
async function send(method, path, body, headers) {
  const response = await fetch(path, {
    method,
    headers: { Authorization: `Bearer ${token.get()}`, "Content-Type": "application/json", ...headers },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Failure(0, "The gateway does not answer. Check that termgate serve is running.");
  });
  if (response.ok || response.status === 304) return response;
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

/** @type {{tag: string, approvals: Approval[]}} */
let waiting = { tag: '""', approvals: [] };

/** Returns the plans that wait, and downloads them only if they have changed. */
export async function fetchApprovals() {
  const known = waiting;
  const response = await send("GET", "approvals", undefined, { "If-None-Match": known.tag });
  if (response.status === 304) return known.approvals;
  const { approvals } = await response.json();
  waiting = { tag: response.headers.get("ETag") ?? '""', approvals };
  return waiting.approvals;
}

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
 * Reads the event stream until it ends. EventSource cannot send a token.
 * @param {() => void} onOpen
 * @param {(event: Event) => void} onEvent
 */
export async function readEvents(onOpen, onEvent) {
  const response = await send("GET", "stream");
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  onOpen();
  let unfinished = "";
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
    const lines = (unfinished + part.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data: ")) onEvent(JSON.parse(line.slice("data: ".length)));
    }
  }
}
