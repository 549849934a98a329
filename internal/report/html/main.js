// What the reader does, and the address that follows it: #ID?FILTERS. A reload, Back and a link all show what the address says.

function show(f) {
  select(f);
  showFinding(f, byId("birth").value);
}

// record makes the address say what is on screen. Back returns to each pushed one.
function record(method = "replaceState") {
  const filters = String(readFilters());
  const address = `#${encodeURIComponent(selected?.id ?? "")}${filters && `?${filters}`}`;
  if (address !== location.hash) history[method](null, "", address);
}

// refresh applies the filters, and keeps the wanted finding on screen if they allow it.
function refresh(wanted) {
  const { found, left, shown } = filterFindings();
  drawFilters(left);
  setRows(shown);
  if (shown.length) {
    show(shown.includes(wanted) ? wanted : shown[0]);
    return;
  }
  const search = byId("search").value;
  select(null);
  if (!findings.length) showMessage(byId("unread") ? "No findings in what could be read." : "No findings.");
  else if (!found.length) showMessage("No finding matches the search.");
  else showMessage(`The filters hide ${count(found.length, search ? "matching finding" : "finding")}. `, button("Show", () => filterBy({ search })));
}

function onFilter() {
  refresh(selected);
  record();
}

function filterBy(filters) {
  setFilters(filters);
  onFilter();
  list.focus();
}

// On a narrow screen the details are below the list.
const reveal = () => byId("detail").scrollIntoView();

function openFinding(f) {
  show(f);
  record("pushState");
  reveal();
}

function followAddress() {
  const [id, query] = location.hash.slice(1).split(/\?(.*)/);
  const linked = findings.find((f) => [f.id, ...(f.folded ?? [])].some((key) => encodeURIComponent(key) === id));
  setFilters(query);
  if (linked && !filterFindings().shown.includes(linked)) setFilters(linked.severity === "info" ? { severity: "info" } : {});
  refresh(linked);
  if (id && !linked) {
    select(null);
    showMessage(`This report has no finding with the ID ${id}. It may have been fixed, or the link may be for another report.`);
  }
  return id;
}

function onListKey(event) {
  const page = Math.floor(list.clientHeight / rowHeight());
  const move = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
  if (event.key === "Enter") byId("detail").focus();
  if (!move || !matching.length || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  show(matching[Math.max(0, Math.min(matching.length - 1, (selected?.position ?? -1) + move))]);
  // Browsers limit how often the address may change, so a held key is recorded when it is let go.
  if (event.repeat) list.onkeyup = () => record();
  else record();
}

function onPageKey(event) {
  const searching = event.target === byId("search");
  if (event.key === "/" && !searching) {
    event.preventDefault();
    byId("search").focus();
  } else if (searching ? event.key === "ArrowDown" || event.key === "Enter" : event.key === "Escape") {
    event.preventDefault();
    list.focus();
  }
}

// An install's name leads to its findings.
function linkInstalls() {
  for (const name of document.querySelectorAll("#installs tbody th")) {
    const install = name.textContent;
    if (findings.some((f) => f.install === install)) name.replaceChildren(button(install, () => filterBy({ install })));
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
}

buildFilters(onFilter);
buildGrid();
linkInstalls();
if (followAddress()) reveal();
addEventListener("hashchange", followAddress);
byId("clear").addEventListener("click", () => filterBy({}));
byId("theme").addEventListener("click", switchTheme);
list.addEventListener("keydown", onListKey);
document.addEventListener("keydown", onPageKey);
