package report

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/russross/blackfriday/v2"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
)

func TestWording(t *testing.T) {
	for file, got := range map[string]string{
		"replay.txt":  render(t, sample(), Text, Options{}),
		"crowded.txt": render(t, crowded(fewFindings+1), Text, Options{Width: 80}),
		"audit.txt":   render(t, audited(), Text, Options{}),
		"replay.md":   render(t, sample(), Markdown, Options{}),
	} {
		matchFile(t, "testdata/"+file, got)
	}
}

func TestBookkeepingIsListedOnlyIfAskedForOrFailing(t *testing.T) {
	failing := sample()
	failing.FailOn = finding.Info
	for _, format := range []Format{Text, Markdown, SARIF} {
		lists := func(r *finding.Report, all bool) bool {
			return strings.Contains(render(t, r, format, Options{All: all}), "eee")
		}
		if lists(sample(), false) || !lists(sample(), true) || !lists(failing, false) {
			t.Errorf("%s: by default %t, with --all %t, with --fail-on info %t", format, lists(sample(), false), lists(sample(), true), lists(failing, false))
		}
	}
}

func TestEveryFormatSaysWhatAFindingNeeds(t *testing.T) {
	for _, format := range []Format{Text, Markdown, SARIF} {
		got := strings.Join(strings.Fields(render(t, varied(), format, Options{})+render(t, installed(), format, Options{})), " ")
		for _, want := range []string{
			"--set persistence.enabled=true", "only with argocd", "only on a rollback", "blocks the rollback to 1.0.0", "only after a failed upgrade", "1.1.0 (failed)",
			"release 0.9.0", "calls for a major version bump", "Network.config.openshift.io cluster", "Network.operator.openshift.io cluster",
		} {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %q", format, want)
			}
		}
		if !regexp.MustCompile(`(?i)install\W+shop/web`).MatchString(got) {
			t.Errorf("%s lacks the finding's install", format)
		}
	}
}

func TestARouteIsShortenedOnEachSideOfASkippedRelease(t *testing.T) {
	axis := history.NewAxis(strings.Split("abcdefghijkl", ""))
	if got, want := route(strings.Split("abcdeghijkl", ""), axis), "a → b → … → e → g → h → … → l"; got != want {
		t.Errorf("got %s", got)
	}
	axis = history.NewAxis(strings.Split("abcdefghijklmnopqrstuvwxyz", ""))
	if got, want := route(strings.Split("acegikmoqsuwy", ""), axis), "a → c → … → w → y"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestALongRouteKeepsItsDetour(t *testing.T) {
	axis := history.NewAxis([]string{"1", "2", "3", "4", "5"})
	if got, want := route([]string{"1", "2", "3 (failed)", "4", "5"}, axis), "1 → 2 → 3 (failed) → 4 → 5"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestColourOnlyAddsEscapes(t *testing.T) {
	coloured := render(t, sample(), Text, Options{Color: true})
	bare := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(coloured, "")
	if bare == coloured || bare != render(t, sample(), Text, Options{}) {
		t.Errorf("got\n%s", coloured)
	}
}

func TestHostileTextStaysTextInATerminal(t *testing.T) {
	for width := minWidth; width <= maxWidth; width++ {
		got := render(t, attacked(), Text, Options{All: true, Width: width})
		if strings.ContainsAny(got, "\x1b\u202e") || regexp.MustCompile(`(?m)^\s*::`).MatchString(got) || !strings.Contains(got, `\x1b[2J\u202e\n::error::x`) {
			t.Fatalf("got\n%s", got)
		}
	}
}

func TestHostileTextStaysTextInMarkdown(t *testing.T) {
	page := string(blackfriday.Run([]byte(render(t, attacked(), Markdown, Options{All: true}))))
	allowed := regexp.MustCompile(`</?(h3|p|ul|li|strong|details|summary|table|thead|tbody|tr|th|td)>|<code>[^<]*</code>`)
	if rest := allowed.ReplaceAllString(page, ""); strings.ContainsAny(rest, "<@\x1b") || !strings.Contains(page, "&lt;img src=x") {
		t.Errorf("got\n%s", rest)
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	r, long := crowded(5000), strings.Repeat("<", 5000)
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Name, f.Error, f.Cause.Summary, f.Fix.Summary = long, long, long, long
		if by := suppressors(); i%4 < len(by) {
			f.Suppressed = &finding.Suppression{By: by[i%4], Reason: long}
		}
		r.Notices, r.Unknown = append(r.Notices, long), append(r.Unknown, finding.Unknown{What: long})
	}
	if got := len(render(t, r, Markdown, Options{})); got > 65_536 {
		t.Errorf("%d bytes", got)
	}
}

func TestRanges(t *testing.T) {
	order := strings.Fields("4.1 4.2 4.3 4.9 4.10")
	for names, want := range map[string]string{
		"": "", "4.2": "4.2", "4.1 4.2 4.3": "4.1 to 4.3", "4.1 4.3 4.9 4.10": "4.1, 4.3 to 4.10", "4.1 9 4.2": "4.1, 9, 4.2",
	} {
		if got := Ranges(strings.Fields(names), order); got != want {
			t.Errorf("%q: got %q, want %q", names, got, want)
		}
	}
}

func TestALongTimelineKeepsASingleRelease(t *testing.T) {
	var names []string
	for i := range 400 {
		names = append(names, fmt.Sprint(i))
	}
	f := &finding.Finding{Timeline: []finding.Span{{From: "15", To: "15", State: finding.SpanSet}, {From: "16", To: "399", State: finding.SpanUnset}}}
	if got, want := timeline(f, history.NewAxis(names)), "·█"+strings.Repeat("─", maxCells-2); got != want {
		t.Errorf("got %s", got)
	}
}

func TestSavedJSONRendersAsTheRunDid(t *testing.T) {
	for _, r := range []*finding.Report{sample(), audited(), varied(), installed()} {
		saved, err := Parse("r.json", []byte("\ufeff"+render(t, r, JSON, Options{})))
		if err != nil {
			t.Fatal(err)
		}
		for _, format := range Formats() {
			if got := render(t, saved, format, Options{All: true}); got != render(t, r, format, Options{All: true}) {
				t.Errorf("%s differs:\n%s", format, got)
			}
		}
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "r.json:1: not JSON",
		"{\n\"schemaVersion\": 1,\n]":            "r.json:3: not JSON",
		`{"schemaVersion": 2, "findings": {}}`:   "upgrade vestige",
		`{"schemaVersion": 1, "results": []}`:    "lacks schemaVersion or findings",
		`{"schemaVersion": 1, "findings": [{}]}`: `finding 1: unknown severity ""`,
		"{\"schemaVersion\": 1,\n\"findings\": [{\"name\": 1}]}":  `r.json:2: not JSON as vestige writes it: unexpected number at "findings.`,
		`{"schemaVersion": 1, "findings": [{"severity": "low"}]}`: "is this a baseline",
	} {
		if _, err := Parse("r.json", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, r := range []*finding.Report{sample(), audited(), attacked()} {
		f.Add(render(f, r, JSON, Options{}))
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := Parse("r.json", []byte(text))
		if err != nil {
			return
		}
		for _, format := range Formats() {
			if strings.Contains(render(t, r, format, Options{All: true}), "\x1b") && format != HTML {
				t.Errorf("%s holds an escape character", format)
			}
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	r := crowded(5000)
	for _, format := range Formats() {
		b.Run(string(format), func(b *testing.B) {
			for b.Loop() {
				render(b, r, format, Options{})
			}
		})
	}
}
