// Keeping a page up to date: ask for the mark of change, fetch the page again, and patch it in.

const POLL_MS = 400;
const STALE_MS = 5000; // ages and silent sensors change though nothing is stored
const TIMEOUT_MS = 15000;
const byId = (id) => document.getElementById(id);
const live = { paused: false, mark: null, fetched: Date.now(), cost: 0, turn: 0 };

/** Make one element like another, leaving alone the focus, selections and what was typed. */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.matches("details")) fresh.open = old.open;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  const named = new Map([...old.children].map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const node of wanted) {
    const alike = next && !next.id && next.nodeName === node.nodeName;
    const kept = node.id ? named.get(node.id) : alike && next;
    if (!kept) {
      old.insertBefore(node, next);
      continue;
    }
    // Moving an element would take the focus from it, so what is in its way goes instead.
    while (next && next !== kept && !next.id) next = drop(next);
    if (next === kept) next = kept.nextSibling;
    else old.insertBefore(kept, next);
    patch(kept, node);
  }
  while (next && !next.matches?.(".cursor")) next = drop(next); // a chart's readout stays
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/** Our own errors carry the console's words. Any other kind is the browser's. */
function explain(error) {
  const cause = error.name === "Error" ? error.message : "the console does not answer.";
  return cause.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
}

async function get(address) {
  const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 401) location.reload();
  return response;
}

/** Show an address in place. If it fails, the page stays and the cause is thrown. */
async function refresh(address = location.href) {
  const turn = ++live.turn;
  const began = performance.now();
  const response = await get(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== live.turn) return;
  if (!response.ok) throw new Error(page.getElementById("cause")?.textContent ?? "");
  if (address !== location.href) history.replaceState(null, "", address);
  patch(byId("main"), page.getElementById("main"));
  document.title = page.title;
  live.cost = performance.now() - began;
  live.fetched = Date.now();
}

function showPulse(trouble) {
  const state = trouble ? "lost" : live.paused ? "paused" : "live";
  byId("pulse").dataset.state = state;
  byId("pulse").textContent = { lost: "Not live", paused: "Paused", live: "Live" }[state];
  byId("lost").hidden = !trouble;
  const text = byId("lost").lastChild;
  if (trouble && text.textContent !== trouble) text.textContent = trouble;
}

async function poll() {
  const age = Date.now() - live.fetched;
  // A slow page is fetched less often, so that watching cannot swamp the console.
  if (!live.paused && !live.moving && age > (document.hidden ? STALE_MS : live.cost)) {
    try {
      const response = await get("/api/v1/changes");
      const { mark, detail } = await response.json();
      if (!response.ok) throw new Error(detail);
      if ((mark !== live.mark || age > STALE_MS) && !live.moving) await refresh();
      live.mark = mark;
      showPulse();
    } catch (error) {
      const when = new Date(live.fetched).toISOString().slice(11, 19);
      showPulse(`This page is out of date: it shows ${when} UTC. ${explain(error)}`);
    }
  }
  setTimeout(poll, POLL_MS);
}

async function go(address) {
  const move = (live.moving = {});
  try {
    await refresh(address);
  } catch (error) {
    toast(explain(error));
  }
  if (live.moving === move) live.moving = null;
}

function applyFilters(form) {
  const chosen = [...new FormData(form)].filter(([, value]) => value);
  go(`${location.pathname}?${new URLSearchParams(chosen)}`);
}

let typing;
on("input", "[data-filters]", (form, event) => {
  clearTimeout(typing);
  typing = setTimeout(() => applyFilters(form), event.target.matches("select") ? 0 : 250);
});
on("submit", "[data-filters]", (form, event) => {
  event.preventDefault();
  applyFilters(form);
});
on("click", "a[data-stay]", (link, event) => {
  if (link.pathname !== location.pathname || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
});
on("click", "#pulse", () => {
  live.paused = !live.paused;
  showPulse();
});

document.addEventListener("DOMContentLoaded", () => {
  if (document.querySelector("[data-retry]")) setTimeout(() => location.reload(), STALE_MS);
  if (document.querySelector("[data-failure]")) byId("pulse")?.remove();
  if (byId("pulse")) poll();
});
