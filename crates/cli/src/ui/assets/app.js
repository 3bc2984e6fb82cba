// Filters, links that stay on the page, the grid of slots, and the following of a log.

import "./actions.js";
import { go, refresh, setParams } from "./live.js";

const byId = (id) => document.getElementById(id);
const param = (name) => new URLSearchParams(location.search).get(name);

// A namespace or a slot that is only passed on the way must not be asked for.
const TYPING_PAUSE_MS = 150;
let typed = {};
let typing;

// A form's data-filters names the parameter for the place in the results, which a change resets.
document.addEventListener("input", ({ target }) => {
  const place = target.form?.dataset.filters;
  if (place === undefined) return;
  const value = target.type === "checkbox" && !target.checked ? "" : target.value;
  typed[target.name] = value;
  if (!("keepsPlace" in target.dataset)) typed[place] = "";
  clearTimeout(typing);
  typing = setTimeout(applyTyped, TYPING_PAUSE_MS);
});

function applyTyped() {
  setParams(typed);
  typed = {};
}

document.addEventListener("click", async (event) => {
  if (event.target.matches("#grid > *")) return choose(event.target);
  const link = event.target.closest("a[data-in-place]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const edge = link.dataset.inPlace;
  await go(link.href);
  if (edge) scrollTo(byId("log") ?? document.scrollingElement, edge);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && byId("search") && !event.target.matches("input:not([type=checkbox]), textarea, select")) {
    event.preventDefault();
    byId("search").focus();
  } else if (event.target.id === "grid") {
    moveInGrid(event);
  }
});

function moveInGrid(event) {
  const cells = [...event.target.children];
  const columns = getComputedStyle(event.target).gridTemplateColumns.split(" ").length;
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -Infinity, End: Infinity };
  if (event.key === "Enter") document.querySelector("#chosen a")?.click();
  if (!(event.key in steps)) return;
  event.preventDefault();
  const from = cells.indexOf(byId(`slot=${param("slot")}`));
  const cell = cells[Math.min(Math.max(from + steps[event.key], 0), cells.length - 1)];
  cell.scrollIntoView({ block: "nearest" });
  choose(cell);
}

function choose(cell) {
  setParams({ slot: cell.id.replace("slot=", "") });
}

// A log follows while it is scrolled to its end. Scrolling up fixes its first line, in the URL.
let lastScrollTop = 0;

function scrollTo(box, edge) {
  box.scrollTop = edge === "top" ? 0 : box.scrollHeight;
  lastScrollTop = box.scrollTop;
}

function follow() {
  if (byId("log") && !param("from")) scrollTo(byId("log"), "bottom");
}

function noteScroll({ target: log }) {
  if (log.id !== "log") return;
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 4;
  if (!param("from") && !isAtEnd && log.scrollTop < lastScrollTop) setParams({ from: log.dataset.first });
  if (param("from") && isAtEnd && log.scrollTop > lastScrollTop && "isLast" in log.dataset) setParams({ from: "" });
  lastScrollTop = log.scrollTop;
}

document.addEventListener("scroll", noteScroll, { capture: true });
document.addEventListener("drawn", follow);
follow();
// The cookie has the secret now, so it need not stay in the address bar.
if (param("token")) setParams({ token: "" });
else refresh();
