package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

func (a *analysis) notices() []string {
	p := a.plan
	notices := slices.Concat(a.engine.scenario.Notices, a.freshNotices())
	for _, op := range p.Operations {
		if caveat := op.Tool.Traits().Caveat; caveat != "" && !slices.Contains(notices, caveat) {
			notices = append(notices, caveat)
		}
	}
	if len(p.LeftOut) > 0 {
		notices = append(notices, fmt.Sprintf("Left out, with no route to %s: %s.", p.target.Name, history.NewAxis(a.engine.scenario.Operations.Names()).Ranges(p.LeftOut.Names())))
	}
	if len(a.engine.scenario.Operations) == 1 {
		notices = append(notices, "There is only one release, so there is no upgrade to replay.")
	}
	runLevel := slices.ContainsFunc(a.results(), func(r *result) bool { return r.Path.Last() == runlevel.Label })
	if runLevel && !a.engine.isOpenShift() {
		notices = append(notices, "The label "+runlevel.Label+" acts only on OpenShift; add --openshift VERSION to see what it breaks there.")
	}
	// For the target that is a finding.
	earlier := slices.Clone(p.Operations[:len(p.Operations)-1])
	if empty := slices.DeleteFunc(earlier, func(op *scenario.Operation) bool { return len(a.engine.Shipped(op)) > 0 || op.Format != history.Chart }); len(empty) > 0 {
		notices = append(notices, "With these values the chart renders no objects in "+inWords(empty)+".")
	}
	return notices
}

// inWords lists a few operations, or counts many.
func inWords(r scenario.Route) string {
	if len(r) > 3 {
		return fmt.Sprintf("%d releases from %s to %s", len(r), r[0], r.Last())
	}
	return strings.Join(r.Names(), ", ")
}
