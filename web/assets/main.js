// Signs in, draws the frame, and shows the view that the address names.

import { route } from "./address.js";
import { el, fill, h, isShortcut } from "./dom.js";
import { formatTime } from "./format.js";
import { askToNotify, canAskToNotify, notifyOfPlans } from "./parts/alerts.js";
import { icon } from "./parts/icons.js";
import { brand, empty, notice, page, redrawer, toasts } from "./parts/widgets.js";
import { follow, observe, state } from "./store.js";
import { activityView } from "./views/activity.js";
import { approvalsView } from "./views/approvals.js";
import { chatView } from "./views/chat.js";
import { demoView } from "./views/demo.js";
import { grantsView } from "./views/grants.js";
import { receiptView, validateView } from "./views/receipt.js";
import { receiptsView } from "./views/receipts.js";
import { recipesView } from "./views/recipes.js";
import { runView } from "./views/run.js";
import { sessionsView } from "./views/sessions.js";
import { signIn, signOut } from "./views/signin.js";

/** @import {Visit} from "./address.js" */
/** @import {IconName} from "./parts/icons.js" */

/** @type {{name: IconName, title: string, view: (visit: Visit) => HTMLElement, acts?: boolean, count?: () => number}[]} */
const pages = [
  { name: "approvals", title: "Approvals", view: approvalsView, count: () => state.approvals.length },
  { name: "sessions", title: "Sessions", view: sessionsView },
  { name: "run", title: "Run", view: runView, acts: true },
  { name: "receipts", title: "Receipts", view: receiptPages },
  { name: "activity", title: "Activity", view: activityView },
  { name: "recipes", title: "Recipes", view: recipesView, acts: true },
  { name: "demo", title: "Demo", view: demoView, acts: true },
  { name: "chat", title: "Chat", view: chatView, acts: true },
  { name: "grants", title: "Grants", view: grantsView, count: () => state.grants.length },
];

/** @param {Visit} visit */
function receiptPages(visit) {
  if (visit.argument === "validate") return validateView();
  return visit.argument ? receiptView(visit.argument) : receiptsView(visit);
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

/** @param {AbortSignal} signal */
function account(signal) {
  const { name, viewer, hosts } = state.me;
  const role = `${viewer ? "Viewer" : "Operator"} of ${hosts?.join(", ") ?? "all hosts"}`;
  const linkState = h("div.link-state");
  const draw = redrawer(linkState);
  const bell = iconButton("bell", "Notify me when a plan waits", askToNotify);
  observe(signal, () => {
    draw(!state.problem, () => [state.problem ? "Not live" : "Live"]);
    bell.hidden = !canAskToNotify();
  });
  return h("div.account",
    h("div.who", h("strong.one-line", name), h("div.meta.role", role)),
    linkState,
    bell,
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("leave", "Sign out", signOut));
}

function drawFrame() {
  const { signal } = new AbortController();
  const counts = pages.map(() => h("span.count"));
  const drawCounts = counts.map(redrawer);
  const links = pages.map(({ name, title }, i) => el("a", { href: `#/${name}`, title: `${title} (${i + 1})` }, icon(name), title, counts[i]));
  const problem = h("div.stack.problem");
  const drawProblem = redrawer(problem);
  const main = el("main", { tabIndex: -1 });
  const frame = h("div.frame",
    h("header.sidebar", brand(), el("nav", { ariaLabel: "Pages" }, ...links), toasts, account(signal)),
    h("div.content", problem, main));
  fill(document.body, frame);

  observe(signal, () => {
    const waiting = state.approvals.length;
    document.title = state.problem ? "(not live) termgate" : waiting ? `(${waiting}) termgate` : "termgate";
    pages.forEach(({ count }, i) => drawCounts[i](count?.(), () => [!!count?.() && String(count())]));
    frame.classList.toggle("stale", !!state.problem);
    const age = state.asOf ? ` What is shown is from ${formatTime(state.asOf)}.` : "";
    drawProblem(state.problem, () => [state.problem && notice("bad", state.problem + age)]);
  });
  notifyOfPlans(signal);
  addEventListener("keydown", (event) => isShortcut(event) && links[Number(event.key) - 1]?.click());
  route((visit) => {
    const current = Math.max(0, pages.findIndex(({ name }) => name === visit.page));
    const { name, title, view, acts } = pages[current];
    links.forEach((link, i) => (link.ariaCurrent = i === current ? "page" : null));
    fill(main, acts && state.me.viewer
      ? page(title, "", empty(name, "A viewer runs nothing", "You can watch what waits and runs, and read the receipts. This page takes an operator."))
      : view(visit));
    main.focus();
  });
}

if (localStorage.termgateTheme) root.dataset.theme = localStorage.termgateTheme;
const me = await signIn();
await new Promise((attempted) => follow(me, () => attempted(null)));
drawFrame();
