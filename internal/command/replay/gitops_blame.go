package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/gitops"
)

// maxUndone bounds the changed values that are taken back one by one, each for a replay.
const maxUndone = 12

// blame finds the line of the repository that brings each finding about.
type blame struct {
	*gate
	// hop is the replay of the last hop alone, and undone that of the hop less each changed value.
	hop    *finding.Report
	undone map[string]*finding.Report
}

// reopenRepeated counts harm that the last hop does although an earlier one did the same.
func (b *blame) reopenRepeated(report *finding.Report) {
	if b.hop == nil {
		return
	}
	for _, f := range b.hop.Findings {
		if !isHarm(&f) || f.At != history.WorkingTreeName || f.Suppressed != nil {
			continue
		}
		same := func(other finding.Finding) bool { return other.Type == f.Type && other.ID == f.ID }
		known := slices.IndexFunc(report.Findings, same)
		if known >= 0 && !slices.ContainsFunc(report.Findings, func(other finding.Finding) bool { return same(other) && other.Suppressed == nil }) {
			f.Key, f.Timeline, f.Upgraded, f.Fresh = report.Findings[known].Key, nil, "", ""
			report.Findings[known] = f
		}
	}
}

// spareReverts lowers a refusal that only a cluster meets on which somebody forced the last, refused change through.
func (b *blame) spareReverts(ctx context.Context, report *finding.Report) {
	isRefusal := func(f finding.Finding) bool { return f.Type == finding.UpgradeBlocked && counts(&f) }
	n := len(b.past)
	if n < 2 || !slices.ContainsFunc(report.Findings, isRefusal) {
		return
	}
	last, skipping := b.trial(ctx, b.past[n-2], b.past[n-1]), b.trial(ctx, b.past[n-2], b.target)
	for i := range report.Findings {
		if f := &report.Findings[i]; isRefusal(*f) && like(last, f) != nil && skipping != nil && like(skipping, f) == nil {
			f.Severity, f.Uncertain = finding.Low, true
			f.Cause.Summary += fmt.Sprintf(" It takes back commit %s, which was refused too, so it is refused only where the object was created again since.", b.past[n-1].Commit)
		}
	}
}

// retell points a finding at the repository, and says what its owner can do.
func (b *blame) retell(ctx context.Context, f *finding.Finding) {
	t, before := b.target, b.before()
	line, isNewSource := t.SourceLine(before, f.Location)
	inRepository := f.Location != nil && strings.HasSuffix(line.File, f.Location.File) && line.Line == f.Location.Line
	wayBack := ""
	switch key, isValue := b.value(ctx, f, isNewSource); {
	case strings.HasPrefix(f.Error, gitops.ErrPostRenderer.Error()):
		const why = "helm-controller runs the post-renderers over what the chart renders, and stops if one fails."
		line, f.Message, f.Cause = t.Line("spec", "postRenderers"), "its patches do not fit what the chart renders", finding.Cause{Summary: why, Why: why}
		f.Fix.Summary = "Change the patch as the error asks."
	case f.Type == finding.ValueIgnored:
		line = t.ValueLine(f.Path)
		f.Fix.Summary, _, _ = strings.Cut(f.Fix.Summary, " For the chart's authors:")
	case before == nil || f.Suppressed != nil:
	case before.Flux.Target != t.Flux.Target:
		line, wayBack = t.ChangedLine(before), "Keep the release's name and namespaces, or move its data first."
		if f.Type == finding.DataLoss && t.Tool == finding.Flux {
			f.Cause.Why = "When a release's name or namespace changes, helm-controller uninstalls it and installs it again, and everything in this object goes too."
			f.Cause.Summary, f.Fix.Summary = f.Cause.Why, ""
		}
	case isValue:
		line, wayBack = t.ValueLine(key), fmt.Sprintf("Take back the change to the value %s.", key)
	case !isNewSource:
		line = t.ChangedLine(before)
	case !inRepository && before.Version() != t.Version():
		wayBack = fmt.Sprintf("Stay on %s until you have read the chart's upgrade notes.", before.Version())
	}
	f.Location = &line
	if inRepository {
		return
	}
	// The edit and the advice are for the chart's own files.
	f.Fix.Edit = nil
	switch {
	case f.Type == finding.UpgradeBlocked && f.Is("helm.sh", "Release") && strings.HasPrefix(f.Fix.Summary, "Change your values"):
		f.Fix.Summary = "Change your values as the error asks."
	case wayBack != "" && f.Fix.Summary == "":
		f.Fix.Summary = wayBack
	case wayBack != "" && (isHarm(f) || f.FromHopRule()):
		f.Fix.Summary = wayBack + " To go on, through the chart's values or in the chart: " + f.Fix.Summary
	}
}

// value returns the changed value without which the hop is free of a finding. If the chart is the same, the first one will do.
func (b *blame) value(ctx context.Context, f *finding.Finding, isNewSource bool) (object.Path, bool) {
	before := b.before()
	if before == nil || !counts(f) || f.Type == finding.ValueIgnored {
		return nil, false
	}
	changes := object.Diff(object.Object(before.Values), object.Object(b.target.Values), nil)
	for _, d := range changes[:min(len(changes), maxUndone)] {
		if like(b.hop, f) == nil {
			break
		}
		if without := b.without(ctx, before, d.Path); without != nil && like(without, f) == nil && len(without.Unread) <= len(b.hop.Unread) {
			return d.Path, true
		}
	}
	if len(changes) == 0 || isNewSource {
		return nil, false
	}
	return changes[0].Path, true
}

func (b *blame) without(ctx context.Context, before *gitops.Revision, key object.Path) *finding.Report {
	report, known := b.undone[key.String()]
	if !known {
		old, _ := object.Object(before.Values).At(key)
		target := *b.target
		target.Values = history.Values(object.Object(target.Values).WithAt(key, old))
		report = b.trial(ctx, before, &target)
		b.undone[key.String()] = report
	}
	return report
}
