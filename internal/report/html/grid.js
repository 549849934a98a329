// The grid of findings against births. Only the rows in view exist, so the
// page is as quick with thousands of findings as with ten.

const columns = findings.some((f) => f.bornIn) ? buckets(births) : [];
const list = byId("list");
const rowHeight = () => parseInt(getComputedStyle(list).getPropertyValue("--row"), 10);
let rows = [];
let matching = [];
let selected = null;
let printing = false;

function setRows(shown) {
  const isShown = new Set(shown);
  rows = groups.flatMap((group) => {
    const found = group.findings.filter((f) => isShown.has(f));
    return found.length ? [{ ...group, findings: found }, ...found] : [];
  });
  matching = shown;
  matching.forEach((f, i) => { f.position = i; });
  byId("count").textContent = `${matching.length} of ${count(findings.length, "finding")}`;
  drawRows();
}

function birthCells(f) {
  const born = new Set(f.bornIn);
  const harmed = new Set(f.at ? f.bornIn : f.consequences.flatMap((c) => c.bornIn ?? f.bornIn ?? []));
  return el("div", "cells", columns.map((bucket) => {
    if (!bucket.some((name) => born.has(name))) return cell("", bucket, "not affected");
    return bucket.some((name) => harmed.has(name)) ? cell("harm", bucket, "affected, with consequences") : cell("hit", bucket, "affected");
  }));
}

function groupRow(group) {
  const { severity, status } = group.findings[0];
  const node = el("div", `row group ${severity}`, el("div", "what",
    el("span", "", el("span", "badge", severity), " ", el("strong", "", group.title), el("span", "muted", ` · ${group.findings.length}${status === "open" ? "" : ` ${status}`}`)),
    el("span", "muted why", group.why)));
  node.title = visible(group.why);
  node.setAttribute("aria-hidden", true);
  return node;
}

// fieldEnd is the telling part of a long path.
const fieldEnd = (f) => (f.field.length > 44 && !printing ? `…${f.field.slice(-43)}` : f.field);

function findingRow(f) {
  const needs = [f.only, f.flags].filter(Boolean).map((text) => el("span", "badge plain", text));
  const node = el("div", `row ${f.severity}`,
    el("div", "what",
      el("span", "who", el("span", "muted", `${f.kind} `), f.name, f.namespace && el("span", "muted", ` in ${f.namespace}`)),
      el("span", "how", needs, el("code", "", f.message ?? (fieldEnd(f) || f.difference)))),
    columns.length > 0 && birthCells(f));
  node.title = visible(`${f.kind} ${objectName(f)}\n${f.field} ${f.difference}`);
  node.id = `row-${f.position}`;
  const attributes = {
    "role": "option", "aria-selected": f === selected, "aria-posinset": f.position + 1, "aria-setsize": matching.length,
    "aria-label": `${f.severity}: ${f.kind} ${objectName(f)} ${f.field} ${f.difference}${f.born && `; ${f.origin} ${f.born}`}`,
  };
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.addEventListener("click", () => openFinding(f));
  return node;
}

function drawRows() {
  const height = rowHeight();
  const whole = printing || matchMedia("print").matches;
  byId("rows").style.height = `${rows.length * height}px`;
  const first = whole ? 0 : Math.max(0, Math.floor(list.scrollTop / height) - 5);
  const last = whole ? rows.length : Math.ceil((list.scrollTop + list.clientHeight) / height) + 5;
  byId("rows").replaceChildren(...rows.slice(first, last).map((row, i) => {
    const node = row.findings ? groupRow(row) : findingRow(row);
    node.style.top = `${(first + i) * height}px`;
    return node;
  }));
}

// select marks a finding's row and brings it into view. Without a finding, it marks none.
function select(f) {
  selected = f;
  const height = rowHeight();
  const top = rows.indexOf(f) * height;
  list.scrollTop = Math.max(Math.min(list.scrollTop, top - height), top + height - list.clientHeight);
  drawRows();
  list.setAttribute("aria-activedescendant", f ? `row-${f.position}` : "");
}

function buildGrid() {
  list.addEventListener("scroll", drawRows);
  new ResizeObserver(drawRows).observe(list);
  for (const name of ["beforeprint", "afterprint"]) {
    addEventListener(name, () => {
      printing = name === "beforeprint";
      drawRows();
    });
  }
  if (!columns.length) return;
  list.parentElement.classList.add("births");
  list.parentElement.style.setProperty("--cells", `${columns.length * (columns.length > 12 ? 14 : columns.length > 6 ? 20 : 48)}px`);
  byId("columns").append(axisLabels(columns, columns.length > 6 ? 0 : columns.length * 8));
  byId("key").append("Clusters born in each release:", legendItem("hit", "differ"), legendItem("harm", "are harmed"));
}
