// The report has no server, so its list of incidents is filtered and sorted in place.

const incidentRows = () => [...document.querySelectorAll(".incidents tbody tr")];

on("input", ".filters", (filters) => {
  const value = (name) => filters.querySelector(`[name=${name}]`).value;
  const words = value("words").toLowerCase().split(/\s+/);
  const rows = incidentRows();
  for (const row of rows) {
    // A whole IPv4 address finds itself, and not the longer ones that begin with it.
    const has = (word) =>
      /^\d+(\.\d+){3}$/.test(word)
        ? row.dataset.words.split(" ").includes(word)
        : row.dataset.words.includes(word);
    const chosen = (name) => !value(name) || row.dataset[name] === value(name);
    row.hidden = !(words.every(has) && chosen("family") && chosen("severity"));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("matches").textContent = `Showing ${shown} of ${rows.length}`;
});

on("click", "[data-sort]", (button) => {
  const heading = button.closest("th");
  const key = button.dataset.sort;
  const order = heading.ariaSort === "descending" ? "ascending" : "descending";
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.ariaSort = order;
  // Severity 1 is the highest.
  const sign = (order === "ascending") === (key === "severity") ? -1 : 1;
  const rows = incidentRows().sort((a, b) => sign * (a.dataset[key] - b.dataset[key]));
  document.querySelector(".incidents tbody").append(...rows);
});

on("click", "[data-print]", () => print());
