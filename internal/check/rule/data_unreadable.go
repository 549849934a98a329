package rule

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func dataUnreadable() Rule {
	as := func(context string) string {
		db := exampleDatabase()
		db.pod = []string{"securityContext: {" + context + "}"}
		return db.String()
	}
	return Rule{
		ID: "data-unreadable", Title: "A workload keeps its claim, but may not be able to use the files", Severity: finding.Medium, Scope: LastHop,
		Why: "Files belong to the user who wrote them, and only an fsGroup makes the kubelet open them to another. " +
			"PostgreSQL does not start on the files of another major version, nor do MongoDB, MySQL and Elasticsearch after a skipped one.",
		Fix:   "Set an fsGroup with the new user. For a database, keep the version, or migrate the files in an init container.",
		Fresh: as("runAsUser: 0"), Passing: as("runAsUser: 999, fsGroup: 999"), Failing: as("runAsUser: 999"),
		CheckHop: checkDataUnreadable,
	}
}

var (
	changesOwner  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`chown|chmod|permission`) })
	upgradesFiles = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(pg_?|auto|db-|postgres(ql)?-)upgrade|^upgrade`) })
)

func checkDataUnreadable(h *Hop) (hits []Hit) {
	before := h.Before.claimMounts(h.Before.templates(keepsPods)...)
	for _, m := range h.After.claimMounts(h.After.templates(keepsPods)...) {
		i := slices.IndexFunc(before, func(old mount) bool {
			sameWorkload := old.pod.Owner == m.pod.Owner || !h.After.has(old.pod.Owner)
			return sameWorkload && old.claim == m.claim && old.sub == m.sub &&
				(old.container.name == m.container.name || old.container.image().program() == m.container.image().program())
		})
		if i < 0 || m.readOnly {
			continue
		}
		old, mended := before[i], h.After.prepares(m, changesOwner())
		if hit, ok := otherUser(old, m); ok && !mended {
			hits = append(hits, hit)
		} else if hit, ok := ownerMatters(old, m); ok && !mended && h.Before.prepares(old, changesOwner()) {
			hits = append(hits, hit)
		}
		if hit, ok := otherMajor(old, m); ok && !h.After.prepares(m, upgradesFiles()) {
			hits = append(hits, hit)
		}
	}
	return hits
}

// prepares reports whether an init container that matches works on a mount's claim.
func (s Side) prepares(m mount, pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(s.mounts(m.pod), func(other mount) bool {
		return other.container.init && other.claim == m.claim && other.container.says(pattern)
	})
}

// ownerMatters judges a claim that no init container hands over any more. An fsGroup keeps the files' owner and widens their mode, which PostgreSQL refuses.
func ownerMatters(old, m mount) (Hit, bool) {
	was, _ := old.security("runAsUser")
	is, path := m.security("runAsUser")
	return Hit{
		Subject: m.pod.Owner, Path: path, Detail: "init container", Severity: finding.Low,
		Message: fmt.Sprintf("no init container sets the owner and mode of the files on the claim %s any more, and a program that checks them may not start", m.claim.Name),
		Fix:     finding.Fix{Summary: "Keep the init container for the clusters that have data, or say in the upgrade notes how to turn it on."},
	}, is != was && is != int64(0) || alike(m.container.image().program(), "postgres")
}

// security returns a field of the security context that applies to a mount's container, and where it is set.
func (m mount) security(field string) (any, object.Path) {
	if v := m.container.Get("securityContext", field); v != nil {
		return v, m.container.path.Child("securityContext", field)
	}
	return m.pod.Content.Get("spec", "securityContext", field), m.pod.Path.Child("spec", "securityContext", field)
}

func otherUser(old, m mount) (Hit, bool) {
	was, _ := old.security("runAsUser")
	is, path := m.security("runAsUser")
	// An image that already ran as non-root most likely has the very user that is now written down.
	nonRoot, _ := old.security("runAsNonRoot")
	if is == nil || is == int64(0) || is == was || was == nil && nonRoot == true || m.pod.Content.Get("spec", "securityContext", "fsGroup") != nil {
		return Hit{}, false
	}
	writer := "the image's own user"
	if was != nil {
		writer = fmt.Sprint("UID ", was)
	}
	group, _ := m.security("runAsGroup")
	return Hit{
		Subject: m.pod.Owner, Path: path, Detail: fmt.Sprint("user ", was, " ", is),
		Message: fmt.Sprintf("it now runs as UID %v with no fsGroup, and %s wrote the files on the claim %s", is, writer, m.claim.Name),
		Fix: finding.Fix{
			Summary: "Set an fsGroup, so that the kubelet opens the files to the new user. Storage that ignores it, such as NFS, needs a chown.",
			Edit:    setField(m.pod.Path.Child("spec", "securityContext", "fsGroup"), cmp.Or(group, is)),
		},
	}, true
}

// fileFormats describes the files of a database: the releases that each begin a format, and how many formats a server can step up at once.
func fileFormats(program string) (firstReleases []string, steps int) {
	switch program {
	case "postgres", "postgresql", "postgis", "postgresql-repmgr":
		return strings.Fields("9.4 9.5 9.6 10"), 0
	case "mongo", "mongodb":
		return strings.Fields("3.4 3.6 4.0 4.2 4.4 5"), 1
	case "mysql":
		return strings.Fields("5.6 5.7 8.0 8.1 9"), 1
	case "elasticsearch", "opensearch":
		return []string{"1"}, 1
	}
	return nil, 0
}

// formatOf numbers the format of a version's files. Past the listed releases, each major has its own.
func formatOf(v history.Version, firstReleases []string) (format int) {
	v.Pre = ""
	var first history.Version
	for _, release := range firstReleases {
		first, _ = history.ParseVersion(release)
		if v.Compare(first) < 0 {
			return format
		}
		format++
	}
	for major := first.Number(0); major < min(v.Number(0), 100); major++ {
		format++
	}
	return format
}

func otherMajor(old, m mount) (Hit, bool) {
	was, is := old.container.image(), m.container.image()
	formats, steps := fileFormats(is.program())
	from, _ := tagVersion(was.tag)
	to, _ := tagVersion(is.tag)
	if formats == nil || !alike(was.program(), is.program()) || from.Numbers == nil || to.Numbers == nil {
		return Hit{}, false
	}
	step, path := formatOf(to, formats)-formatOf(from, formats), m.container.path.Child("image")
	return Hit{
		Subject: m.pod.Owner, Path: path, Detail: fmt.Sprint("version ", from.Number(0), " ", to.Number(0)),
		Message: fmt.Sprintf("%s %s does not start on the files that %s wrote on the claim %s", is.program(), is.tag, was.tag, m.claim.Name),
		Fix: finding.Fix{
			Summary: "Keep the database's version, migrate its files in an init container, or have users dump and restore the data.",
			Edit:    setField(path, old.container.Text("image")),
		},
	}, step < 0 || step > steps
}
