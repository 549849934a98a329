package cvo

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// Minor is the minor version of an OpenShift 4 release: 20 is 4.20. It stands
// for that minor's last patch release.
type Minor int

// The releases whose rules are known. Later ones behave like Newest.
const (
	Oldest Minor = 1
	Newest Minor = 20
)

func (m Minor) String() string { return fmt.Sprintf("4.%d", int(m)) }

// Version says whose rules the operator of one release follows.
type Version struct {
	// Select decides which manifests are applied or deleted, and Merge how. They
	// differ in a pre-release, since merge fixes landed late and were backported.
	Select, Merge Minor
}

// VersionOf returns the rules for a release: those of pin if it is given, else
// the release's own if it is numbered 4.x, else the newest.
func VersionOf(release, pin string) (Version, error) {
	if pin != "" {
		v, ok := parseVersion(pin)
		if !ok {
			return Version{}, fmt.Errorf("--cvo-version %q is not an OpenShift 4 version; give one like %s", pin, Newest)
		}
		return v, nil
	}
	if v, ok := parseVersion(release); ok {
		return v, nil
	}
	return Version{Newest, Newest}, nil
}

func parseVersion(name string) (Version, bool) {
	v, ok := history.ParseVersion(name)
	if !ok || v.Number(0) != 4 || len(v.Numbers) < 2 {
		return Version{}, false
	}
	if v.Number(1) > uint64(Newest) {
		return Version{Newest, Newest}, true
	}
	// 4.0 was the beta of 4.1.
	minor := max(Minor(v.Number(1)), Oldest)
	if v.Pre != "" && v.Number(2) == 0 {
		return Version{minor, max(minor-1, Oldest)}, true
	}
	return Version{minor, minor}, true
}
