// Signs in, draws the frame, and shows the view that the address names.

import { el, fill, h, isShortcut } from "./dom.js";
import { icon } from "./parts/icons.js";
import { brand, notice, toasts } from "./parts/widgets.js";
import { follow, observe, state } from "./store.js";
import { activityView } from "./views/activity.js";
import { approvalsView } from "./views/approvals.js";
import { chatView } from "./views/chat.js";
import { demoView } from "./views/demo.js";
import { receiptView, validateView } from "./views/receipt.js";
import { receiptsView } from "./views/receipts.js";
import { recipesView } from "./views/recipes.js";
import { runView } from "./views/run.js";
import { sessionsView } from "./views/sessions.js";
import { signIn, signOut } from "./views/signin.js";

/** @import {IconName} from "./parts/icons.js" */

/**
 * A View draws a page. Its signal is aborted when the page is left, and its
 * argument is what follows the page's name in the address.
 * @typedef {(signal: AbortSignal, argument: string) => HTMLElement} View
 */

/** @type {{name: IconName, title: string, view: View}[]} */
const pages = [
  { name: "approvals", title: "Approvals", view: approvalsView },
  { name: "sessions", title: "Sessions", view: sessionsView },
  { name: "run", title: "Run", view: runView },
  { name: "receipts", title: "Receipts", view: receiptPages },
  { name: "activity", title: "Activity", view: activityView },
  { name: "recipes", title: "Recipes", view: recipesView },
  { name: "demo", title: "Demo", view: demoView },
  { name: "chat", title: "Chat", view: chatView },
];

/** @type {View} */
function receiptPages(signal, id) {
  if (id === "validate") return validateView();
  return id ? receiptView(id) : receiptsView(signal);
}

const root = document.documentElement;

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.termgateTheme = dark ? "light" : "dark";
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => void} onclick
 */
const iconButton = (name, label, onclick) => el("button", { className: "quiet", title: label, ariaLabel: label, onclick }, icon(name));

function drawFrame() {
  const waiting = h("span.count");
  const links = pages.map(({ name, title }, i) =>
    el("a", { href: `#/${name}`, title: `${title} (${i + 1})` }, icon(name), title, name === "approvals" && waiting));
  const linkState = h("div.link-state");
  const problem = notice("bad", "");
  const main = el("main", { tabIndex: -1 });
  fill(document.body,
    h("div.frame",
      h("header.sidebar",
        brand(),
        el("nav", { ariaLabel: "Pages" }, ...links),
        h("div.account",
          h("div.who", h("div", state.me.name), linkState),
          iconButton("theme", "Switch between light and dark", switchTheme),
          iconButton("leave", "Sign out", signOut))),
      h("div.content", problem, main)),
    toasts);

  observe(new AbortController().signal, () => {
    const count = state.approvals.length;
    document.title = count ? `(${count}) termgate` : "termgate";
    fill(waiting, count > 0 && String(count));
    fill(linkState, state.live ? "Live" : "Connecting");
    linkState.classList.toggle("live", state.live);
    if (problem.textContent !== state.problem) fill(problem, state.problem);
    problem.hidden = !state.problem;
  });

  let visit = new AbortController();
  const show = () => {
    visit.abort();
    visit = new AbortController();
    const [, name, argument = ""] = location.hash.split("/");
    const current = Math.max(0, pages.findIndex((page) => page.name === name));
    links.forEach((link, i) => (link.ariaCurrent = i === current ? "page" : null));
    fill(main, pages[current].view(visit.signal, argument));
    main.focus();
    scrollTo(0, 0);
  };
  addEventListener("hashchange", show);
  addEventListener("keydown", (event) => isShortcut(event) && links[Number(event.key) - 1]?.click());
  show();
}

if (localStorage.termgateTheme) root.dataset.theme = localStorage.termgateTheme;
await follow(await signIn());
drawFrame();
