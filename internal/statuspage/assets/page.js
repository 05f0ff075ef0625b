"use strict";

const refreshMillis = 2000;
const typingMillis = 120;
const timeoutMillis = 10000;

const form = document.querySelector("form");
let request, timer;

// patch changes only what differs, so that a selection, the focus and a tooltip
// outlast a refresh.
function patch(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeName !== wanted.nodeName) return shown.replaceWith(wanted);
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const before = [...shown.childNodes], after = [...wanted.childNodes];
  after.forEach((child, i) => (i < before.length ? patch(before[i], child) : shown.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}

function show(page) {
  const main = page?.querySelector("main:has(#trouble)");
  document.getElementById("offline").hidden = Boolean(main);
  document.body.classList.toggle("offline", !main);
  document.title = main ? page.title : "No answer · Simba status";
  if (main) patch(document.querySelector("main"), main);
}

function refreshIn(millis) {
  request?.abort();
  clearTimeout(timer);
  timer = setTimeout(refresh, millis);
}

// Unlike fetch, XMLHttpRequest gives a parsed document, so the page's policy can
// forbid every way of making markup from a string.
function refresh() {
  if (document.hidden) return;
  request = new XMLHttpRequest();
  request.open("GET", location.href);
  request.responseType = "document";
  request.timeout = timeoutMillis;
  request.onload = request.onerror = request.ontimeout = () => {
    const page = request.response;
    refreshIn(refreshMillis);
    show(page);
  };
  request.send();
}

function filter(event) {
  event.preventDefault();
  const q = form.elements.q.value;
  history.replaceState(null, "", q ? "?" + new URLSearchParams({ q }) : location.pathname);
  refreshIn(typingMillis);
}

form.addEventListener("input", filter);
form.addEventListener("submit", filter);
document.addEventListener("visibilitychange", () => refreshIn(0));
refreshIn(refreshMillis);
