// What every view has: the theme, copying, the charts' readout and the search key.
"use strict";

const root = document.documentElement;
try {
  if (localStorage.vedetteTheme) root.dataset.theme = localStorage.vedetteTheme;
} catch {
  // Storage can be forbidden to a file; the system's theme then applies.
}

/** Handle an event on any element that matches, now or after a refresh. */
function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

let toastTimer;
function toast(message) {
  const box = document.getElementById("toast");
  box.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 4000 + 40 * message.length);
}

on("click", "[data-theme-switch]", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  localStorage.vedetteTheme = root.dataset.theme;
});

on("click", "[data-copy]", async (button) => {
  const source = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
    toast("Copied.");
  } catch {
    getSelection().selectAllChildren(source);
    toast("Selected: copy it with the keyboard.");
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select, textarea")) {
    event.preventDefault();
    search.focus();
  }
});

document.addEventListener("pointermove", (event) => {
  document.querySelector(".cursor")?.remove();
  const chart = event.target.closest?.(".plot > svg");
  if (!chart) return;
  const figure = chart.closest(".figure");
  const { start, width, plots } = JSON.parse(figure.dataset.readout);
  const box = chart.getBoundingClientRect();
  const share = (event.clientX - box.left) / box.width;
  if (share < 0 || share >= 1) return;
  const column = Math.floor(share * plots[0][1].length);
  const time = new Date(start + column * width).toISOString().replace("T", " ");
  const lines = plots.map(([title, values]) => `${title}: ${values[column] ?? "not recorded"}`);
  const cursor = figure.appendChild(document.createElement("div"));
  cursor.className = share > 0.6 ? "cursor flipped" : "cursor";
  cursor.style.left = `${event.clientX - figure.getBoundingClientRect().left}px`;
  cursor.appendChild(document.createElement("div")).textContent =
    [`${time.slice(0, width < 1000 ? 23 : 19)} UTC`, ...lines].join("\n");
});
