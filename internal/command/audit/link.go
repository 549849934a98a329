package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// linker ties failures to the findings that explain them.
type linker struct {
	report   *finding.Report
	observed *observed
	rootUID  map[string]bool
	byRule   map[string][]*finding.Finding
	byObject map[object.ID][]*finding.Finding
	// causes holds what explains each finding.
	causes map[*finding.Finding][]*finding.Finding

	blameUntracked func(f *finding.Finding, operator object.ID)
}

func (a *auditor) link() {
	a.report.Normalize() // so that consequences come in a repeatable order
	l := linker{
		report: a.report, observed: a.observed, rootUID: a.rootUID, blameUntracked: a.blameUntracked,
		byRule: map[string][]*finding.Finding{}, byObject: map[object.ID][]*finding.Finding{}, causes: map[*finding.Finding][]*finding.Finding{},
	}
	for i := range a.report.Findings {
		f := &a.report.Findings[i]
		l.byRule[f.Rule], l.byObject[f.ID] = append(l.byRule[f.Rule], f), append(l.byObject[f.ID], f)
	}
	l.linkWorkloads()
	quiet := l.rateBypasses()
	for _, operator := range l.byRule[rule.OperatorDegraded] {
		l.linkOperator(operator)
	}
	a.report.Findings = slices.DeleteFunc(a.report.Findings, func(f finding.Finding) bool { return f.Rule == rule.PodBypassed && quiet[f.Namespace] })
}

func (l linker) on(id object.ID, rules ...string) []*finding.Finding {
	var found []*finding.Finding
	for _, f := range l.byObject[id] {
		if slices.Contains(rules, f.Rule) {
			found = append(found, f)
		}
	}
	return found
}

// bypassOf returns the findings on a namespace's run-level label: the bypass, and the residue that it is.
func (l linker) bypassOf(namespace string) []*finding.Finding {
	found := l.on(object.NamespaceID(namespace), rule.SCCBypassed)
	for _, f := range l.on(object.NamespaceID(namespace), rule.Residue) {
		if len(found) > 0 && slices.Equal(f.Path, found[0].Path) {
			found = append(found, f)
		}
	}
	return found
}

func (l linker) explain(effect *finding.Finding, causes ...*finding.Finding) {
	for _, cause := range causes {
		if slices.Contains(l.causes[effect], cause) {
			continue
		}
		if len(l.causes[effect]) == 0 {
			effect.Cause.Summary = fmt.Sprintf("Explained by %s on %s (%s).", cause.Rule, cause.ID, cause.Key)
		}
		l.causes[effect], effect.ExplainedBy = append(l.causes[effect], cause), append(effect.ExplainedBy, cause.Key)
		c := finding.Consequence{Rule: effect.Rule, ID: effect.ID, Severity: effect.Severity, Certain: !effect.Uncertain, Message: effect.Message}
		// What was seen replaces what replay predicted.
		if cause.Rule == rule.Residue {
			cause.Consequences = slices.DeleteFunc(cause.Consequences, func(old finding.Consequence) bool { return old.Rule == c.Rule && old.ID == c.ID })
		}
		cause.Consequences = append(cause.Consequences, c)
	}
}

func (l linker) linkWorkloads() {
	for _, f := range slices.Concat(l.byRule[rule.PodWillNotStart], l.byRule[rule.PodRefused], l.byRule[rule.ContainerFailing]) {
		if f.Rule == rule.PodWillNotStart && !l.rootUID[f.Key] {
			l.explain(f, l.bypassOf(f.Namespace)...)
		}
		if f.Rule == rule.PodRefused {
			l.explain(f, l.on(object.NamespaceID(f.Namespace), rule.UIDRangeMissing, rule.UIDRangeInvalid)...)
		}
		for _, cause := range l.on(f.ID, rule.ReferenceGone, rule.Residue) {
			predicted := slices.ContainsFunc(cause.Consequences, func(c finding.Consequence) bool { return c.Rule == f.Rule })
			if predicted || f.Rule == rule.ContainerFailing && cause.Severity.AtLeast(finding.Medium) {
				l.explain(f, cause)
			}
		}
	}
}

// rateBypasses lowers the platform's own bypasses, unless they are residue or stop a pod, and returns their namespaces.
func (l linker) rateBypasses() map[string]bool {
	quiet := map[string]bool{}
	for _, bypass := range l.byRule[rule.SCCBypassed] {
		switch found := l.bypassOf(bypass.Name); {
		case len(found) > 1:
			residue := found[1]
			bypass.Cause.Summary, bypass.Cause.LastSet, bypass.Cause.DroppedIn = residue.Cause.Summary, residue.Cause.LastSet, residue.Cause.DroppedIn
			bypass.ExplainedBy = []string{residue.Key}
		case l.observed.isPlatform(bypass.Name) && len(bypass.Consequences) == 0 && bypass.Cause.LastSet == nil:
			quiet[bypass.Name] = true
			bypass.Severity = finding.Low
			bypass.Cause.Why = "OpenShift runs some of its own namespaces without SCC admission, so that they can start before it does."
			bypass.Fix = finding.Fix{Summary: "None is needed if the release still ships the label; --history tells whether it does."}
		}
	}
	for _, pod := range l.byRule[rule.PodBypassed] {
		if bypass := l.on(object.NamespaceID(pod.Namespace), rule.SCCBypassed); len(bypass) > 0 && !quiet[pod.Namespace] {
			l.explain(pod, bypass...)
		} else if l.observed.isPlatform(pod.Namespace) {
			pod.Severity = finding.Low
		}
	}
	return quiet
}

// linkOperator looks for the cause among the objects that the message names, and the failing pods in the operator's namespaces.
func (l linker) linkOperator(operator *finding.Finding) {
	m := mentionsIn(operator.Message)
	var causes []*finding.Finding
	for i := range l.report.Findings {
		f := &l.report.Findings[i]
		related := slices.Contains(l.observed.operators[cmp.Or(f.Namespace, f.Name)], operator.ID)
		switch f.Rule {
		case rule.UntrackedObject:
			if blamesManagers(operator.Message) && m.names(f.ID) {
				l.blameUntracked(f, operator.ID)
				causes = slices.Insert(causes, 0, f)
			}
		case rule.PodWillNotStart, rule.PodRefused, rule.ContainerFailing, rule.ReferenceGone, rule.UIDRangeMissing, rule.UIDRangeInvalid:
			if f.At == "" && f.Severity.AtLeast(finding.Medium) && (related || m.names(f.ID)) {
				causes = slices.Concat(causes, l.causes[f], []*finding.Finding{f})
			}
		case rule.Residue, rule.ServiceGone:
			if f.Severity.AtLeast(finding.Medium) && m.names(f.ID) {
				causes = append(causes, f)
			}
		}
	}
	l.explain(operator, causes...)
}
