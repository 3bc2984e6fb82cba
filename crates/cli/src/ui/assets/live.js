// Keeps the page current, by asking for it again for as long as it is visible.

import { morph } from "./morph.js";

const PAUSE_MS = 250;

let request = new AbortController();
let timer;
let lastDrawing;

/** Resolves once the page is as its URL now says. Any earlier request is given up. */
export async function refresh() {
  clearTimeout(timer);
  request.abort();
  request = new AbortController();
  const { signal } = request;
  let cost = 0;
  try {
    const response = await fetch(location.href, { signal });
    const text = await response.text();
    if (signal.aborted) return;
    const began = performance.now();
    const isPage = response.headers.get("content-type")?.startsWith("text/html");
    if (response.redirected) history.replaceState(null, "", response.url);
    if (isPage && text !== lastDrawing) draw(text);
    complain(isPage ? "" : text);
    cost = performance.now() - began;
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof TypeError)) throw error;
    complain("Reconnecting… jobferry ui does not answer. Has it been stopped?");
  }
  if (!document.hidden) timer = setTimeout(refresh, Math.max(PAUSE_MS, 2 * cost));
}

/** Changes the URL's parameters, without loading the page anew. An empty value removes one. */
export function setParams(changes) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return go(url);
}

export function go(url) {
  history.replaceState(null, "", url);
  return refresh();
}

export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

function draw(text) {
  const fresh = parse(text);
  const focused = document.activeElement;
  lastDrawing = text;
  document.title = fresh.title;
  morph(document.getElementById("page"), fresh.getElementById("page"));
  document.dispatchEvent(new Event("drawn"));
  if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
}

function complain(text) {
  const banner = document.getElementById("offline");
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !text;
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
