package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/podsecurity/runlevel"
)

func (a *analysis) notices() []string {
	p := a.plan
	notices := slices.Clone(a.history.Notices)
	for _, s := range p.stages {
		if caveat := s.applier.Traits().Caveat; caveat != "" && !slices.Contains(notices, caveat) {
			notices = append(notices, caveat)
		}
	}
	if len(p.leftOut) > 0 {
		notices = append(notices, fmt.Sprintf("Left out, with no route to %s: %s.", p.target.Name, strings.Join(route(p.leftOut).names(), ", ")))
	}
	if len(a.stages) == 1 {
		notices = append(notices, "There is only one release, so there is no upgrade to replay.")
	}
	runLevel := slices.ContainsFunc(a.results(), func(r *result) bool { return r.Path.Last() == runlevel.Label })
	if runLevel && !a.isOpenShift() {
		notices = append(notices, "The label "+runlevel.Label+" acts only on OpenShift; add --openshift VERSION to see what it breaks there.")
	}
	for _, s := range a.subjects {
		notices = append(notices, s.regenerations()...)
	}
	return notices
}

// regenerations reports the passwords and certificates that a hop replaces with new random ones.
func (s *subject) regenerations() []string {
	fields, hops := map[string]bool{}, map[*stage]bool{}
	for _, seen := range s.sightings {
		if seen.kind == regenerated {
			fields[seen.path.String()], hops[seen.at] = true, true
		}
	}
	if len(hops) == 0 {
		return nil
	}
	releases := route(slices.SortedFunc(maps.Keys(hops), byIndex)).names()
	if len(releases) > 3 {
		releases = []string{fmt.Sprintf("%d releases from %s to %s", len(releases), releases[0], releases[len(releases)-1])}
	}
	return []string{fmt.Sprintf("%s: an upgrade to %s regenerates %s, so whatever holds the old value stops matching. Keep it with lookup, or take it from values.",
		s.id, strings.Join(releases, ", "), strings.Join(slices.Sorted(maps.Keys(fields)), ", "))}
}

func byIndex(a, b *stage) int { return a.index - b.index }
