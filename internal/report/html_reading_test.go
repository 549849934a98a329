package report

import (
	"fmt"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// changed returns the sample after an edit to it and to its worst finding.
func changed(edit func(*finding.Report, *finding.Finding)) *finding.Report {
	r := sample()
	edit(r, &r.Findings[0])
	return r
}

func addressTests() []pageTest {
	crds := changed(func(r *finding.Report, _ *finding.Finding) {
		for _, key := range []string{"crd1", "crd2"} {
			r.Findings = append(r.Findings, finding.Finding{Key: key, Type: finding.StaleValue, Severity: finding.Low, ID: object.ID{Group: object.CRDGroup, Kind: object.CRDKind, Name: "a.b.c"}})
		}
	})
	return []pageTest{
		{"reloads on the finding that a search found", sample(), "", func(p tab) {
			p.click("#row-2")
			p.press(toSearch + "password")
			p.do(chromedp.Reload())
			p.expect("#detail h2", "Secret shop/db")
			p.is(`document.getElementById("search").value`, "password")
		}},
		{"goes back to the finding before", sample(), "#ddd", func(p tab) {
			p.click("#row-1")
			p.click("#row-2")
			p.eval("history.back()")
			p.awaitFinding("Secret shop/db")
			p.eval("history.back()")
			p.awaitFinding("ConfigMap shop/old")
		}},
		{"says that it lacks an ID", sample(), "#%zz", func(p tab) {
			p.expect("#detail", "no finding with the ID %zz")
			p.is(`document.querySelector("[aria-selected=true]")`, "null")
			p.press(kb.Escape + kb.ArrowDown)
			p.expect("#detail h2", "Namespace shop")
		}},
		{"follows a link to a folded finding", crds, "#crd2", func(p tab) { p.expect("#detail", "This CRD has 1 more finding") }},
		{"follows a link past filters that hide it", sample(), "#bbb?kind=Namespace", func(p tab) { p.expect("#detail h2", "Secret shop/db") }},
		{"keeps menus and rows alike after a visit elsewhere", sample(), "", func(p tab) {
			p.choose("#kind", "S")
			// A page with this listener is loaded anew, and not taken from the browser's cache.
			p.eval(`addEventListener("unload", () => {})`)
			p.do(chromedp.Navigate("data:text/html,elsewhere"))
			p.eval("setTimeout(() => history.back())")
			p.awaitFinding("Secret shop/db")
			p.is(`document.getElementById("kind").value`, "Secret")
			p.expect("#count", "1 of 5")
		}},
	}
}

func filterTests() []pageTest {
	written := changed(func(_ *finding.Report, f *finding.Finding) {
		f.WrittenBy = []finding.Writer{{Manager: "cluster-policy"}}
	})
	byBirth := changed(func(_ *finding.Report, f *finding.Finding) {
		f.Consequences = append(f.Consequences, finding.Consequence{Rule: "pod-refused", ID: f.ID, Severity: finding.High, BornIn: []string{"2.0"}})
	})
	return []pageTest{
		{"counts what the filters leave, and narrows to a severity", sample(), "", func(p tab) {
			p.choose("#birth", "1")
			p.expect("#severities button", "1 critical|1 high|1 medium|0 low|0 bookkeeping")
			p.click("#severities .critical")
			p.expect("#count", "1 of 5")
			p.expect("[role=option]", "Namespace shop")
			p.click("#clear")
			p.expect("#count", "4 of 5")
			p.is(`document.getElementById("birth").value`, "")
		}},
		{"finds a writer, and bookkeeping", written, "", func(p tab) {
			p.press(toSearch + "cluster-policy")
			p.expect("#count", "1 of 5")
			p.click("#clear")
			p.press(toSearch + "eee")
			p.expect("#detail", "9007199254740993")
		}},
		{"says that filters hide a match", sample(), "#?kind=Secret&search=aaa", func(p tab) {
			p.expect("#detail", "The filters hide 1 matching finding.")
			p.click("#detail button")
			p.expect("#detail h2", "Namespace shop")
		}},
		{"gives consequences by birth", byBirth, "", func(p tab) {
			p.expect(".chain", "Deployment shop/web if born in 1.0")
			p.expect(".chain", "Namespace shop if born in 2.0")
			p.choose("#birth", "2")
			p.is(`[...document.querySelectorAll(".chain .badge")].map((e) => e.textContent)`, "pod-refused")
			p.expect(".chain", "1 other consequence")
		}},
		{"leads from an install to its findings, and from those to their cause", installed(), "", func(p tab) {
			p.expect("#installs tbody tr:first-child > *", "shop/web|helm|nginx|2.1.0|-|-|1 high")
			p.click("#installs button")
			p.expect("#count", "1 of 4")
			p.expect(".tags", "install shop/web")
			p.click(".chain a")
			p.awaitFinding("Namespace shop")
			p.expect(".chain a", "Deployment shop/web")
		}},
	}
}

func layoutTests() []pageTest {
	longNames := crowded(30)
	for i := range longNames.Findings {
		longNames.Findings[i].Name = fmt.Sprint("openshift-controller-manager-operator-", i)
	}
	return []pageTest{
		{"fits a phone", longNames, "", func(p tab) {
			p.do(chromedp.EmulateViewport(400, 800), chromedp.Reload())
			p.is(`[document.documentElement, ...document.querySelectorAll(".row")].some((e) => e.scrollWidth > e.clientWidth)`, "false")
			p.is(`[...document.querySelectorAll(".who")].some((e) => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight + 1)`, "false")
			p.click("#row-1")
			p.is(`document.querySelector("#detail h2").getBoundingClientRect().bottom < innerHeight / 2`, "true")
			p.click("#back")
			p.is(`document.getElementById("row-1").getBoundingClientRect().top > 0`, "true")
		}},
		{"prints every row", crowded(123), "", func(p tab) {
			p.eval(`addEventListener("beforeprint", () => { window.printed = document.querySelectorAll("[role=option]").length; })`)
			if _, err := chromedp.Run(p.ctx, chromedp.PrintToPDF()); err != nil {
				p.Fatal(err)
			}
			p.is("window.printed", "123")
		}},
	}
}

// pasted returns what a Copy button puts on the clipboard.
func (p tab) pasted(button string) string {
	p.Helper()
	p.eval(`addEventListener("copy", () => { window.copied = String(getSelection()); })`)
	p.click(button)
	p.expect(button+":focus", "Copied")
	return p.eval("window.copied")
}

func detailTests() []pageTest {
	deep := changed(func(r *finding.Report, f *finding.Finding) {
		spec := func(limit string) object.Object {
			item := map[string]any{"a": "1", "b": "2", "c": "3", "d": "4", "e": "5", "name": "v1"}
			item["schema"] = map[string]any{"replicas": map[string]any{"a": "1", "b": "2", "c": "3", "d": "4", "e": "5", "maximum": limit}}
			return object.Object{"versions": []any{item}}
		}
		f.Path, r.Objects["old"], r.Objects["new"] = object.Path{"versions"}, spec("five"), spec("nine")
	})
	elsewhere := changed(func(r *finding.Report, _ *finding.Finding) { r.TargetRoot = "/home/someone/releases/5.0" })
	// A rule's words are shown beside every finding of it, also one that is beyond doubt.
	everyRule := &finding.Report{}
	for _, r := range rule.All() {
		everyRule.Findings = append(everyRule.Findings, finding.Finding{
			Key: r.ID, Rule: r.ID, Severity: r.Severity, Message: "seen", Cause: finding.Cause{Why: r.Why}, Fix: finding.Fix{Summary: r.Fix},
		})
	}
	everyRule.Normalize()
	return []pageTest{
		{"does not doubt a pod that is seen to fail, and shows no backticks", everyRule, "#" + rule.PodWillNotStart, func(p tab) {
			p.expect("#detail", "runAsNonRoot")
			p.is(`document.getElementById("detail").textContent.includes("certain")`, "false")
			p.is(`findings.filter((f) => { show(f); return document.body.innerText.includes("\x60"); }).map((f) => f.id)`, "")
		}},
		{"copies a command and a link", sample(), "#aaa?kind=Namespace", func(p tab) {
			p.expect(".fix .caption", "This command changes the cluster")
			if got := p.pasted(".fix .copy"); got != sample().Findings[0].Fix.Command {
				p.Errorf("copied %q", got)
			}
			p.is(`"file://" + location.pathname + "#aaa"`, p.pasted(".link .copy"))
		}},
		{"says that a plan changes nothing", installed(), "", func(p tab) { p.expect(".fix .caption", "This command changes nothing") }},
		{"tells namesakes apart by group", installed(), "", func(p tab) {
			p.expect(".who", "Deployment web in shop|Network.config.openshift.io cluster|Network.operator.openshift.io cluster")
		}},
		{"keeps the names above a change in a folded diff", deep, "", func(p tab) {
			p.expect(".compare .fold", "more lines")
			for _, name := range []string{"versions:", "name: v1", "schema:", "replicas:", "maximum: five"} {
				p.expect(".compare td", name)
			}
		}},
		{"keeps its maker's folders to itself", elsewhere, "", func(p tab) {
			p.is(`document.querySelector(".fix code").textContent`, "ns.yaml:4")
			p.is(`document.documentElement.outerHTML.includes("someone")`, "false")
		}},
		{"shows what each finding needs, and what is unread", varied(), "", func(p tab) {
			p.expect(".verdict.incomplete", "Incomplete")
			p.expect("#unread[open]", "release 0.9.0: it needs values")
			p.expect("#bump", "calls for a major version bump")
			p.expect(".scope", "tried 4 other configurations")
			p.expect(".how .badge", "--set persistence.enabled=true|only with argocd|only on a rollback|only after a failed upgrade")
			p.expect(".chain", "Clusters from 1.0.0")
			if got := p.pasted(".chain .copy"); got != "--set persistence.enabled=true" {
				p.Errorf("copied %q", got)
			}
			p.click("#row-2")
			p.expect(".chain", "The rollback to 1.0.0 fails")
		}},
		{"does not call an incomplete run clean", &finding.Report{Unread: varied().Unread}, "", func(p tab) { p.expect("#detail", "in what could be read") }},
	}
}
