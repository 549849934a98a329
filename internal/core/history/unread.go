package history

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
)

// UnreadFiles lists the release's unread files for a report, named as the user would open them.
func (r *Release) UnreadFiles() []finding.Unread {
	var unread []finding.Unread
	for _, fault := range r.Unread {
		what := filepath.ToSlash(r.OnDisk(fault.Position).String())
		if r.Dir == "" && r.Name != "" {
			what += " of release " + r.Name
		}
		unread = append(unread, finding.Unread{What: what, Why: fault.Cause})
	}
	return unread
}

// UnreadFor returns what a replay up to the target lacks. The unread files of earlier
// releases cannot be mended, so they are only named, each in one notice.
func (h *History) UnreadFor(target *Release) (unread []finding.Unread, notices []string) {
	end := slices.IndexFunc(h.Releases, func(r *Release) bool { return r.Name == target.Name })
	earlier := h.Releases[:max(end, 0)]
	// An empty file that never held an object is a placeholder.
	isPlaceholder := func(fault manifest.Error) bool {
		return fault.Cause == manifest.Empty && !slices.ContainsFunc(earlier, func(r *Release) bool {
			return slices.ContainsFunc(r.Manifests, func(m Manifest) bool { return m.File == fault.File })
		})
	}
	doubted := *target
	doubted.Unread = slices.DeleteFunc(slices.Clone(target.Unread), isPlaceholder)
	named := map[string]bool{}
	for _, fault := range target.Unread {
		named[fault.File] = true
	}
	for _, r := range slices.Backward(earlier) {
		for _, fault := range r.Unread {
			if !named[fault.File] && fault.Cause != manifest.Empty {
				named[fault.File] = true
				notices = append(notices, fmt.Sprintf("Not read, last in release %s: %s: %s.", r.Name, fault.File, fault.Cause))
			}
		}
	}
	return slices.Concat(h.Unread, h.unreadReleases(), doubted.UnreadFiles()), notices
}
