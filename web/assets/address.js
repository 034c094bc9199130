// The address: #/page/argument?query. It holds what a view shows, so that Back,
// a reload and a link all lead to the same place.

/**
 * @typedef {object} Visit
 * @property {string} page
 * @property {string} argument
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal aborted when the page is left
 * @property {boolean} returning it was reached by Back or Forward
 */

/**
 * @param {string} path
 * @param {Record<string, string>} [query] empty values are left out
 */
export function addressOf(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `#/${path}${given.size ? `?${given}` : ""}`;
}

/**
 * Notes what the view shows now, without a new visit or a step in the history.
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
export function noteAddress(path, query) {
  const { page } = parse(location.hash);
  // An answer can arrive after the operator has gone elsewhere.
  if (!page || page === path.split("/")[0]) history.replaceState(history.state, "", addressOf(path, query));
}

/** @param {string} address */
function parse(address) {
  const [, page = "", argument = "", query] = address.match(/^#\/([^/?]*)\/?([^?]*)(.*)/) ?? [];
  return { page, argument, query: new URLSearchParams(query) };
}

/**
 * Calls show now and for each new address, and scrolls to where that was left.
 * @param {(visit: Visit) => void} show
 */
export function route(show) {
  /** @type {Map<number, number>} by step of the history */
  const scrolledTo = new Map();
  let step = 0;
  let visit = new AbortController();
  const arrive = () => {
    visit.abort();
    visit = new AbortController();
    scrolledTo.set(step, scrollY);
    step = history.state ?? Math.random();
    history.replaceState(step, "");
    show({ ...parse(location.hash), signal: visit.signal, returning: scrolledTo.has(step) });
    scrollTo(0, scrolledTo.get(step) ?? 0);
  };
  history.scrollRestoration = "manual";
  addEventListener("hashchange", arrive);
  arrive();
}
