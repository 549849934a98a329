package audit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/check/severity"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

var credential = regexp.MustCompile(`(?i)(password|passwd|token|secret|api_?key|access_?key|private_?key|credentials?)$`)

// redact drops a Secret's values, and those that a custom resource or an annotation names as a credential.
func redact(f *finding.Finding) {
	_, isText := cmp.Or(f.Value, f.FreshValue).(string)
	if object.IsSecretValue(f.ID, f.Path) || isText && !f.Path.HasPrefix("data") && credential.MatchString(f.Path.Last()) {
		f.Value, f.FreshValue, f.Redacted = nil, nil, true
		f.Fix.Command, f.Fix.Edit = "", nil
	}
}

// rated returns a difference as a finding without a cause.
func (d difference) rated() finding.Finding {
	f := finding.Finding{Type: finding.StaleValue, ID: d.live.ID(), Path: d.Path, Value: d.Left, FreshValue: d.Right}
	if d.Left == nil {
		f.Type = finding.MissingField
	} else if d.Right == nil {
		f.Type = finding.LeftoverField
	}
	f.Severity = severity.Of(severity.Difference{Finding: &f, Kept: d.Left, Wanted: d.Right, Object: d.live})
	redact(&f)
	return f
}

// origin is the manifest that last shipped something, and the release that it is part of.
type origin struct {
	release  string
	manifest history.Manifest
}

// blame gives a finding its cause. The zero origin stands for a revision whose record is gone.
func (o origin) blame(f *finding.Finding, why string) {
	// The ID is the one that a replay gives the same difference.
	f.Rule, f.Key, f.Cause.Why = rule.Residue, f.KeyWith("0", finding.Text(f.Value)), why
	if o.release == "" {
		f.Cause.Summary = "Helm wrote it, and no revision that is still recorded ships it. " + why
		return
	}
	line, _ := o.manifest.Locate(f.Path)
	f.Cause.LastSet = &finding.Source{Release: o.release, Position: line}
	f.Cause.Defaulted = len(f.Path) > 0 && !o.manifest.Object.HasSpelling(f.Path)
	f.Cause.Summary = fmt.Sprintf("Last shipped in %s (%s). %s", o.release, line, why)
}

func orphan(live object.Object, from origin, why string) finding.Finding {
	f := finding.Finding{Type: finding.Orphan, ID: live.ID()}
	kept := live.Annotation("helm.sh/resource-policy") == "keep"
	f.Severity = severity.Of(severity.Difference{Finding: &f, Object: live, ByDesign: kept || snapshot.Finished(live)})
	if !kept && (f.Kind == "RoleBinding" || f.Kind == "ClusterRoleBinding") {
		f.Severity = finding.Medium
	}
	from.blame(&f, why)
	return f
}

// drift words a difference that the tool did not make. Source names what the object is compared with.
func (a *auditor) drift(d difference, source string) finding.Finding {
	f := d.rated()
	switch f.Type {
	case finding.MissingField:
		f.Message = fmt.Sprintf("the field is missing, though %s sets it%s", source, setTo(f.FreshValue))
	case finding.LeftoverField:
		f.Message = fmt.Sprintf("the field is set%s, though %s does not set it", setTo(f.Value), source)
	default:
		f.Message = fmt.Sprintf("the field is set%s, though %s sets it%s", setTo(f.Value), source, cmp.Or(setTo(f.FreshValue), " to another value"))
	}
	f.Type, f.Rule, f.Key = "", rule.Drift, finding.NewKey(rule.Drift, f.Group, f.Kind, f.Namespace, f.Name, f.Path.String())
	f.Cause = finding.Cause{Summary: f.Message, Why: a.rules[rule.Drift].Why}
	f.WrittenBy = ownership.Writers(d.live, d.Path)
	if d.Left == nil {
		f.WrittenBy = nil
	}
	// Without managedFields a controller may have written it, and without a schema the server may have dropped it.
	f.Uncertain = d.Left != nil && d.by == byNobody || d.Left == nil && !a.comparer.knowsSchema(d.live)
	scaled := slices.Equal(d.Path, object.Path{"spec", "replicas"}) && d.Left != int64(0)
	if (scaled || f.Uncertain && d.Left == nil) && f.Severity.AtLeast(finding.Medium) {
		f.Severity = finding.Low
	}
	return f
}

// setTo quotes a short scalar whole, as the mask could not tell a part of one. It is "" for any other value.
func setTo(value any) string {
	const limit = 100
	switch value.(type) {
	case nil, map[string]any, []any:
		return ""
	}
	if text := finding.Text(value); len(text) <= limit {
		return " to " + text
	}
	return ""
}

// gone is the drift of an object that has been deleted.
func (a *auditor) gone(id object.ID, source string) finding.Finding {
	f := finding.Finding{Type: finding.MissingObject, ID: id, Message: "it is gone, though " + source + " has it"}
	f.Severity = severity.Of(severity.Difference{Finding: &f})
	f.Type, f.Rule, f.Key = "", rule.Drift, finding.NewKey(rule.Drift, id.Group, id.Kind, id.Namespace, id.Name, "")
	f.Cause = finding.Cause{Summary: f.Message, Why: a.rules[rule.Drift].Why}
	return f
}
