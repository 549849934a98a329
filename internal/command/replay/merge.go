package replay

import (
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// merge adds another run's report, so that each finding is there once. One that both have
// is passed to both, which may change the known one; if that is nil, the known one stays as it is.
func merge(into, from *finding.Report, both func(known *finding.Finding, other finding.Finding)) {
	for _, f := range from.Findings {
		switch i := slices.IndexFunc(into.Findings, func(known finding.Finding) bool { return known.Key == f.Key }); {
		case i < 0:
			into.Findings = append(into.Findings, f)
		case both != nil:
			both(&into.Findings[i], f)
		}
	}
	for _, notice := range from.Notices {
		if !slices.Contains(into.Notices, notice) {
			into.Notices = append(into.Notices, notice)
		}
	}
	into.Unknown, into.Unread = append(into.Unknown, from.Unknown...), append(into.Unread, from.Unread...)
	into.ObjectCount = max(into.ObjectCount, from.ObjectCount)
	maps.Copy(into.Objects, from.Objects)
	into.Normalize()
}

// outweighs reports whether one run's finding does more to fail the gate than another's.
func outweighs(f, other *finding.Finding) bool {
	if (f.Suppressed == nil) != (other.Suppressed == nil) {
		return f.Suppressed == nil
	}
	return f.Severity.Rank() < other.Severity.Rank()
}
