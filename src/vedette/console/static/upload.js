// Sending captures that are dropped on any page, or chosen.

/** Resolves with whether the console took the file. */
function send(file) {
  const most = Number(byId("drop").dataset.most);
  if (file.size > most * 1e6) {
    toast(`${file.name} is larger than the ${most.toLocaleString("en")} MB allowed.`);
    return false;
  }
  const dialog = byId("sending");
  const bar = dialog.querySelector("progress");
  const request = new XMLHttpRequest(); // unlike fetch, it tells how far an upload has come
  byId("sending-name").textContent = file.name;
  bar.value = 0;
  dialog.oncancel = dialog.onsubmit = () => request.abort();
  dialog.showModal();
  request.upload.onprogress = (event) => (bar.value = event.loaded / event.total);
  request.open("POST", `/api/v1/scans?${new URLSearchParams({ name: file.name })}`);
  request.setRequestHeader("X-Write-Key", writeKey());
  request.responseType = "json";
  request.onerror = () => toast(`${file.name} could not be sent.`);
  request.onload = () => request.status === 202 || toast(request.response.detail);
  request.send(file);
  return new Promise((resolve) => {
    request.onloadend = () => {
      dialog.close();
      resolve(request.status === 202);
    };
  });
}

async function sendAll(files) {
  for (const file of files) if (!(await send(file))) return;
  if (location.pathname === "/scans") await go(location.href);
  else if (files.length) location.assign("/scans");
}

const carriesFiles = (event) => event.dataTransfer.types.includes("Files");

addEventListener("dragover", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  if (byId("drop")) byId("drop").hidden = false;
});
on("dragleave", "#drop", (cover) => (cover.hidden = true));
addEventListener("drop", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  if (!byId("drop")) return toast("Scanning a capture needs the analyst role, with uploads on.");
  byId("drop").hidden = true;
  sendAll([...event.dataTransfer.files]);
});
on("click", "[data-choose]", () => byId("chosen").click());
on("change", "#chosen", async (input) => {
  await sendAll([...input.files]);
  input.value = "";
});
