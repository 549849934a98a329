package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// addFailures adds what only a failed hop leaves.
func (r runner) addFailures(ctx context.Context, s *scenario.Scenario, merged *finding.Report) error {
	failures := s.Failures()
	if failures == nil {
		merged.Notices = append(merged.Notices, "--paths failed added nothing: there is no hop that its applier can leave half done.")
		return nil
	}
	_, err := r.addDetour(ctx, failures, merged, func(_ *replay.Engine, f *finding.Finding) bool {
		f.Detour = finding.FailedUpgrade
		// The hop rules have seen each hop already, and an ID can differ here, where a release may occur twice.
		return !f.FromHopRule() && !hasLike(merged, f)
	})
	return err
}

func hasLike(report *finding.Report, f *finding.Finding) bool {
	return slices.ContainsFunc(report.Findings, func(known finding.Finding) bool {
		return known.Type == f.Type && known.ID == f.ID && slices.Equal(known.Path, f.Path) && finding.Text(known.Value) == finding.Text(f.Value)
	})
}

// addRollback adds what the way back from the target refuses, deletes or leaves.
func (r runner) addRollback(ctx context.Context, s *scenario.Scenario, merged *finding.Report) error {
	rollback, err := s.Rollback()
	if err != nil || rollback == nil {
		return err
	}
	target := s.Routes.Operations.Last()
	unknown, err := r.addDetour(ctx, rollback, merged, func(engine *replay.Engine, f *finding.Finding) bool {
		// Going back lowers images and takes back new values by its nature. What a rule says of both hops is told once.
		inherent := slices.Contains([]finding.Type{"image-downgraded", "value-ignored", "install-blocked"}, f.Type)
		if f.At == target.Name || f.FromHopRule() && (inherent || hasLike(merged, f)) {
			return false
		}
		retellForRollback(f, target.Name, engine.Shipped(target)[f.ID])
		return true
	})
	for _, u := range unknown {
		merged.Unknown = append(merged.Unknown, finding.Unknown{What: u.What + ", after the rollback", Why: u.Why})
	}
	merged.Normalize()
	return err
}

// addDetour merges those of a scenario's findings that keep passes, which may change them. It returns what the run left unknown.
func (r runner) addDetour(
	ctx context.Context, s *scenario.Scenario, merged *finding.Report, keep func(*replay.Engine, *finding.Finding) bool,
) ([]finding.Unknown, error) {
	engine, err := replay.New(s)
	if err != nil {
		return nil, err
	}
	report, err := engine.Report(ctx)
	if err != nil {
		return nil, err
	}
	kept := &finding.Report{Target: report.Target, Objects: report.Objects}
	for _, f := range report.Findings {
		if keep(engine, &f) {
			kept.Findings = append(kept.Findings, f)
		}
	}
	if r.verifier != nil {
		err = r.verifier.Verify(ctx, engine, kept)
	}
	merge(merged, kept, nil)
	return slices.DeleteFunc(report.Unknown, func(u finding.Unknown) bool { return slices.Contains(merged.Unknown, u) }), err
}

// retellForRollback points a finding at the target, since the release that the rollback
// reaches is out and cannot be mended. The manifests are the target's.
func retellForRollback(f *finding.Finding, target string, manifests []history.Manifest) {
	f.Key, f.Location, f.Detour = finding.NewKey(f.Key, scenario.RollbackPath), nil, finding.Rollback
	path, storedVersion := f.Path, f.Path.HasPrefix("status", "storedVersions")
	if storedVersion {
		path = object.Path{"spec", "versions"}
	}
	if len(manifests) > 0 {
		line, _ := history.Last(manifests).Locate(path)
		f.Location = &line
	}
	edit, warn := f.Fix.Edit, "say in the notes of "+target+" that it cannot be rolled back"
	f.Fix.Edit = nil
	f.Message = strings.ReplaceAll(f.Message, "the upgrade", "the rollback")
	if f.FromHopRule() {
		f.Cause.Summary += " It comes with the rollback to " + f.At + "."
	}
	switch f.Type {
	case finding.DataLoss:
		if edit == nil || edit.Op != finding.ShipAgain || f.Location == nil {
			return
		}
		f.Cause.Why = "A rollback deletes what the older release lacks, and everything in it goes too."
		f.Cause.Summary = fmt.Sprintf("Added in %s (%s). %s", target, f.Location, f.Cause.Why)
		f.Fix.Summary = "Give it the annotation " + edit.Path.Last() + ": " + fmt.Sprint(edit.Value) + " in " + target + ". Before rolling a cluster back, annotate it there."
		f.Fix.Edit = &finding.Edit{Op: finding.SetField, Path: edit.Path, Value: edit.Value}
	case finding.UpgradeBlocked:
		if f.Location != nil {
			f.Cause.Changed = &finding.Source{Release: target, Position: *f.Location}
			f.Cause.LastSet = f.Cause.Changed
			f.Cause.Summary = fmt.Sprintf("Brought about by %s (%s), which the rollback to %s would undo. %s", target, f.Location, f.At, f.Cause.Why)
		}
		f.Fix.Summary = "Keep it as " + f.At + " has it, or " + warn + "."
		if storedVersion {
			f.Fix.Summary = "Add the version in one release, and make it the storage version in a later one; or " + warn + "."
		} else if f.Fix.Command != "" {
			f.Fix.Summary += " To go back all the same, run the command first."
		}
	case "crd-incompatible":
		// Whatever the target adds to a CRD, going back takes away.
		f.Severity = finding.Low
	case finding.Orphan, finding.LeftoverField, finding.StaleValue, finding.MissingField, finding.MissingObject:
		f.Fix.Summary = "Repair it on each cluster that is rolled back, and say so in the notes of " + target + "."
	}
}
