// Conveniences only: every page works without them.
"use strict";

const FIRST_POLL_MS = 1000;
const SLOWEST_POLL_MS = 10000;
const FOCUSABLE = "a, button, input, select, textarea, summary, [tabindex]";

document.addEventListener("click", async ({ target }) => {
  if (target.closest("[data-print]")) print();
  const button = target.closest("[data-copy]");
  if (!button) return;
  const label = button.querySelector("span");
  button.dataset.label ??= label.textContent;
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    label.textContent = "Copied";
  } catch {
    // Browsers offer the clipboard only over HTTPS and on localhost.
    getSelection().selectAllChildren(button.previousElementSibling ?? button.parentElement);
    label.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (label.textContent = button.dataset.label), 2000);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (form.ariaBusy === "true" || (question && !confirm(question))) {
    event.preventDefault();
  } else if (form.getAttribute("method") === "post") {
    // A second click would discard the first answer, which may hold a secret shown only once.
    form.ariaBusy = "true";
    setTimeout(() => (form.ariaBusy = null), 5000);
  }
});

document.addEventListener("change", ({ target }) => {
  const { maxBytes, tooLarge } = target.dataset;
  if (maxBytes) target.setCustomValidity(bytesToSend(target) > maxBytes ? tooLarge : "");
});

function bytesToSend({ files, value }) {
  if (files) return files[0]?.size;
  return new URLSearchParams({ value: value.replaceAll("\n", "\r\n") }).toString().length;
}

addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});

// An element with an id and `data-live` follows the server's copy until that drops the attribute.
async function refresh() {
  const response = await fetch(location.href, { redirect: "manual" });
  if (!response.ok) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const stale of document.querySelectorAll("[data-live], #balance")) {
    const current = fresh.getElementById(stale.id);
    if (!current) {
      stale.remove();
    } else if (!current.isEqualNode(stale)) {
      replace(stale, current);
    }
  }
}

function replace(stale, current) {
  const focused = [...stale.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  const scrolled = [...stale.querySelectorAll(".table")].map((table) => table.scrollLeft);
  stale.replaceWith(current);
  current.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true });
  current.querySelectorAll(".table").forEach((table, n) => (table.scrollLeft = scrolled[n] ?? 0));
}

async function poll() {
  let wait = FIRST_POLL_MS;
  while (document.querySelector("[data-live]")) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    if (document.hidden) continue;
    await refresh().catch(() => {}); // Offline for now: the next round tries again.
    wait = Math.min(wait * 1.1, SLOWEST_POLL_MS);
  }
}

poll();
