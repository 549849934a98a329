package history

import (
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

func TestBump(t *testing.T) {
	for _, c := range []struct {
		from, to  Release
		declared  finding.BumpSize
		announces bool
	}{
		{Release{Name: "v1.2.3"}, Release{Name: "v1.2.4"}, finding.PatchBump, false},
		{Release{Name: "app-1.2.3"}, Release{Name: "app-1.3.0"}, finding.MinorBump, false},
		{Release{Name: "1.9.0"}, Release{Name: "2.0.0"}, finding.MajorBump, true},
		{Release{Name: "0.9.1"}, Release{Name: "0.10.0"}, finding.MinorBump, true},
		{Release{Name: "0.9.1"}, Release{Name: "0.9.2"}, finding.PatchBump, false},
		{Release{Name: "2.0.0-rc.1"}, Release{Name: "2.0.0"}, finding.MajorBump, true},
		{Release{Name: "1.0.0", ChartVersion: "1.0.0"}, Release{Name: "working-tree", ChartVersion: "2.0.0"}, finding.MajorBump, true},
		{Release{Name: "1.0.0", ChartVersion: "1.0.0"}, Release{Name: "working-tree", ChartVersion: "1.0.0"}, finding.NoBump, false},
		{Release{Name: "1.0.0", ChartVersion: "0.0.0"}, Release{Name: "2.0.0", ChartVersion: "0.0.0"}, finding.MajorBump, true},
	} {
		if got := Bump(&c.from, &c.to); got.Declared != c.declared || got.AnnouncesBreak() != c.announces {
			t.Errorf("%s to %s: got %+v", c.from.Name, c.to.Name, got)
		}
	}
	stamped := finding.VersionBump{From: "v2.3.0", To: "v2.3.0", Declared: finding.NoBump, Breaking: finding.MajorBump}
	if got := Bump(&Release{Name: "v2.3.0", ChartVersion: "v0.0.1"}, &Release{Name: "working-tree", ChartVersion: "0.0.1"}); *got != stamped {
		t.Errorf("a chart whose version is a placeholder declares %+v", got)
	}
	if got := Bump(&Release{Name: "1.0.0"}, &Release{Name: "working-tree"}); got != nil || got.AnnouncesBreak() {
		t.Errorf("plain manifests in a working tree declare %+v", got)
	}
}
