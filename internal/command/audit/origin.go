package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// traceOrigins finds the release that shipped each unwanted field which replay did not predict.
// Such a field is left when the releases were applied in another way than the one replayed.
func (a *auditor) traceOrigins() {
	if a.engine == nil {
		return
	}
	predicted := a.residueFields()
	releases := make([]shipped, len(a.report.Releases))
	for i, name := range a.report.Releases {
		releases[i] = a.engine.Shipped(a.operation(name))
	}
	for i := range a.report.Findings {
		f := &a.report.Findings[i]
		if Removable(f) && !f.Redacted && !slices.ContainsFunc(predicted[f.ID], func(path object.Path) bool { return len(path) > 0 && f.Path.HasPrefix(path...) }) {
			a.traceOrigin(f, releases)
		}
	}
}

// traceOrigin goes by the last release to ship the field: if that had another value, someone else wrote this one.
func (a *auditor) traceOrigin(f *finding.Finding, releases []shipped) {
	current := len(releases) - 1
	// What a payload no longer ships at all, an operator may have taken over.
	if len(releases[current][f.ID]) == 0 && newest(a.history).Format == history.Payload {
		return
	}
	for i, release := range slices.Backward(releases) {
		for _, m := range slices.Backward(release[f.ID]) {
			value, present := m.Object.At(f.Path)
			if !present {
				continue
			}
			if i < current && object.Equal(value, f.Value) {
				position, _ := m.Locate(f.Path)
				f.Cause.LastSet, f.Cause.DroppedIn = &finding.Source{Release: a.report.Releases[i], Position: position}, a.report.Releases[i+1]
				f.Cause.Summary = strings.TrimSpace(fmt.Sprintf("Last shipped in %s (%s), and dropped in %s. %s",
					a.report.Releases[i], position, f.Cause.DroppedIn, a.attribute(f)))
			}
			return
		}
	}
}
