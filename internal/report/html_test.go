package report

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

func startBrowser(t *testing.T) context.Context {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1440, 900), chromedp.WSURLReadTimeout(2*time.Minute))
	// Chromium's sandbox does not start as root.
	if os.Getuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("cannot start Chromium; is it installed? %v", err)
	}
	return ctx
}

// tab is one report in the browser. Its test fails on any console message or request.
type tab struct {
	*testing.T
	ctx context.Context
}

func openTab(browser context.Context, t *testing.T, r *finding.Report, fragment string) tab {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, []byte(render(t, r, HTML, Options{})), 0o600); err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var faults []any
	var requests []string
	ctx, stop := chromedp.NewContext(browser, chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, e.ExceptionDetails.Exception.Description)
		case *runtime.EventConsoleAPICalled:
			faults = append(faults, e.Type)
		case *log.EventEntryAdded:
			faults = append(faults, e.Entry.Text)
		case *network.EventRequestWillBeSent:
			requests = append(requests, e.Request.URL)
		}
	}))
	t.Cleanup(func() {
		stop()
		mu.Lock()
		defer mu.Unlock()
		requests = slices.DeleteFunc(requests, func(url string) bool { return strings.HasPrefix(url, "data:") })
		if len(faults) > 0 || len(slices.Compact(requests)) != 1 {
			t.Errorf("console: %v; requests, of which the page itself is one: %v", faults, requests)
		}
	})
	page := tab{t, ctx}
	page.do(chromedp.Navigate("file://" + path + fragment))
	return page
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

func (p tab) eval(script string) string {
	p.Helper()
	got, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		p.Fatal(err)
	}
	return got
}

// expect checks that the elements that match hold the text, joined by "|".
func (p tab) expect(selector, want string) {
	p.Helper()
	got := p.eval(`[...document.querySelectorAll("` + selector + `")].map((e) => e.textContent).join("|")`)
	if !strings.Contains(got, want) {
		p.Errorf("%s holds %q, want %q", selector, got, want)
	}
}

func (p tab) is(script, want string) {
	p.Helper()
	if got := p.eval(script); got != want {
		p.Errorf("%s is %q, want %q", script, got, want)
	}
}

// await waits for what follows a change of address. While a page loads, a script can fail.
func (p tab) await(condition string) {
	p.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if met, _ := chromedp.Run(p.ctx, chromedp.Evaluate[bool](condition)); met {
			return
		}
	}
	p.Fatalf("never true: %s", condition)
}

func (p tab) awaitFinding(name string) {
	p.Helper()
	p.await(`document.querySelector("#detail h2")?.textContent === "` + name + `"`)
}

func (p tab) choose(menu, keys string) {
	p.Helper()
	p.do(chromedp.Focus(chromedp.CSS(menu)))
	p.press(keys)
}

func (p tab) click(selector string) { p.Helper(); p.do(chromedp.Click(chromedp.CSS(selector))) }
func (p tab) press(keys string)     { p.Helper(); p.do(chromedp.KeyEvent(keys)) }

// toSearch deletes the slash again: chromedp types a key's character even if the page took the key.
const toSearch = "/" + kb.Backspace

type pageTest struct {
	name     string
	report   *finding.Report
	fragment string
	check    func(tab)
}

func TestHTMLInABrowser(t *testing.T) {
	browser := startBrowser(t)
	for _, test := range slices.Concat(basicTests(), addressTests(), filterTests(), layoutTests(), detailTests()) {
		t.Run(test.name, func(t *testing.T) { test.check(openTab(browser, t, test.report, test.fragment)) })
	}
}

func basicTests() []pageTest {
	return []pageTest{
		{"opens on the worst finding", sample(), "", func(p tab) {
			p.expect("#count", "4 of 5")
			p.expect("#detail h2", "Namespace shop")
			p.expect(".chain", "pod-will-not-start Deployment shop/web")
			p.expect(".compare .focus td", `openshift.io/run-level: "1"|`)
			p.expect(".fix", "kubectl label")
			if got := p.eval(`[...document.querySelectorAll("#row-0 .cell, .timeline .cells .cell")].map((e) => e.classList[1])`); got != "harm,hit,,,set,set,unset,unset,unset" {
				p.Errorf("births and timeline are %s", got)
			}
		}},
		{"filters and opens a finding", sample(), "", func(p tab) {
			p.click("#row-2")
			p.expect("#detail", "field is immutable")
			p.click("#severities .info")
			p.expect("#count", "1 of 5")
			p.expect("#detail", "9007199254740993")
			p.click("#clear")
			p.choose("#birth", "3")
			p.expect("#count", "1 of 5")
			p.expect("#detail h2", "Secret shop/db")
			p.do(chromedp.SendKeys(chromedp.CSS("#search"), "nothing"))
			p.expect("#detail", "No finding matches")
		}},
		{"works by keyboard alone", sample(), "", func(p tab) {
			p.press(toSearch + "shop/" + kb.ArrowDown + kb.ArrowDown + kb.Enter)
			p.expect("#count", "3 of 5")
			p.expect("#detail:focus h2", "Deployment shop/web")
			p.press(kb.Escape + kb.End)
			p.expect("#detail", "Waived: the notes say to delete it")
		}},
		{"follows a link to hidden bookkeeping", sample(), "#eee", func(p tab) { p.expect("#detail", "9007199254740993") }},
		{"switches between light and dark", sample(), "", func(p tab) {
			const background = "getComputedStyle(document.body).backgroundColor"
			before := p.eval(background)
			if p.click("#theme"); p.eval(background) == before {
				p.Errorf("the background stays %s", before)
			}
		}},
		{"keeps hostile text as text", attacked(), "", func(p tab) {
			for _, selector := range []string{"h1", "#notices", "#unread", "#installs", ".snippet", "#row-0", "#detail h2", ".chain", ".fix", ".compare"} {
				p.expect(selector, "</script><img src=x onerror=alert(1)>")
			}
			if got := p.eval("[document.images.length, document.scripts.length]"); got != "0,2" {
				p.Errorf("images and scripts: %s", got)
			}
		}},
		{"draws only the rows in view of 5,000", crowded(5000), "", func(p tab) {
			p.press(toSearch + kb.Enter + kb.End)
			p.expect("[aria-selected=true]", "cm-4999")
			if p.eval(`document.querySelectorAll(".row").length < 50`) != "true" {
				p.Error("rows out of view are drawn")
			}
			p.press(toSearch + "cm-123")
			p.expect("#count", "11 of 5000")
		}},
		{"shows an audit", audited(), "", func(p tab) { p.expect("#detail", "Written by kubectl (Update)") }},
		{"shows a clean run", &finding.Report{}, "", func(p tab) { p.expect("#detail", "No findings.") }},
	}
}
