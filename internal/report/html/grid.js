// The grid of findings against births, with its filters and keys. Only the rows
// in view exist, so the page is as quick with thousands of findings as with ten.

const rowHeight = 46;
const findings = groups.flatMap((group) => group.findings);
const columns = buckets(births);
const list = byId("list");
const hiddenSeverities = new Set(data.all || findings.every((f) => f.severity === "info") ? [] : ["info"]);
// Each menu, and the values that a finding has for it.
const menus = { rule: (f) => [f.rule ?? f.type], kind: (f) => [f.kind], birth: (f) => f.bornIn ?? [], status: (f) => [f.status] };
let rows = [];
let matching = [];
let selected = null;

function haystack(f) {
  return (f.haystack ??= [f.id, f.severity, f.rule, f.type, f.kind, objectName(f), f.field, f.difference, f.error, f.where, f.cause.summary, f.cause.why,
    f.fix.summary, ...f.consequences.flatMap((c) => [c.rule, c.name, c.message])].join("\n").toLowerCase());
}

function applyFilters() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.entries(menus).map(([id, values]) => [byId(id).value, values]).filter(([value]) => value);
  const matches = (f) => !hiddenSeverities.has(f.severity) && chosen.every(([value, values]) => values(f).includes(value)) &&
    words.every((word) => haystack(f).includes(word));
  rows = groups.flatMap((group) => {
    const found = group.findings.filter(matches);
    return found.length ? [{ ...group, findings: found }, ...found] : [];
  });
  matching = rows.filter((row) => !row.findings);
  matching.forEach((f, i) => { f.position = i; });
  byId("count").textContent = `${matching.length} of ${findings.length} findings`;
  byId("rows").style.height = `${rows.length * rowHeight}px`;
  for (const chip of byId("severities").children) chip.setAttribute("aria-pressed", !hiddenSeverities.has(chip.className));
  select(matching.includes(selected) ? selected : matching[0]);
}

function birthCells(f) {
  const born = new Set(f.bornIn);
  const harmed = new Set(f.error || f.type === "data-loss" ? f.bornIn : f.consequences.flatMap((c) => c.bornIn ?? f.bornIn ?? []));
  return el("div", "cells", columns.map((bucket) => {
    if (!bucket.some((name) => born.has(name))) return cell("", bucket, "not affected");
    return bucket.some((name) => harmed.has(name)) ? cell("harm", bucket, "affected, with consequences") : cell("hit", bucket, "affected");
  }));
}

function groupRow(group) {
  const { severity, status } = group.findings[0];
  const node = el("div", `row group ${severity}`, el("div", "what",
    el("span", "", el("span", "badge", severity), " ", el("strong", "", group.title), el("span", "muted", ` · ${group.findings.length}${status === "open" ? "" : ` ${status}`}`)),
    el("span", "muted", group.why)));
  node.title = group.why;
  node.setAttribute("aria-hidden", true);
  return node;
}

// fieldEnd is the telling part of a long path.
const fieldEnd = (f) => (f.field.length > 44 ? `…${f.field.slice(-43)}` : f.field);

function findingRow(f) {
  const node = el("div", `row ${f.severity}`,
    el("div", "what",
      el("span", "", el("span", "muted", `${f.kind} `), f.name, f.namespace && el("span", "muted", ` in ${f.namespace}`)),
      el("code", "", f.message ?? (fieldEnd(f) || f.difference))),
    columns.length > 0 && birthCells(f));
  node.title = visible(`${f.kind} ${objectName(f)}\n${f.field} ${f.difference}`);
  node.id = `row-${f.position}`;
  const attributes = {
    "role": "option", "aria-selected": f === selected, "aria-posinset": f.position + 1, "aria-setsize": matching.length,
    "aria-label": `${f.severity}: ${f.kind} ${objectName(f)} ${f.field} ${f.difference}${f.born && `; born in ${f.born}`}`,
  };
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.addEventListener("click", () => choose(f));
  return node;
}

function drawRows() {
  const first = Math.max(0, Math.floor(list.scrollTop / rowHeight) - 5);
  const last = Math.ceil((list.scrollTop + list.clientHeight) / rowHeight) + 5;
  byId("rows").replaceChildren(...rows.slice(first, last).map((row, i) => {
    const node = row.findings ? groupRow(row) : findingRow(row);
    Object.assign(node.style, { top: `${(first + i) * rowHeight}px`, height: `${rowHeight}px` });
    return node;
  }));
}

function select(f) {
  if (f !== selected) showDetail(f);
  selected = f;
  const top = rows.indexOf(f) * rowHeight;
  list.scrollTop = Math.max(Math.min(list.scrollTop, top - rowHeight), top + rowHeight - list.clientHeight);
  drawRows();
  list.setAttribute("aria-activedescendant", f ? `row-${f.position}` : "");
}

// choose selects for the reader, and makes the page's address a link to the finding.
function choose(f) {
  select(f);
  history.replaceState(null, "", `#${encodeURIComponent(f.id)}`);
}

function followLink() {
  const linked = findings.find((f) => `#${encodeURIComponent(f.id)}` === location.hash);
  if (linked) {
    byId("filters").reset();
    hiddenSeverities.delete(linked.severity);
  }
  applyFilters();
  if (linked) select(linked);
}

function onListKey(event) {
  const page = Math.floor(list.clientHeight / rowHeight);
  const move = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
  if (event.key === "Enter") byId("detail").focus();
  if (!move || !selected || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  choose(matching[Math.max(0, Math.min(matching.length - 1, selected.position + move))]);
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

function buildFilters() {
  for (const severity of ["critical", "high", "medium", "low", "info"]) {
    const count = findings.filter((f) => f.severity === severity).length;
    const chip = button(`${count} ${severity === "info" ? "bookkeeping" : severity}`, () => {
      if (!hiddenSeverities.delete(severity)) hiddenSeverities.add(severity);
      applyFilters();
    });
    chip.className = severity;
    if (count) byId("severities").append(chip);
  }
  for (const [id, values] of Object.entries(menus)) {
    const options = id === "birth" ? births : [...new Set(findings.flatMap(values))].sort();
    byId(id).append(...options.map((value) => new Option(visible(value), value)));
    byId(id).hidden = options.length < 2;
  }
}

function buildColumns() {
  if (!columns.length) return;
  list.parentElement.style.setProperty("--cells", `${columns.length * (columns.length > 12 ? 14 : columns.length > 6 ? 20 : 48)}px`);
  byId("columns").append(axisLabels(columns, columns.length > 6 ? 0 : columns.length * 8));
  byId("key").append("Clusters born in each release:", legendItem("hit", "differ"), legendItem("harm", "are harmed"));
}

buildFilters();
buildColumns();
followLink();
byId("filters").addEventListener("input", applyFilters);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
});
list.addEventListener("scroll", drawRows);
list.addEventListener("keydown", onListKey);
document.addEventListener("keydown", onPageKey);
addEventListener("hashchange", followLink);
new ResizeObserver(drawRows).observe(list);
