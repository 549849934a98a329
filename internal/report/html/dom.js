// The report's data, and the one way in which text gets into the page.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const releases = data.releases ?? [];
const births = data.births ?? [];
const groups = data.groups ?? [];
const findings = groups.flatMap((group) => group.findings);

// Control characters and direction overrides are shown, not obeyed.
const visible = (text) => text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

// el builds an element. Strings become text nodes, so no markup is ever parsed.
function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat(2)) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

function button(label, onClick) {
  const node = el("button", "", label);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

// copyButton copies text as the page shows it. The clipboard API would not work on a CI server's plain HTTP.
function copyButton(label, text) {
  const node = button(label, () => {
    const source = el("textarea", "", text);
    node.after(source);
    source.select();
    node.textContent = document.execCommand("copy") ? "Copied" : "Cannot copy";
    source.remove();
    node.focus();
    setTimeout(() => { node.textContent = label; }, 2000);
  });
  node.className = "copy";
  node.setAttribute("aria-live", "polite");
  return node;
}

const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
const objectName = (id) => (id.namespace ? `${id.namespace}/${id.name}` : id.name);
const sentence = (text) => text && text[0].toUpperCase() + text.slice(1);

// buckets splits releases into columns; in a long history several share one.
function buckets(names) {
  const size = Math.ceil(names.length / 48);
  const out = [];
  for (let i = 0; i < names.length; i += size) out.push(names.slice(i, i + size));
  return out;
}

function cell(className, bucket, meaning) {
  const node = el("span", `cell ${className}`);
  node.title = `${bucket.length > 1 ? `${bucket[0]} to ${bucket.at(-1)}` : bucket[0]}: ${meaning}`;
  return node;
}

// axisLabels names columns, turning the names upright if they would not fit in room characters.
function axisLabels(columns, room) {
  // One long name can borrow room from its neighbours.
  const longest = columns.map((bucket) => bucket[0].length).sort((a, b) => b - a)[columns.length > 2 ? 1 : 0];
  const every = Math.ceil(columns.length / 24);
  const upright = (longest + 1) * columns.length > room;
  return el("div", `cells labels${upright ? " upright" : ""}`, columns.map((bucket, i) => el("div", "", i % every === 0 && el("span", "", bucket[0]))));
}

const legendItem = (className, text) => el("span", "", el("span", `cell ${className}`), text);
