package admit

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// Findings returns the report as findings, for the exit status and the formats that
// all commands share. A pod that is refused or cannot start is high; one that may not
// start, or that no SCC checks, is low.
func (r *Report) Findings() *finding.Report {
	out := &finding.Report{Checked: summary(r), ObjectCount: len(r.Results), Unread: r.Unread, Notices: r.Notices}
	for i := range r.Results {
		result := &r.Results[i]
		out.Unknown = append(out.Unknown, result.Unknown...)
		if result.Starts != podsecurity.StartsYes || result.Bypassed {
			out.Findings = append(out.Findings, result.finding())
		}
	}
	out.Normalize()
	return out
}

func (r *Result) finding() finding.Finding {
	f := finding.Finding{
		ID: r.ID, Rule: rule.PodRefused, Severity: finding.High, Message: r.Why, Location: &r.Position,
		Uncertain: r.Starts == podsecurity.StartsUnknown,
	}
	if r.Allowed && r.Starts != podsecurity.StartsNo {
		f.Severity = finding.Low
	}
	switch {
	case r.Starts == podsecurity.StartsYes:
		f.Rule, f.Message = rule.SCCBypassed, "its namespace skips SCC admission, so nothing is checked or filled in"
	case r.StoppedBy == podsecurity.StageKubelet:
		f.Rule = rule.PodWillNotStart
		if len(r.Kubelet) > 0 {
			f.Location = &r.Kubelet[max(0, slices.IndexFunc(r.Kubelet, func(k KubeletFault) bool { return k.Certain }))].Position
		}
	case !r.Allowed:
		if i := slices.IndexFunc(r.Candidates, func(c Candidate) bool { return len(c.Errors) > 0 }); i >= 0 {
			fault := &r.Candidates[i].Errors[0]
			f.Path, f.Location = fault.Path, &fault.Position
		}
	}
	if r.Deployment != "" {
		f.Message = "deployment " + r.Deployment + ": " + f.Message
	}
	var remedies []string
	for _, remedy := range r.Suggestion.Remedies {
		remedies = append(remedies, remedy.Summary)
	}
	f.Fix.Summary = strings.Join(remedies, "; or ")
	f.Key = finding.NewKey(f.Rule, r.Group, r.Kind, r.Namespace, r.Name, r.Deployment)
	return f
}
