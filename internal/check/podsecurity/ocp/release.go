// Package ocp names the OpenShift 4 releases by which pod admission differs.
package ocp

import (
	"fmt"
	"strconv"
	"strings"
)

// Release is the minor version of an OpenShift 4 release: 20 is 4.20. It stands for
// the last patch release of that minor. The zero value means [Default].
type Release int

const (
	// Oldest is the first release of OpenShift 4.
	Oldest Release = 1
	// Default is the release assumed when none is named.
	Default Release = 20
	// Newest is the last release whose changes are known. Later ones behave like it.
	Newest Release = 21
)

// Parse reads the release out of a version such as 4.20, v4.8.11 or 4.11.0-fc.3.
func Parse(version string) (Release, error) {
	rest, isFour := strings.CutPrefix(strings.TrimPrefix(version, "v"), "4.")
	if end := strings.IndexAny(rest, ".-+"); end >= 0 {
		rest = rest[:end]
	}
	minor, err := strconv.ParseUint(rest, 10, 8)
	if !isFour || err != nil || Release(minor) < Oldest {
		return 0, fmt.Errorf("%q is not an OpenShift 4 version: use one like %s", version, Default)
	}
	return Release(minor), nil
}

// OrDefault returns r, or [Default] for the zero value.
func (r Release) OrDefault() Release {
	if r == 0 {
		return Default
	}
	return r
}

// AtLeast reports whether r is first or a later release.
func (r Release) AtLeast(first Release) bool { return r.OrDefault() >= first }

// String returns the release as major.minor.
func (r Release) String() string { return "4." + strconv.Itoa(int(r.OrDefault())) }

// KubernetesMinor returns the minor version of the Kubernetes release inside r.
func (r Release) KubernetesMinor() int {
	minor := int(r.OrDefault())
	if minor <= 2 { // 4.3 skipped Kubernetes 1.15
		return minor + 12
	}
	return minor + 13
}
