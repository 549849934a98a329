// The upgraded and the fresh object as YAML, side by side. The two trees are
// walked together, so lines are aligned by field and no text diff is needed.

const isMap = (v) => v !== null && typeof v === "object" && !Array.isArray(v);
const isFilled = (v) => v !== null && typeof v === "object" && Object.keys(v).length > 0;
const own = (v, key) => (isMap(v) && Object.hasOwn(v, key) ? v[key] : undefined);

function scalar(v) {
  const bare = typeof v === "string" && /^[A-Za-z/][\w./:@-]*$/.test(v) && !/^(y|n|yes|no|on|off|true|false|null)$/i.test(v);
  const text = bare ? v : JSON.stringify(v);
  return text.length > 2000 ? `${text.slice(0, 2000)}…` : text;
}

// pairItems matches list items by name, else by content, else by position.
function pairItems(left, right) {
  const identity = (item) => JSON.stringify(own(item, "name") ?? item);
  const rightKeys = right.map(identity);
  const leftKeys = new Set(left.map(identity));
  const taken = new Set();
  const pairs = left.map((item, i) => {
    const key = identity(item);
    let j = rightKeys.findIndex((other, k) => other === key && !taken.has(k));
    if (j < 0 && i < right.length && own(item, "name") === undefined && !leftKeys.has(rightKeys[i]) && !taken.has(i)) j = i;
    taken.add(j);
    return [item, right[j]];
  });
  return pairs.concat(right.filter((_, j) => !taken.has(j)).map((item) => [undefined, item]));
}

// namesItem reports whether a path segment, such as "name=web" or "0", means this item.
function namesItem(segment, item, index) {
  if (segment === String(index)) return true;
  return isMap(item) && segment.split(",").every((part) => {
    const [key, ...value] = part.split("=");
    return String(item[key]) === value.join("=");
  });
}

// alignChildren adds the lines below two values. path is what is left of the
// finding's path: null once the walk has left it, and empty inside the field.
function alignChildren(lines, sides, indent, path) {
  const step = (matches) => (path === null || path.length === 0 ? path : matches(path[0]) ? path.slice(1) : null);
  const keys = new Set(sides.flatMap((v) => (isMap(v) ? Object.keys(v) : [])).sort());
  for (const key of keys) {
    align(lines, `${key}:`, sides.map((v) => own(v, key)), indent, step((segment) => segment === key));
  }
  pairItems(...sides.map((v) => (Array.isArray(v) ? v : []))).forEach((pair, i) => {
    align(lines, "-", pair, indent, step((segment) => namesItem(segment, pair[0] ?? pair[1], i)));
  });
}

function align(lines, label, sides, indent, path) {
  const focus = path?.length === 0;
  const start = lines.length;
  if (label !== "-" || !sides.every((v) => v === undefined || isFilled(v))) {
    const texts = sides.map((v) => (v === undefined ? "" : indent + label + (isFilled(v) ? "" : ` ${scalar(v)}`)));
    lines.push({ texts, focus, parent: path !== null });
    alignChildren(lines, sides, `${indent}  `, path);
    return;
  }
  // An item's dash goes on its first line, on each side.
  alignChildren(lines, sides, `${indent}  `, path);
  for (const side of [0, 1]) {
    const first = lines.slice(start).find((line) => line.texts[side]);
    if (first) first.texts[side] = `${indent}- ${first.texts[side].slice(indent.length + 2)}`;
  }
}

function lineRow(line) {
  const className = `${line.texts[0] === line.texts[1] ? "" : "differs"} ${line.focus ? "focus" : ""}`;
  return el("tr", className, line.texts.map((text) => {
    const td = el("td", "", text);
    // A wrapped line goes on under its own text, not at the margin.
    td.style.setProperty("--hang", `${text.length - text.trimStart().length + 2}ch`);
    return td;
  }));
}

// foldRow stands for hidden lines, and shows them a few hundred at a time.
function foldRow(lines) {
  const batch = 400;
  const td = el("td", "", button(`show ${lines.length} more lines`, () => {
    row.replaceWith(...lines.slice(0, batch).map(lineRow), ...(lines.length > batch ? [foldRow(lines.slice(batch))] : []));
    byId("detail").focus({ preventScroll: true });
  }));
  td.colSpan = 2;
  const row = el("tr", "fold", td);
  return row;
}

// foldedRows shows the finding's field, its parents and a line on either side.
function foldedRows(lines) {
  const differs = (line) => line?.focus && line.texts[0] !== line.texts[1];
  const wanted = lines.some(differs) ? differs : (line) => line?.focus;
  const rows = [];
  let hidden = [];
  const flush = () => {
    rows.push(...(hidden.length > 2 ? [foldRow(hidden)] : hidden.map(lineRow)));
    hidden = [];
  };
  lines.forEach((line, i) => {
    const shown = lines.length <= 6 || (line.parent && !line.focus) || [-1, 0, 1].some((d) => wanted(lines[i + d]));
    if (shown && rows.length < 60) {
      flush();
      rows.push(lineRow(line));
    } else {
      hidden.push(line);
    }
  });
  flush();
  return rows;
}

function compareObjects(f) {
  const sides = [f.upgradedObject, f.freshObject].map((key) => own(data.objects, key));
  if (!sides[0] && !sides[1]) return null;
  const lines = [];
  alignChildren(lines, sides, "", f.path);
  const titles = [f.type === "upgrade-blocked" ? "Before the upgrade" : "Upgraded cluster", "Fresh install"];
  const heads = titles.map((title, i) => el("th", "", title, !sides[i] && el("span", "muted", ": no such object")));
  return el("table", "compare", el("thead", "", el("tr", "", heads)), el("tbody", "", foldedRows(lines)));
}
