package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/kubeapi"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

func (a *analysis) notices() []string {
	p := a.plan
	notices := slices.Clone(a.engine.scenario.Notices)
	for _, op := range p.Operations {
		if caveat := op.Tool.Traits().Caveat; caveat != "" && !slices.Contains(notices, caveat) {
			notices = append(notices, caveat)
		}
	}
	if len(p.LeftOut) > 0 {
		notices = append(notices, fmt.Sprintf("Left out, with no route to %s: %s.", p.target.Name, strings.Join(p.LeftOut.Names(), ", ")))
	}
	if len(a.engine.scenario.Operations) == 1 {
		notices = append(notices, "There is only one release, so there is no upgrade to replay.")
	}
	runLevel := slices.ContainsFunc(a.results(), func(r *result) bool { return r.Path.Last() == runlevel.Label })
	if runLevel && !a.engine.isOpenShift() {
		notices = append(notices, "The label "+runlevel.Label+" acts only on OpenShift; add --openshift VERSION to see what it breaks there.")
	}
	if empty := slices.DeleteFunc(slices.Clone(p.Operations), func(op *scenario.Operation) bool { return len(a.engine.Shipped(op)) > 0 }); len(empty) > 0 {
		notices = append(notices, "With these values the chart renders no objects in "+inWords(empty)+".")
	}
	notices = append(notices, a.installFaults()...)
	for _, s := range a.subjects {
		notices = slices.Concat(notices, s.eventNotices(), s.earlyHooks())
	}
	return notices
}

// installFaults says why a server would refuse the target whatever the history, which makes no finding.
func (a *analysis) installFaults() (notices []string) {
	const shown = 5
	target := a.plan.target
	kubeMinor := 0
	if target.KubeVersion != "" {
		kubeMinor, _ = kubeapi.Minor(target.KubeVersion)
	}
	for _, s := range a.subjects {
		o, path, why := s.fresh.object, object.Path{"apiVersion"}, ""
		if kubeapi.IsRemoved(o.APIVersion(), o.Kind(), kubeMinor) {
			why = fmt.Sprintf("Kubernetes 1.%d does not serve it as %s", kubeMinor, o.APIVersion())
		} else if faults := validation.Create(o); len(faults) > 0 {
			path, why = faults[0].At, faults[0].Error.Error()
		} else {
			continue
		}
		// An operator completes its operands before it applies them.
		if line, _ := s.locate(target, path); line != nil && history.Last(s.manifests(target)).Role != history.Operand {
			notices = append(notices, fmt.Sprintf("%s (%s): even a fresh install of %s is refused: %s.", s.id, line.Position, target.Name, why))
		}
	}
	if len(notices) > shown+1 {
		return append(notices[:shown], fmt.Sprintf("A fresh install of %s is refused for %d more objects.", target.Name, len(notices)-shown))
	}
	return notices
}

// eventNotices reports what hops do to the object that is no finding.
func (s *subject) eventNotices() (notices []string) {
	for _, kind := range [...]eventKind{secretRegenerated, frozenRegenerated, claimsAbandoned} {
		paths, hops := map[string]bool{}, map[*scenario.Operation]bool{}
		for _, seen := range s.routeEvents {
			if seen.kind == kind {
				paths[seen.path.String()], hops[seen.at] = true, true
			}
		}
		if len(hops) == 0 {
			continue
		}
		what := "regenerates " + strings.Join(slices.Sorted(maps.Keys(paths)), ", ")
		switch kind {
		case secretRegenerated:
			what += ", so whatever holds the old value stops matching. Keep it with lookup, or take it from values."
		case frozenRegenerated:
			what += ", which is immutable, so the API server refuses it. Keep it with lookup, or take it from values."
		default:
			what = "deletes it. Its claims stay, but a workload under another name starts with empty volumes."
		}
		notices = append(notices, s.upgradeNotice(hops, what))
	}
	return notices
}

// earlyHooks reports a pre-upgrade hook whose pod needs an object that the same upgrade creates only afterwards.
func (s *subject) earlyHooks() (notices []string) {
	hops := map[object.ID]map[*scenario.Operation]bool{}
	for _, at := range s.plan.Operations {
		for _, id := range s.needsOfHook(at) {
			if !s.plan.HasHop(at, func(from *scenario.Operation) bool { return len(s.engine.Shipped(from)[id]) == 0 }) {
				continue
			}
			if hops[id] == nil {
				hops[id] = map[*scenario.Operation]bool{}
			}
			hops[id][at] = true
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(hops), object.ID.Compare) {
		notices = append(notices, s.upgradeNotice(hops[id],
			fmt.Sprintf("runs this hook before it creates %s, so the pod cannot start and the upgrade times out. Make that an earlier hook, or run this one at post-upgrade.", id)))
	}
	return notices
}

// needsOfHook lists the release's ordinary objects that a pre-upgrade hook's pod cannot do without.
func (s *subject) needsOfHook(at *scenario.Operation) []object.ID {
	m := history.Last(s.manifests(at))
	if m.Role != history.Hook || at.Tool.Phase(m, applier.Upgrade) != applier.BeforeMain || s.id.Kind != "Job" && s.id.Kind != "Pod" {
		return nil
	}
	return slices.DeleteFunc(rule.Needs(m.Object), func(id object.ID) bool {
		manifests := s.engine.Shipped(at)[id]
		return len(manifests) == 0 || manifests[0].Role != history.Regular
	})
}

func (s *subject) upgradeNotice(hops map[*scenario.Operation]bool, what string) string {
	return fmt.Sprintf("%s: an upgrade to %s %s", s.id, inWords(slices.SortedFunc(maps.Keys(hops), s.plan.compare)), what)
}

// inWords lists a few operations, or counts many.
func inWords(r scenario.Route) string {
	if len(r) > 3 {
		return fmt.Sprintf("%d releases from %s to %s", len(r), r[0], r.Last())
	}
	return strings.Join(r.Names(), ", ")
}
