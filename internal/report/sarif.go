package report

import (
	"cmp"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

// GitHub's limits.
const (
	maxSARIFResults = 25_000
	maxSARIFText    = 1024
)

// writeSARIF leaves out bookkeeping and accepted findings unless all are asked
// for, since GitHub ignores suppressions and would raise an alert for each.
func writeSARIF(w io.Writer, o *outline, checkout fs.FS) error {
	r := o.Report
	run := sarif.NewRunWithInformationURI("vestige", "https://github.com/vestige-k8s/vestige")
	invocation := sarif.NewInvocation().WithExecutionSuccessful(len(r.Unread) == 0 || r.AllowIncomplete)
	notify := func(level, text string) {
		invocation.AddToolExecutionNotification(sarif.NewNotification().WithLevel(level).WithMessage(sarifMessage(text)))
	}
	var listed []*finding.Finding
	for i := range r.Findings {
		f := &r.Findings[i]
		accepted := f.Suppressed != nil && f.Suppressed.By != finding.AlreadyReleased
		if o.all || !accepted && (f.Severity != finding.Info || r.FailOn == finding.Info) {
			listed = append(listed, f)
		}
	}
	if len(listed) > maxSARIFResults {
		listed = listed[:maxSARIFResults]
		notify("warning", "Only the worst 25,000 findings are listed; -o json holds all.")
	}
	hashes := newLineHashes(checkout)
	neighbours := o.neighbours(listed)
	for _, f := range listed {
		o.addResult(run, f, neighbours[f]).WithPartialFingerprints(o.fingerprints(f, hashes))
	}
	if advice := o.bumpAdvice(); advice != "" {
		notify("warning", Safe(advice))
	}
	for _, u := range r.Unread {
		level := "error"
		if r.AllowIncomplete {
			level = "warning"
		}
		notify(level, Safe("Unread: "+u.What+": "+u.Why))
	}
	for _, u := range r.Unknown {
		notify("warning", Safe("Unknown: "+u.What+": "+u.Why))
	}
	for _, notice := range r.Notices {
		notify("note", Safe(notice))
	}
	log := sarif.NewReport()
	log.AddRun(run.AddInvocation(invocation))
	return WriteJSON(w, log)
}

// fingerprints gives the finding's ID, and the one key by which GitHub tracks an alert.
// Its upload action warns of a hash that is not its own, and fills in one that is missing.
func (o *outline) fingerprints(f *finding.Finding, hashes *lineHashes) map[string]string {
	const lineHash = "primaryLocationLineHash"
	prints := map[string]string{"vestigeId/v1": f.Key}
	position, isFile := o.sarifPosition(f)
	switch {
	case !isFile:
		prints[lineHash] = f.Key + ":1"
	case f.Is("", "Secret"):
		// A short value could be worked out from the hash.
	default:
		if hash := hashes.at(position); hash != "" {
			prints[lineHash] = hash
		}
	}
	return prints
}

// neighbours names, for each finding, the others of its rule at its line. They have one
// fingerprint, so whichever of them GitHub shows must tell of the rest.
func (o *outline) neighbours(findings []*finding.Finding) map[*finding.Finding]string {
	names := map[*finding.Finding]string{}
	for _, alike := range partition(findings, func(f *finding.Finding) string {
		position, _ := o.sarifPosition(f)
		return ruleID(f) + " " + position.String()
	}) {
		shown := alike[:min(len(alike), maxListed+1)]
		for _, f := range alike {
			var others []string
			for _, other := range shown {
				if other != f {
					others = append(others, subject(other))
				}
			}
			if more := len(alike) - 1 - len(others); more > 0 {
				others = append(others, words.More(more))
			}
			names[f] = strings.Join(others, "; ")
		}
	}
	return names
}

func (o *outline) addResult(run *sarif.Run, f *finding.Finding, neighbours string) *sarif.Result {
	id := ruleID(f)
	if run.GetRuleIndex(id) < 0 {
		text := func(s string) *sarif.MultiformatMessageString {
			return sarif.NewMultiformatMessageString().WithText(finding.Clip(s, maxSARIFText))
		}
		// A saved report may name a rule that only a later vestige has.
		r, _ := rule.Find(id)
		run.AddRule(id).WithName(id).WithShortDescription(text(cmp.Or(r.Title, id))).WithFullDescription(text(cmp.Or(r.Why, id))).WithHelp(text(cmp.Or(r.Fix, id)))
	}
	result := run.CreateResultForRule(id).WithLevel(sarifLevel(f)).WithMessage(sarifMessage(o.describe(f, neighbours))).AddLocation(o.sarifLocation(f))
	result.WithProperties(&sarif.PropertyBag{Properties: sarif.Properties{"id": f.Key, "severity": f.Severity}})
	if s := f.Suppressed; s != nil {
		result.AddSuppression(sarif.NewSuppression().WithKind("external").WithJustification(cmp.Or(s.Reason, suppressorText(s.By))))
	}
	return result
}

func sarifLevel(f *finding.Finding) string {
	switch {
	case f.Suppressed != nil || !f.Severity.AtLeast(finding.Medium):
		return "note"
	case f.Severity == finding.Medium:
		return "warning"
	}
	return "error"
}

// sarifMessage keeps users' text from being read as an embedded link.
func sarifMessage(text string) *sarif.Message {
	if strings.Contains(text, "](") {
		text = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`).Replace(text)
	}
	return sarif.NewTextMessage(text)
}

// describe tells a whole finding in a few lines.
func (o *outline) describe(f *finding.Finding, neighbours string) string {
	lines := []string{statement(f)}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, label+": "+text)
		}
	}
	add("Severity", string(f.Severity))
	add("Install", f.Install)
	add("With", f.Flags())
	add("Error", f.Error)
	add("Clusters", o.affected(f))
	add("Route", route(f.Via, o.releases))
	add("Cause", cause(f))
	for _, note := range o.notes(f) {
		add("Note", note)
	}
	consequences, _ := first(f.Consequences, maxItems, false)
	for _, c := range consequences {
		add("Consequence", consequenceText(c))
	}
	add("Fix", f.Fix.Summary)
	add("ID", tag(f))
	add("Also found here", neighbours)
	for i := range lines {
		lines[i] = Safe(lines[i])
	}
	return strings.Join(lines, "\n")
}

// sarifPosition finds a line that exists, or GitHub would not show the result.
// With no files at all, as in an audit, it names the object.
func (o *outline) sarifPosition(f *finding.Finding) (position object.Position, isFile bool) {
	position, isFile = o.location(f)
	// A line of a packaged subchart is in no file of the repository.
	if anchor := o.TargetAnchor; anchor != nil && (!isFile || strings.Contains(position.File, ".tgz/")) {
		position, isFile = object.Position{File: path.Join(o.TargetRoot, anchor.File), Line: anchor.Line}, true
	} else if !isFile {
		position = object.Position{File: path.Join("cluster", f.Namespace, f.Kind, f.Name)}
	}
	position.Line = max(position.Line, 1)
	return position, isFile
}

func (o *outline) sarifLocation(f *finding.Finding) *sarif.Location {
	position, _ := o.sarifPosition(f)
	uri := url.URL{Path: position.File}
	if path.IsAbs(position.File) {
		uri.Scheme = "file"
	}
	return sarif.NewLocationWithPhysicalLocation(sarif.NewPhysicalLocation().
		WithArtifactLocation(sarif.NewSimpleArtifactLocation(uri.String())).
		WithRegion(sarif.NewSimpleRegion(position.Line, position.Line).WithStartColumn(1).WithEndColumn(2))).
		AddLogicalLocation(sarif.NewLogicalLocation().WithKind("resource").WithFullyQualifiedName(subject(f)))
}
