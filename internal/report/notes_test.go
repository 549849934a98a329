package report

import (
	"regexp"
	"strings"
	"testing"

	"github.com/russross/blackfriday/v2"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// breaking is a sample whose target refuses the hop from the release before it.
func breaking(declared finding.BumpSize) *finding.Report {
	r := sample()
	r.VersionBump = &finding.VersionBump{From: "4.0", To: "4.1", Declared: declared, Breaking: finding.MajorBump}
	for i := range r.Findings {
		if f := &r.Findings[i]; f.Type == finding.UpgradeBlocked {
			f.Suppressed, f.At, f.BornIn = nil, r.Target, []string{"3.0", "4.0"}
			f.Cause.Why, f.Fix = "The field is immutable.", finding.Fix{Summary: "Delete it first.", Command: finding.Kubectl("delete", f.ID, "--cascade=orphan")}
		}
	}
	return r
}

func TestNotesWording(t *testing.T) {
	matchFile(t, "testdata/notes.md", render(t, breaking(finding.MinorBump), Notes, Options{}))
	matchFile(t, "testdata/varied-notes.md", render(t, varied(), Notes, Options{}))
}

func TestNotesForThoseWhoRunTheInstall(t *testing.T) {
	gitOps, preflight := breaking(finding.NoBump), breaking(finding.NoBump)
	gitOps.Target, gitOps.Installs, preflight.Upgrade = "working-tree", []finding.Install{{Name: "web", Namespace: "shop"}}, &finding.Upgrade{}
	for i := range gitOps.Findings {
		gitOps.Findings[i].Install = "shop/web"
	}
	for want, r := range map[string]*finding.Report{"### Before you merge: shop/web\n": gitOps, "### Before you upgrade\n": preflight} {
		got := render(t, r, Notes, Options{})
		if !strings.Contains(got, want) || regexp.MustCompile(`# From |to working-tree|your version|first installed`).MatchString(got) {
			t.Errorf("want %q and no words for a chart's users in\n%s", want, got)
		}
	}
}

func TestHostileTextStaysTextInNotes(t *testing.T) {
	page := string(blackfriday.Run([]byte(render(t, attacked(), Notes, Options{All: true}))))
	allowed := regexp.MustCompile(`</?(h2|h3|p|ul|li|strong|pre)>|<code[^>]*>[^<]*</code>`)
	if rest := allowed.ReplaceAllString(page, ""); strings.ContainsAny(rest, "<@\x1b") || !strings.Contains(page, "&lt;img src=x") {
		t.Errorf("got\n%s", rest)
	}
}

func TestTheSummaryAsksForALargerBump(t *testing.T) {
	released := breaking(finding.MinorBump)
	released.Findings = sample().Findings
	for want, r := range map[string]*finding.Report{
		"major version bump, but 4.0 to 4.1 is a minor bump": breaking(finding.MinorBump),
		"but the version is still 4.1":                       breaking(finding.NoBump),
	} {
		if got := newOutline(r, false).bumpAdvice(); !strings.Contains(got, want) || !strings.Contains(render(t, r, Text, Options{}), "calls for") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, r := range []*finding.Report{breaking(finding.MajorBump), released} {
		if got := newOutline(r, false).bumpAdvice(); got != "" {
			t.Errorf("got %q", got)
		}
	}
}
