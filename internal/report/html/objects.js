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

// align adds one field or item. A line's heads is the range of lines that it names, which cannot be read without it.
function align(lines, label, sides, indent, path) {
  const focus = path?.length === 0;
  const start = lines.length;
  if (label !== "-" || !sides.every((v) => v === undefined || isFilled(v))) {
    const texts = sides.map((v) => (v === undefined ? "" : indent + label + (isFilled(v) ? "" : ` ${scalar(v)}`)));
    lines.push({ texts, focus, label, indent });
    alignChildren(lines, sides, `${indent}  `, path);
    lines[start].heads = [start, lines.length];
    return;
  }
  // An item's dash goes on its first line, on each side.
  alignChildren(lines, sides, `${indent}  `, path);
  const item = lines.slice(start);
  const heads = item.filter((line) => line.label === "name:" && line.indent === `${indent}  `);
  for (const side of [0, 1]) {
    const first = item.find((line) => line.texts[side]);
    if (!first) continue;
    first.texts[side] = `${indent}- ${first.texts[side].slice(indent.length + 2)}`;
    heads.push(first);
  }
  for (const line of heads) line.heads = [start, lines.length];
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

// foldedRows shows what differs in the finding's field, the lines that name it, and a line on either side.
function foldedRows(lines) {
  const differs = (line) => line.texts[0] !== line.texts[1];
  const wanted = [(line) => line.focus && differs(line), (line) => line.focus].find((test) => lines.some(test)) ?? differs;
  const anyWanted = ([from, to]) => lines.slice(Math.max(from, 0), to).some(wanted);
  const rows = [];
  let hidden = [];
  const flush = () => {
    rows.push(...(hidden.length > 2 ? [foldRow(hidden)] : hidden.map(lineRow)));
    hidden = [];
  };
  lines.forEach((line, i) => {
    if (rows.length < 60 && (lines.length <= 6 || anyWanted([i - 1, i + 2]) || (line.heads && anyWanted(line.heads)))) {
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
  const titles = [f.at ? `Before the ${f.hop}` : `After the ${f.hop}`, "Fresh install"];
  const heads = titles.map((title, i) => el("th", "", title, !sides[i] && el("span", "muted", ": no such object")));
  const table = el("table", "compare", el("thead", "", el("tr", "", heads)), el("tbody", "", foldedRows(lines)));
  // A deep field scrolls sideways, rather than wrap at every few letters.
  table.style.setProperty("--depth", lines.reduce((depth, line) => (line.focus && line.texts[0] !== line.texts[1] ? Math.max(depth, line.indent.length) : depth), 0));
  return el("div", "sideways", table);
}
