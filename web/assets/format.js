// Words for times, sizes and errors.

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number} seconds a limit that someone has set */
export function period(seconds) {
  if (seconds % 3600 === 0) return `${seconds / 3600} h`;
  return seconds % 60 === 0 ? `${seconds / 60} min` : `${seconds} s`;
}

/** @param {string[]} hosts */
export const nameHosts = (hosts) => (hosts.length > 3 ? `${hosts.length} hosts` : hosts.join(", "));

/** @param {string} script */
export const onOneLine = (script) => script.replaceAll("\n", " ⏎ ");

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {number} count */
export function bytes(count) {
  if (count < 1 << 10) return `${count} B`;
  if (count < 1 << 20) return `${(count / (1 << 10)).toFixed(1)} KiB`;
  return `${(count / (1 << 20)).toFixed(1)} MiB`;
}

/** @type {Intl.DateTimeFormatOptions} */
const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "short" };
const timeOfDay = new Intl.DateTimeFormat([], clock);
const dateAndTime = new Intl.DateTimeFormat([], { ...clock, year: "numeric", month: "short", day: "numeric" });

/**
 * The time to the second and its zone, with the date unless it is today's.
 * @param {string | number} time
 */
export function formatTime(time) {
  const date = new Date(time);
  const text = (date.toDateString() === new Date().toDateString() ? timeOfDay : dateAndTime).format(date);
  // Some locales put invisible characters here, which the page would mark.
  return text.replace(/\p{Z}/gu, " ").replace(/\p{Cf}/gu, "");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Joins the parts that are there.
 * @param {...(string | false | 0 | undefined)} parts
 */
export function joinWithDots(...parts) {
  return parts.filter(Boolean).join(" · ");
}
