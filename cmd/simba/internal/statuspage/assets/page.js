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
  patchChildren(shown, [...wanted.childNodes]);
}

const keyOf = (node) => node.id || node.dataset?.key;

// patchChildren pairs a row with the one that has its key, wherever that now is. Moving a node
// takes its focus and its selection away, so the one that has them stays and the others move.
function patchChildren(parent, wanted) {
  const keyed = new Map(), plain = [];
  for (const child of parent.childNodes) {
    if (keyOf(child) && !keyed.has(keyOf(child))) keyed.set(keyOf(child), child);
    else plain.push(child);
  }
  const kept = wanted.map((child) => {
    const shown = keyOf(child) ? keyed.get(keyOf(child)) : plain.shift();
    keyed.delete(keyOf(child));
    if (shown?.nodeName !== child.nodeName) {
      shown?.remove();
      return child;
    }
    patch(shown, child);
    return shown;
  });
  [...keyed.values(), ...plain].forEach((child) => child.remove());
  const inUse = (node) => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);
  const anchor = Math.max(0, kept.findIndex(inUse));
  if (kept.length > 0 && kept[anchor].parentNode !== parent) parent.prepend(kept[anchor]);
  for (let i = anchor - 1; i >= 0; i--) if (kept[i].nextSibling !== kept[i + 1]) kept[i + 1].before(kept[i]);
  for (let i = anchor + 1; i < kept.length; i++) if (kept[i].previousSibling !== kept[i - 1]) kept[i - 1].after(kept[i]);
}

function show(page) {
  const main = page?.querySelector("main:has(#trouble)");
  document.getElementById("offline").hidden = Boolean(main);
  document.body.classList.toggle("offline", !main);
  document.title = main ? page.title : "No answer · Simba status";
  if (!main) return;
  patch(document.getElementById("store"), page.getElementById("store"));
  patch(document.querySelector("main"), main);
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

// followAddress is for Back and Forward, after which the box and the rows may be another address's.
function followAddress() {
  form.elements.q.value = new URLSearchParams(location.search).get("q") ?? "";
  refreshIn(0);
}

const dialog = document.querySelector("dialog");
const [question, command, answer, cancel, confirm] =
  ["question", "command", "answer", "cancel", "confirm"].map((id) => document.getElementById(id));

// ask copies what the button stands for, since a refresh may change the button meanwhile.
function ask(button) {
  const { verb, name } = button.dataset;
  question.textContent = button.dataset.question;
  command.textContent = button.title;
  answer.textContent = "";
  cancel.textContent = "Cancel";
  confirm.textContent = button.textContent;
  confirm.hidden = false;
  confirm.onclick = () => act(verb, name);
  dialog.showModal();
}

async function act(verb, name) {
  confirm.hidden = true;
  cancel.textContent = "Close";
  answer.className = "";
  answer.textContent = "Asking…";
  const headers = { "X-Simba-Token": document.querySelector("main").dataset.token };
  const response = await fetch("actions", { method: "POST", headers, body: new URLSearchParams({ verb, name }) }).catch(() => null);
  answer.className = response?.ok ? "" : "bad";
  answer.textContent = response ? await response.text() : "simba serve did not answer, so this may or may not have been done.";
  refreshIn(0);
}

cancel.addEventListener("click", () => dialog.close());
document.addEventListener("click", ({ target }) => target.dataset?.verb && ask(target));
window.addEventListener("popstate", followAddress);
window.addEventListener("pageshow", (event) => {
  if (event.persisted || form.elements.q.value !== form.elements.q.defaultValue) followAddress();
});
form.addEventListener("input", filter);
form.addEventListener("submit", filter);
document.addEventListener("visibilitychange", () => refreshIn(0));
refreshIn(refreshMillis);
