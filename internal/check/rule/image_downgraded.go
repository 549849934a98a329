package rule

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

func imageDowngraded() Rule {
	with := func(tag string) string {
		web := exampleWeb()
		web.image = "images.example/web:" + tag
		return web.String()
	}
	return Rule{
		ID: "image-downgraded", Title: "The upgrade moves an image to a lower version", Severity: finding.Medium, Scope: LastHop,
		Why: "Users lose the newer version's fixes, and the older program may not read what the newer one has stored. " +
			"Only tags of one repository and of the same shape are compared.",
		Fix:   "Restore the newer tag. If the step back is meant, say so in the upgrade notes and waive the finding.",
		Fresh: with("2.9.0"), Passing: with("2.10.0"), Failing: with("2.8.4"),
		CheckHop: checkImageDowngraded,
	}
}

var (
	tagParts = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^v?(\d+(?:\.\d+)*(?:-(?:alpha|beta|rc)\.?\d*)?)([-_+].*)?$`)
	})
	digits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+`) })
)

// tagVersion reads the version that a tag starts with, and the shape of what follows, such as "-debian-0-r0".
func tagVersion(tag string) (v history.Version, shape string) {
	parts := tagParts().FindStringSubmatch(tag)
	if parts == nil {
		return v, ""
	}
	v, _ = history.ParseVersion(parts[1])
	return v, digits().ReplaceAllString(parts[2], "0")
}

// isPlaceholder reports whether a tag is 0.0.0, which stands for a version that each release's build fills in.
func isPlaceholder(tag string) bool {
	return strings.HasPrefix(strings.TrimPrefix(tag, "v")+"-", "0.0.0-")
}

// goesBack reports whether two tags follow one scheme, in which the second is lower.
func goesBack(was, is string) bool {
	const year = 1000
	from, fromShape := tagVersion(was)
	to, toShape := tagVersion(is)
	switch {
	case fromShape != toShape || len(from.Numbers) != len(to.Numbers) || (from.Number(0) < year) != (to.Number(0) < year):
		return false
	case len(to.Numbers) == 1 && to.Number(0) >= year, isPlaceholder(is):
		// A commit may be all digits.
		return false
	}
	return to.Compare(from) < 0
}

// stepsBack reports whether the hop itself leads to an older release, whose images are older by intent.
func (h *Hop) stepsBack() bool {
	from, known := history.ParseVersion(h.Before.version())
	to, alsoKnown := history.ParseVersion(h.After.version())
	return h.Verb == applier.Rollback || known && alsoKnown && to.Compare(from) < 0
}

// awaitsStamp reports whether a tag is the version that a release branch gave itself, which the next release will do too.
func (h *Hop) awaitsStamp(tag string) bool {
	from := h.Before.Release
	return from.Unmerged && h.After.Release.Name == history.WorkingTreeName &&
		(history.CompareNames(tag, from.Name) == 0 || from.AppVersion != "" && history.CompareNames(tag, from.AppVersion) == 0)
}

func checkImageDowngraded(h *Hop) (hits []Hit) {
	if h.stepsBack() {
		return nil
	}
	type place struct {
		owner object.ID
		container
	}
	places := func(s Side) (all []place) {
		for _, t := range s.templates(func(id object.ID) bool { return keepsPods(id) || id.Is("batch", "CronJob") }) {
			for _, c := range containersOf(t) {
				all = append(all, place{t.Owner, c})
			}
		}
		return all
	}
	find := func(among []place, p place) int {
		return slices.IndexFunc(among, func(other place) bool { return other.owner == p.owner && other.name == p.name })
	}
	before, after, seen := places(h.Before), places(h.After), map[string]bool{}
	for _, p := range after {
		is, i := p.image(), find(before, p)
		if i < 0 {
			// It may have had another name.
			i = slices.IndexFunc(before, func(old place) bool { return old.image().repository == is.repository && find(after, old) < 0 })
		}
		if i < 0 {
			continue
		}
		was := before[i].image()
		detail := strings.Join([]string{is.repository, was.tag, is.tag}, " ")
		if was.repository != is.repository || !goesBack(was.tag, is.tag) || seen[detail] || h.awaitsStamp(was.tag) {
			continue
		}
		seen[detail] = true
		path := p.path.Child("image")
		hits = append(hits, Hit{
			Subject: p.owner, Path: path, Detail: detail, Certain: true, Fix: finding.Fix{Edit: setField(path, before[i].Text("image"))},
			Message: fmt.Sprintf("%s goes back from %s to %s", is.repository, was.tag, is.tag),
		})
	}
	return hits
}
