// The selection of jobs, and the buttons that change something.

import { parse, refresh } from "./live.js";

const MOST_NAMED = 10;
const NOTICE_MS = 15000;

const byId = (id) => document.getElementById(id);
const boxes = () => [...document.querySelectorAll("input.select")];

/** By UID, as each was last seen. It outlasts changes of the filters and of the page. */
const selection = new Map();

function select(box, isSelected) {
  if (isSelected) selection.set(box.value, { ...box.dataset });
  else selection.delete(box.value);
}

function selectedFor(button) {
  return [...selection.values()].filter(({ allowed }) => allowed.split(" ").includes(button.id));
}

function showSelection() {
  const bar = byId("selection");
  if (!bar) return;
  for (const box of boxes()) {
    box.checked = selection.has(box.value);
    select(box, box.checked);
  }
  byId("select-all").checked = boxes().every((box) => box.checked);
  byId("selected").textContent = `${selection.size} selected`;
  bar.hidden = selection.size === 0;
  for (const button of bar.querySelectorAll("[data-post]")) button.hidden = selectedFor(button).length === 0;
}

function confirmed(button, subjects) {
  const [dialog, verb] = [byId("confirm"), button.textContent];
  const names = subjects.slice(0, MOST_NAMED).map(({ name }) => name);
  if (subjects.length > MOST_NAMED) names.push(`and ${subjects.length - MOST_NAMED} more`);
  byId("question").textContent = subjects.length > 1 ? `${verb} ${subjects.length} jobs?` : `${verb}?`;
  byId("consequence").textContent = button.dataset.confirm;
  byId("subjects").replaceChildren(...names.map((name) => element("li", name)));
  byId("proceed").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      // The event comes late, so it may be that of the question before.
      if (!dialog.open) resolve(dialog.returnValue === "yes");
    };
  });
}

function element(tag, textContent, className = "") {
  return Object.assign(document.createElement(tag), { textContent, className });
}

/** Gives the nodes that tell how it went. */
async function post(url, body) {
  try {
    const response = await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });
    const text = await response.text();
    return response.ok ? [...parse(text).body.childNodes] : [element("div", text, "outcome bad")];
  } catch {
    return [element("div", "jobferry ui did not answer, so this may or may not have been done.", "outcome bad")];
  }
}

async function act(button) {
  const subjects = button.dataset.subject ? [{ ...button.dataset }] : selectedFor(button);
  const url = button.dataset.post;
  if (button.dataset.confirm && !(await confirmed(button, subjects))) return;
  selection.clear();
  showSelection();
  byId("notices").replaceChildren(element("div", "Working…", "outcome"));
  const [notice] = await post(url, `[${subjects.map(({ subject }) => subject)}]`);
  const dismiss = notice.appendChild(element("button", "Dismiss", "quiet"));
  dismiss.onclick = () => notice.remove();
  if (!notice.matches(".bad")) setTimeout(dismiss.onclick, NOTICE_MS);
  byId("notices").replaceChildren(notice);
  refresh();
}

/** An answer is about the text as it was sent, so it goes once that changes. */
let trials = 0;

function forgetAnswer(placeholder) {
  byId("answer").replaceChildren(element("p", placeholder, "note"));
  return ++trials;
}

async function send(form, url) {
  const trial = forgetAnswer("Asking…");
  const answer = await post(url, JSON.stringify(Object.fromEntries(new FormData(form))));
  if (trial === trials || url.endsWith("submit")) byId("answer").replaceChildren(...answer);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-post]")) return act(target);
  if (target.matches("input.select")) select(target, target.checked);
  if (target.id === "select-all") for (const box of boxes()) select(box, target.checked);
  if (target.id === "unselect") selection.clear();
  showSelection();
});

document.addEventListener("submit", (event) => {
  if (event.target.method !== "dialog") event.preventDefault();
  if (event.submitter?.dataset.send) send(event.target, event.submitter.dataset.send);
});

document.addEventListener("input", () => trials > 0 && forgetAnswer("It has changed. Check it again."));
document.addEventListener("drawn", showSelection);
