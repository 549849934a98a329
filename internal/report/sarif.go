package report

import (
	"cmp"
	"io"
	"net/url"
	"path"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// GitHub's limits.
const (
	maxSARIFResults = 25_000
	maxSARIFText    = 1024
)

// writeSARIF leaves out bookkeeping and accepted findings unless all are asked
// for, since GitHub ignores suppressions and would raise an alert for each.
func writeSARIF(w io.Writer, r *finding.Report, options Options) error {
	o := newOutline(r)
	run := sarif.NewRunWithInformationURI("vestige", "https://github.com/vestige-k8s/vestige")
	invocation := sarif.NewInvocation().WithExecutionSuccessful(len(r.Unread) == 0 || r.AllowIncomplete)
	notify := func(level, text string) {
		invocation.AddToolExecutionNotification(sarif.NewNotification().WithLevel(level).WithMessage(sarifMessage(text)))
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		accepted := f.Suppressed != nil && f.Suppressed.By != finding.AlreadyReleased
		if !options.All && (accepted || f.Severity == finding.Info && r.FailOn != finding.Info) {
			continue
		}
		if len(run.Results) == maxSARIFResults {
			notify("warning", "Only the worst 25,000 findings are listed; -o json holds all.")
			break
		}
		o.addResult(run, f)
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

func (o *outline) addResult(run *sarif.Run, f *finding.Finding) {
	id := ruleID(f)
	if run.GetRuleIndex(id) < 0 {
		text := func(s string) *sarif.MultiformatMessageString {
			return sarif.NewMultiformatMessageString().WithText(finding.Clip(s, maxSARIFText))
		}
		// A saved report may name a rule that only a later vestige has.
		r, _ := rule.Find(id)
		run.AddRule(id).WithName(id).WithShortDescription(text(cmp.Or(r.Title, id))).WithFullDescription(text(cmp.Or(r.Why, id))).WithHelp(text(cmp.Or(r.Fix, id)))
	}
	result := run.CreateResultForRule(id).WithLevel(sarifLevel(f)).WithMessage(sarifMessage(o.describe(f))).AddLocation(o.sarifLocation(f))
	// GitHub tracks an alert by this one key, and a line's own hash would not survive an edit.
	result.WithPartialFingerprints(map[string]string{"primaryLocationLineHash": f.Key + ":1"})
	result.WithProperties(&sarif.PropertyBag{Properties: sarif.Properties{"id": f.Key, "severity": f.Severity}})
	if s := f.Suppressed; s != nil {
		result.AddSuppression(sarif.NewSuppression().WithKind("external").WithJustification(cmp.Or(s.Reason, suppressorText(s.By))))
	}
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
func (o *outline) describe(f *finding.Finding) string {
	lines := []string{statement(f)}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, label+": "+text)
		}
	}
	add("Severity", string(f.Severity))
	add("Error", f.Error)
	add("Clusters born in", o.releases.Ranges(f.BornIn))
	add("Cause", cause(f))
	for _, note := range notes(f) {
		add("Note", note)
	}
	consequences, _ := first(f.Consequences, maxItems, false)
	for _, c := range consequences {
		add("Consequence", consequenceText(c))
	}
	add("Fix", f.Fix.Summary)
	for i := range lines {
		lines[i] = Safe(lines[i])
	}
	return strings.Join(lines, "\n")
}

// sarifLocation finds a line that exists, or GitHub would not show the result.
// With no files at all, as in an audit, it names the object.
func (o *outline) sarifLocation(f *finding.Finding) *sarif.Location {
	position, ok := o.location(f)
	// A line of a packaged subchart is in no file of the repository.
	if anchor := o.TargetAnchor; anchor != nil && (!ok || strings.Contains(position.File, ".tgz/")) {
		position = object.Position{File: path.Join(o.TargetRoot, anchor.File), Line: anchor.Line}
	} else if !ok {
		position = object.Position{File: path.Join("cluster", f.Namespace, f.Kind, f.Name)}
	}
	uri := url.URL{Path: position.File}
	if path.IsAbs(position.File) {
		uri.Scheme = "file"
	}
	line := max(position.Line, 1)
	return sarif.NewLocationWithPhysicalLocation(sarif.NewPhysicalLocation().
		WithArtifactLocation(sarif.NewSimpleArtifactLocation(uri.String())).
		WithRegion(sarif.NewSimpleRegion(line, line).WithStartColumn(1).WithEndColumn(2))).
		AddLogicalLocation(sarif.NewLogicalLocation().WithKind("resource").WithFullyQualifiedName(subject(f)))
}
