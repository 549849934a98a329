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
  return el("div", "timeline", el("div", "appliers", owners), el("div", "cells", cells), axisLabels(columns, 90),
    el("div", "legend", used.map((state) => legendItem(state, meanings[state]))));
}

function consequenceStep(c) {
  return el("li", c.severity,
    el("span", "badge", c.rule), " ", el("strong", "", `${c.kind} ${objectName(c)}`),
    !c.certain && el("span", "muted", " (not certain)"), el("div", "", sentence(c.message)));
}

// chain goes from the change in the manifests to what it does to a cluster.
function chain(f) {
  const steps = [
    [f.story, ...(f.notes ?? []), f.cause.why].filter(Boolean).map((text) => el("li", "step", text)),
    f.born && el("li", "", "Clusters born in ", el("strong", "", f.born), " are affected.", f.route && el("div", "muted", `For example: ${f.route}`)),
    f.error && el("li", "", `The upgrade to ${f.at} fails:`, el("pre", "", f.error)),
    f.consequences.map(consequenceStep),
  ].flat().filter(Boolean);
  return steps.length ? el("ol", "chain", steps) : null;
}

function fix(f) {
  if (!f.fix.summary && !f.fix.command) return null;
  const command = f.fix.command && el("pre", "", f.fix.command);
  return el("div", "fix", el("p", "", f.fix.summary), f.where && el("p", "muted", el("code", "", f.where)), command);
}

function details(f) {
  const text = (v) => (v === null ? "unset" : scalar(v));
  return f.details?.length && el("pre", "", f.details.map((d) => `${d.path.join(".")}: ${text(d.value)}, fresh ${text(d.freshValue)}`).join("\n"));
}

function showDetail(f) {
  const pane = byId("detail");
  pane.className = f?.severity ?? "";
  pane.scrollTop = 0;
  if (!f) {
    pane.replaceChildren(el("p", "empty", groups.length ? "No finding matches the filters." : "No findings."));
    return;
  }
  const section = (title, body) => body && [el("h3", "", title), body];
  const tags = [f.rule ?? f.type, f.status !== "open" && f.status, f.uncertain && "uncertain"].filter(Boolean);
  pane.replaceChildren(el("div", "",
    el("div", "tags", el("span", "badge", f.severity), tags.map((tag) => el("span", "badge plain", tag)), el("code", "", f.id)),
    el("h2", "", el("span", "muted", `${f.kind} `), objectName(f)),
    el("p", "", f.field && el("code", "", f.field), " ", f.field && !f.message ? f.difference : sentence(f.difference)),
    f.suppressed?.reason && el("p", "muted", `${sentence(f.status)}: ${f.suppressed.reason}`),
    section("What each release ships", timeline(f)),
    section("From cause to consequence", chain(f)),
    section("Fix", fix(f)),
    section("Upgraded and fresh", compareObjects(f) ?? details(f))));
}
