// Logging in, and the buttons and forms that call the API.

// The key is in no page and no cookie, so another server on this host cannot come by it.
const writeKey = () => localStorage.vedetteWriteKey ?? "";

async function call(method, path, body) {
  const response = await fetch(`/api/v1${path}`, {
    method,
    headers: { "Content-Type": "application/json", "X-Write-Key": writeKey() },
    body: body && JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function ask(question, yes) {
  const dialog = byId("question");
  byId("question-text").textContent = question;
  dialog.querySelector("[value=yes]").textContent = yes;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => {
    dialog.onclose = () => answer(dialog.returnValue === "yes");
  });
}

function showToken({ name, token }) {
  byId("secret-name").textContent = name;
  byId("secret-token").textContent = token;
  byId("secret").onclose = () => byId("secret-token").replaceChildren();
  byId("secret").showModal();
}

let acting = false;
async function act(button, form) {
  if (acting) return;
  // All is read before the question, because the page may change behind it.
  const { method, path, ask: question, body } = { ...form?.dataset, ...button.dataset };
  const fields = form ? [...new FormData(form)].filter(([, value]) => value) : [];
  const content = { ...Object.fromEntries(fields), ...JSON.parse(body ?? "{}") };
  acting = true;
  try {
    if (question && !(await ask(question, button.textContent))) return;
    const answer = await call(method, path, form || body ? content : undefined);
    form?.reset();
    if (answer.token) showToken(answer);
    else toast(answer.message);
    await refresh();
    if (document.activeElement === document.body) byId("main").focus({ preventScroll: true });
  } catch (error) {
    toast(explain(error));
  } finally {
    acting = false;
  }
}

on("click", "button[data-path]", (button) => act(button));
on("submit", "form[data-path]", (form, event) => {
  event.preventDefault();
  act(event.submitter, form);
});
// Enter in a note must not choose a verdict.
on("keydown", "[data-buttons-only] input", (_, event) => {
  if (event.key === "Enter") event.preventDefault();
});

async function logIn(token) {
  try {
    localStorage.vedetteWriteKey = (await call("POST", "/session", { token })).write_key;
    location.reload();
  } catch (error) {
    byId("login-fault").textContent = explain(error);
  }
}

function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  if (byId("login")) logIn(token);
}

on("submit", "#login", (form, event) => {
  event.preventDefault();
  logIn(form.elements.token.value);
});
on("click", "[data-log-out]", async () => {
  try {
    await call("DELETE", "/session");
    delete localStorage.vedetteWriteKey;
    location.reload();
  } catch (error) {
    toast(explain(error));
  }
});
document.addEventListener("DOMContentLoaded", takeTokenFromAddress);
addEventListener("hashchange", takeTokenFromAddress);
