// The pane that tells one finding's story.

function timeline(f) {
  if (!f.timeline?.length || !releases.length) return null;
  const meanings = {
    "set": f.path.length ? "has this value" : "ships the object",
    "other-value": "has another value",
    "unset": "lacks the field",
    "not-shipped": "lacks the object",
  };
  const stateOf = new Map();
  const appliers = [];
  for (const span of f.timeline) {
    const names = releases.slice(releases.indexOf(span.from), releases.indexOf(span.to) + 1);
    for (const name of names) stateOf.set(name, span.state);
    if (!appliers.length || appliers.at(-1).name !== span.applier) appliers.push({ name: span.applier, length: 0 });
    appliers.at(-1).length += names.length;
  }
  const states = Object.keys(meanings);
  const columns = buckets(releases);
  const cells = columns.map((bucket) => {
    const state = states.find((s) => bucket.some((name) => stateOf.get(name) === s)) ?? "not-shipped";
    return cell(state, bucket, meanings[state]);
  });
  const owners = appliers.map(({ name, length }) => {
    const node = el("span", "", name);
    node.style.flexGrow = length;
    return node;
  });
  const used = states.filter((state) => f.timeline.some((span) => span.state === state));
  return el("div", "timeline", el("div", "appliers", owners), el("div", "cells", cells), axisLabels(columns, byId("detail").clientWidth / 8),
    el("div", "legend", used.map((state) => legendItem(state, meanings[state]))));
}

const anchor = (f) => `#${encodeURIComponent(f.id)}`;

// link leads to another finding.
function link(f) {
  const node = el("a", "", `${f.kind} ${objectName(f)}`);
  node.href = anchor(f);
  return node;
}

function consequenceStep(c, f) {
  const asFinding = findings.find((other) => other.explainedBy?.includes(f.id) && other.rule === c.rule && other.kind === c.kind && objectName(other) === objectName(c));
  return el("li", c.severity,
    el("span", "badge", c.rule), " ", el("strong", "", asFinding ? link(asFinding) : `${c.kind} ${objectName(c)}`),
    c.born !== f.born && el("span", "muted", ` if born in ${c.born}`), !c.certain && el("span", "muted", " (not certain)"),
    el("div", "", sentence(c.message)));
}

// snippet is a line to paste into a shell.
const snippet = (caption, text) => el("div", "snippet", el("div", "caption", caption, copyButton("Copy", text)), el("pre", "", text));

// chain goes from the change in the manifests to what it does to a cluster of that birth, or of any.
function chain(f, birth) {
  const causes = findings.filter((other) => f.explainedBy?.includes(other.id));
  const consequences = f.consequences.filter((c) => !birth || (c.bornIn?.includes(birth) ?? true));
  const others = f.consequences.length - consequences.length;
  const steps = [
    causes.map((cause) => el("li", cause.severity, el("span", "badge", cause.rule ?? cause.type), " ", el("strong", "", link(cause)))),
    [f.story, f.cause.why, ...(f.notes ?? [])].filter(Boolean).map((text) => el("li", "step", text)),
    f.flags && el("li", "step", snippet("It needs these values. To see it, replay with:", f.flags)),
    f.born && el("li", "", `Clusters ${f.origin} `, el("strong", "", f.born), " are affected.",
      f.route && el("div", "muted", `For example: ${f.route}`)),
    !f.born && f.route && el("li", "step", `Route: ${f.route}`),
    f.error && el("li", "", f.at ? `The ${f.hop} to ${f.at} fails:` : "The error is:", el("pre", "", f.error)),
    consequences.map((c) => consequenceStep(c, f)),
    others > 0 && el("li", "step muted", `Clusters that were not born in ${birth} have ${count(others, "other consequence")}.`),
  ].flat().filter(Boolean);
  return steps.length ? el("ol", "chain", steps) : null;
}

function fix(f) {
  if (!f.fix.summary && !f.fix.command && !f.where) return null;
  const caption = el("span", f.fix.readOnly ? "badge passed" : "badge high", `This command ${f.effect}`);
  return el("div", "fix", el("p", "", f.fix.summary), f.where && el("p", "muted", el("code", "", f.where)), f.fix.command && snippet(caption, f.fix.command));
}

function details(f) {
  const text = (v) => (v === null ? "unset" : scalar(v));
  return f.details?.length && el("pre", "", f.details.map((d) => `${d.path.join(".")} is ${text(d.value)}, but ${text(d.freshValue)} on a fresh install`).join("\n"));
}

function fillPane(className, ...children) {
  const pane = byId("detail");
  // A link that is replaced must not take the keyboard's place with it.
  if (pane.contains(document.activeElement)) pane.focus({ preventScroll: true });
  pane.className = className;
  pane.scrollTop = 0;
  pane.replaceChildren(el("div", "", ...children));
}

const showMessage = (...parts) => fillPane("", el("p", "empty", parts));

function showFinding(f, birth) {
  const section = (title, body) => body && [el("h3", "", title), body];
  const tags = [f.rule ?? f.type, f.install && `install ${f.install}`, f.only, f.status !== "open" && f.status, f.uncertain && "uncertain"].filter(Boolean);
  const back = button("↑ Back to the list", () => byId("list").focus());
  back.id = "back";
  fillPane(f.severity, back,
    el("div", "tags", el("span", "badge", f.severity), tags.map((tag) => el("span", "badge plain", tag)),
      el("span", "link", el("code", "", f.id), copyButton("Copy link", new URL(anchor(f), location.href).href))),
    el("h2", "", el("span", "muted", `${f.kind} `), objectName(f)),
    f.message ? [f.field && el("p", "", el("code", "", f.field)), el("p", "", f.message)] :
      el("p", "", f.field ? el("code", "", f.field) : "It", ` ${f.difference}`),
    f.suppressed?.reason && el("p", "muted", `${sentence(f.status)}: ${f.suppressed.reason}`),
    section("What each release ships", timeline(f)),
    section("From cause to consequence", chain(f, birth)),
    section("Fix", fix(f)),
    section("The object", compareObjects(f) ?? details(f)));
}
