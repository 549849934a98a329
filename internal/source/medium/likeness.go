package medium

import (
	"regexp"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// Likeness is how surely a name is a release's.
type Likeness int

// The likenesses, with examples.
const (
	Unversioned Likeness = iota // base, worker-1, 01-namespaces, v1beta1
	Numbered                    // v1, 2, release-3, 2024-01-15: a release only among its like
	Dotted                      // 1.2, app-v1.2.3
)

var numberedName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:(?:(?:release|version|rel)[-_])?v?\d+(?:-(?:alpha|beta|rc)[.\d]*)?|\d{4}-\d\d(?:-\d\d)?)$`)
})

// LikenessOf judges a name.
func LikenessOf(name string) Likeness {
	switch v, ok := history.ParseVersion(name); {
	case ok && len(v.Numbers) > 1:
		return Dotted
	case ok && numberedName().MatchString(name):
		return Numbered
	}
	return Unversioned
}

// IsPreRelease reports whether a name ends in a version such as 1.2.0-rc.1.
func IsPreRelease(name string) bool {
	v, _ := history.ParseVersion(name)
	// A build number, as in 1.2.0-3, or the rest of a date is no pre-release.
	return strings.Trim(v.Pre, "0123456789.-") != ""
}
