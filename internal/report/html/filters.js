// Which findings the reader has asked for: the search, the severities and the menus.

// Each menu, and the values that a finding has for it.
const menus = {
  install: (f) => (f.install ? [f.install] : []),
  type: (f) => [f.rule ?? f.type],
  kind: (f) => [f.kind],
  birth: (f) => f.bornIn ?? [],
  status: (f) => [f.status],
};
const fields = ["search", ...Object.keys(menus)];
const chips = new Map();
const isPressed = (chip) => chip.getAttribute("aria-pressed") === "true";

// The controls are the only record of the filters, so the two cannot disagree.
function readFilters() {
  const filters = new URLSearchParams(fields.map((id) => [id, byId(id).value]).filter(([, value]) => value));
  for (const [severity, chip] of chips) if (isPressed(chip)) filters.append("severity", severity);
  return filters;
}

function setFilters(query) {
  const filters = new URLSearchParams(query);
  for (const id of fields) {
    byId(id).value = filters.get(id) ?? "";
    if (byId(id).selectedIndex < 0) byId(id).value = "";
  }
  for (const [severity, chip] of chips) chip.setAttribute("aria-pressed", filters.getAll("severity").includes(severity));
}

function haystack(f) {
  return (f.haystack ??= [f.id, f.folded, f.severity, f.rule, f.type, f.kind, f.group, objectName(f), f.install, f.field, f.difference, f.error, f.where,
    f.flags, f.notes, f.cause.summary, f.cause.why, f.fix.summary, f.suppressed?.reason, f.consequences.map((c) => [c.rule, c.name, c.message])].flat(2).join("\n").toLowerCase());
}

// filterFindings returns those that match the search, those of them that the menus leave, and those of these that are shown.
function filterFindings() {
  const filters = readFilters();
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.entries(menus).filter(([id]) => filters.has(id));
  const severities = filters.getAll("severity");
  const found = findings.filter((f) => words.every((word) => haystack(f).includes(word)));
  const left = found.filter((f) => chosen.every(([id, values]) => values(f).includes(filters.get(id))));
  // Bookkeeping stays out of the way, unless it is asked for or is all that there is.
  const bookkeeping = data.all || words.length > 0 || left.every((f) => f.severity === "info");
  const shown = left.filter((f) => (severities.length ? severities.includes(f.severity) : bookkeeping || f.severity !== "info"));
  return { found, left, shown };
}

function drawFilters(left) {
  for (const [severity, chip] of chips) {
    chip.textContent = `${left.filter((f) => f.severity === severity).length} ${severity === "info" ? "bookkeeping" : severity}`;
  }
  byId("clear").hidden = !String(readFilters());
}

function buildFilters(onChange) {
  for (const severity of ["critical", "high", "medium", "low", "info"].filter((s) => findings.some((f) => f.severity === s))) {
    const chip = button("", () => {
      chip.setAttribute("aria-pressed", !isPressed(chip));
      onChange();
    });
    chip.className = severity;
    chips.set(severity, chip);
  }
  byId("severities").append(...chips.values());
  for (const [id, values] of Object.entries(menus)) {
    const options = id === "birth" ? births : [...new Set(findings.flatMap(values))].sort();
    byId(id).append(...options.map((value) => new Option(visible(value), value)));
    byId(id).hidden = options.length < (id === "install" ? 1 : 2);
  }
  byId("filters").hidden = !findings.length;
  byId("filters").addEventListener("input", onChange);
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
}
