// Every page works without this. It adds results as you type, the progress of a run, local times and one shortcut.
"use strict";

const TYPING_PAUSE_MS = 200;
const POLL_MS = 1000;

let pending = new AbortController();
let timer;

function settle() {
  for (const time of document.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  }
  if (document.querySelector("#live[data-poll]")) timer = setTimeout(() => refresh(location.href), POLL_MS);
}

// Replaces the live part of this page with the same part of another, or with the reason that there is none.
async function refresh(address, options) {
  pending = new AbortController();
  const live = document.getElementById("live");
  try {
    const response = await fetch(address, { ...options, signal: pending.signal });
    if (response.status === 401) return location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("live");
    const rows = () => [...live.querySelectorAll("summary, a, button")];
    const focused = rows().indexOf(document.activeElement);
    const open = [...live.querySelectorAll(".waterfall details")].map((details) => details.open);
    live.replaceChildren(...(fresh ?? page.querySelector("main")).childNodes);
    if (fresh) live.toggleAttribute("data-poll", fresh.hasAttribute("data-poll"));
    live.querySelectorAll(".waterfall details").forEach((details, at) => (details.open = Boolean(open[at])));
    rows()[focused]?.focus({ preventScroll: true });
    document.getElementById("spoken").textContent = live.querySelector("[data-summary]")?.textContent ?? "";
  } catch (error) {
    if (error.name === "AbortError") return;
    live.textContent = "The server cannot be reached.";
  }
  settle();
}

document.addEventListener("input", ({ target: { form } }) => {
  if (!form?.dataset.live) return;
  clearTimeout(timer);
  pending.abort();
  timer = setTimeout(() => {
    const fields = new URLSearchParams(new FormData(form));
    if (form.method === "post") return refresh(form.dataset.live, { method: "POST", body: fields });
    history.replaceState(null, "", `?${fields}`);
    refresh(location.href);
  }, TYPING_PAUSE_MS);
});

// A double click must not begin two runs.
document.addEventListener("submit", (event) => {
  if (event.target.ariaBusy === "true") event.preventDefault();
  if (event.target.method === "post") event.target.ariaBusy = "true";
});
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => (form.ariaBusy = null)));

document.addEventListener("keydown", (event) => {
  const box = document.querySelector("[data-focus]");
  if (event.key !== "/" || !box || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  box.select();
});

settle();
