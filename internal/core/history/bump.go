package history

import (
	"cmp"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// Bump says how far the version moves between two releases; nil if either has none.
// Where tags and Chart.yaml disagree, the larger step counts.
func Bump(from, to *Release) *finding.VersionBump {
	byName, byChart := bumpBetween(from.Name, to.Name), bumpBetween(from.ChartVersion, to.ChartVersion)
	// A chart that stays at 0.0.x gets its version from the tag when it is packaged.
	if v, ok := ParseVersion(to.ChartVersion); ok && v.Number(0)+v.Number(1) == 0 && byChart != nil && byChart.Declared == finding.NoBump {
		return cmp.Or(byName, bumpBetween(from.Name, from.Name), byChart)
	}
	if byName != nil && byChart != nil && !byChart.AnnouncesBreak() && (byName.AnnouncesBreak() || byName.Declared.Rank() > byChart.Declared.Rank()) {
		return byName
	}
	return cmp.Or(byChart, byName)
}

func bumpBetween(from, to string) *finding.VersionBump {
	before, okBefore := ParseVersion(from)
	after, okAfter := ParseVersion(to)
	if !okBefore || !okAfter {
		return nil
	}
	bump := &finding.VersionBump{From: from, To: to, Declared: finding.PatchBump, Breaking: finding.MajorBump}
	if before.Number(0) == 0 {
		bump.Breaking = finding.MinorBump
	}
	// 2.0.0-rc.1 is still on the way to 2.0.0.
	unfinished := before.Pre != "" && before.Number(2) == 0
	switch {
	case after.Compare(before) <= 0:
		bump.Declared = finding.NoBump
	case after.Number(0) > before.Number(0), unfinished && before.Number(1) == 0:
		bump.Declared = finding.MajorBump
	case after.Number(1) > before.Number(1), unfinished:
		bump.Declared = finding.MinorBump
	}
	return bump
}
