// A list that holds still. Nothing changes above the item under the pointer, and
// an item that has only just moved takes no click.

import { h, isOnScreen } from "../dom.js";
import { notice, toast } from "./widgets.js";

/** How long something must have been in its place before it can be acted on. */
export const settleMS = 600;

/**
 * A Part keeps its elements as its item changes. One that is gone has left the
 * list, and is shown only to keep the others in their places.
 * @template T
 * @typedef {{element: HTMLElement, update: (item: T, gone: boolean) => void}} Part
 */

/**
 * @template {{id: string}} T
 * @template {Part<T>} P
 * @param {AbortSignal} signal
 * @param {string} selector of the list's element
 * @param {(item: T) => P} create
 */
export function steadyList(signal, selector, create) {
  const element = h(selector);
  /** @typedef {{item: T, part: P, top?: number, movedAt: number}} Row */
  /** @type {Row[]} as shown */
  let rows = [];
  /** @type {T[]} */
  let items = [];
  /** @type {string | undefined} */
  let pinned;
  /** @type {Row | undefined} */
  let pointed;

  /** @param {EventTarget | null} target */
  const rowAt = (target) => rows.find(({ part }) => target instanceof Node && part.element.contains(target));

  /** @param {Row[]} held */
  function arrange(held) {
    const known = new Map(rows.map((row) => [row.item.id, row]));
    const wanted = items.map((item) => Object.assign(known.get(item.id) ?? { part: create(item), movedAt: element.isConnected ? performance.now() : -settleMS }, { item }));
    const next = [...new Set([...held, ...wanted])];
    const stays = pinned ? known.get(pinned) : undefined;
    if (stays && !next.includes(stays)) next.splice(rows.slice(0, rows.indexOf(stays)).filter((row) => next.includes(row)).length, 0, stays);
    return { next, current: new Set(wanted) };
  }

  function draw() {
    const held = pointed ? rows.slice(0, rows.indexOf(pointed) + 1) : [];
    const heights = rows.map(({ part }, i) => (i < held.length - 1 ? part.element.style.height || `${part.element.getBoundingClientRect().height}px` : ""));
    rows.forEach(({ part }, i) => (part.element.style.height = heights[i]));

    const { next, current } = arrange(held);
    const focused = rowAt(document.activeElement) && document.activeElement;
    for (const row of new Set(rows).difference(new Set(next))) row.part.element.remove();
    rows = next;
    rows.forEach((row, i) => {
      if (element.children[i] !== row.part.element) element.insertBefore(row.part.element, element.children[i] ?? null);
      row.part.update(row.item, !current.has(row));
    });
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true }); // moving it lost that
    queueMicrotask(noteMoves); // once the view is in the page
  }

  function noteMoves() {
    for (const row of rows) {
      const top = row.part.element.getBoundingClientRect().top + scrollY;
      if (Math.abs(top - (row.top ?? top)) > 2) row.movedAt = performance.now();
      row.top = top;
    }
  }

  function letGo() {
    if (!pointed) return;
    pointed = undefined;
    draw();
  }

  for (const type of ["pointerover", "pointermove"]) {
    element.addEventListener(type, ({ target }) => (pointed = rowAt(target) ?? pointed));
  }
  // A finger leaves before its click arrives.
  element.addEventListener("pointerleave", ({ pointerType }) => (pointerType === "mouse" ? letGo() : (pointed = undefined)));
  addEventListener("keydown", letGo, { signal, capture: true });
  element.addEventListener("click", (event) => {
    const row = rowAt(event.target);
    const button = event.target instanceof Element && event.target.closest("button:not(.chip)");
    if (!row || !button) return;
    const moved = event.detail > 0 && performance.now() - row.movedAt < settleMS;
    const unseen = event.isTrusted && event.detail === 0 && !isOnScreen(button); // Enter, after scrolling away
    if (!moved && !unseen) return;
    event.preventDefault();
    event.stopPropagation();
    button.scrollIntoView({ block: "nearest" });
    toast(notice("warn", `That ${moved ? "had only just moved there" : "was off the screen"}, so nothing was done. Check it, and press again.`));
  }, { capture: true });

  return {
    element,
    /** The parts, as they are shown. */
    parts: () => rows.map(({ part }) => part),
    /**
     * @param {T[]} latest
     * @param {string} [pin] the id of an item that keeps its place even if it is gone
     */
    show(latest, pin) {
      [items, pinned] = [latest, pin];
      draw();
    },
  };
}
