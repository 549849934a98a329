package replay

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// obstacles finds the refusals of a step that the server in memory accepted. Users
// get past these without deleting the object, so the replay goes on from next.
func (e *Engine) obstacles(op *scenario.Operation, step applier.Step, from, next state) (events []event) {
	if op.Failed || step.Verb == applier.Install && from.stored == nil || next.stored == nil {
		return nil
	}
	// Whoever runs a release that was too large already has another way to apply it.
	if refusal := apiserver.SizeRefusal(next.stored); refusal != nil && apiserver.SizeRefusal(from.stored) == nil {
		events = append(events, event{kind: refused, id: step.ID, before: from.stored, refusal: refusal})
	}
	// A CRD from a real cluster has conditions, and shows its own caBundle.
	if apiserver.AwaitsCA(from.stored) && next.stored.Get("spec", "conversion", "webhook") == nil && from.stored.Get("status", "conditions") == nil {
		events = append(events, e.withInjectedCA(op, step, from.stored)...)
	}
	return events
}

// withInjectedCA takes the step again, after a controller has written the CRD's caBundle.
func (e *Engine) withInjectedCA(op *scenario.Operation, step applier.Step, crd object.Object) []event {
	const standIn = "aW5qZWN0ZWQ="
	injected, err := e.server.Do(crd, nil, apiserver.InjectCA(step.ID, standIn))
	if err == nil {
		_, _, err = e.passes(op, step, injected.Stored)
	}
	if refusal := apiserver.AsRefusal(err); refusal != nil {
		return []event{{kind: refused, id: step.ID, before: injected.Stored, refusal: refusal}}
	}
	return nil
}

// unservedInRecord finds the custom resources that a tool cannot read from its stored manifest, as their version is no longer served.
func (h *hop) unservedInRecord() (events []event) {
	if !h.readsRecord() {
		return nil
	}
	for i, m := range h.group.members {
		stored, crd := h.from.states[i].memory.Deployed, h.group.crdOf(h.from, i)
		if stored == nil || crd == nil {
			continue
		}
		// Users apply crds/ by hand before they upgrade, which works unless it drops a stored version.
		if shipped := history.Last(h.content.manifests[h.group.members[m.crd].id]); shipped.Role == history.ChartCRD && keepsStoredVersions(crd, shipped.Object) {
			crd = shipped.Object
		}
		if !apiserver.Serves(crd, stored.GVK().Version) {
			events = append(events, event{kind: refused, id: m.id, before: h.from.states[i].stored, refusal: applier.UnreadableRecord(stored)})
		}
	}
	return events
}

// recordRefusals are those that only a single route looks for: by the CRDs among a real cluster's other objects, and at its end by size.
func (e *Engine) recordRefusals(h *hop, others object.Set, last bool) []event {
	events := h.unservedByOthers(others)
	if last {
		if refusal, _ := e.oversizeRecord(h.op); refusal != nil {
			events = append(events, event{kind: refused, id: e.releaseID(), refusal: refusal})
		}
	}
	return events
}

// unservedByOthers is unservedInRecord for the CRDs of a real cluster that no release ships.
func (h *hop) unservedByOthers(others object.Set) (events []event) {
	if !h.readsRecord() {
		return nil
	}
	for _, id := range others.OfKind(object.CRDGroup, object.CRDKind) {
		crd := others[id]
		for i, m := range h.group.members {
			from := h.from.states[i]
			if stored := from.memory.Deployed; stored != nil && m.id.Is(crd.Text("spec", "group"), crd.Text("spec", "names", "kind")) && !apiserver.Serves(crd, stored.GVK().Version) {
				events = append(events, event{kind: refused, id: m.id, before: from.stored, refusal: applier.UnreadableRecord(stored)})
			}
		}
	}
	return events
}

func (h *hop) readsRecord() bool {
	return h.verb == applier.Upgrade && !h.op.Failed && h.op.Tool.Traits().RendersOnCluster
}

func keepsStoredVersions(held, next object.Object) bool {
	return !slices.ContainsFunc(held.List("status", "storedVersions"), func(name any) bool {
		return object.FindItem(next.List("spec", "versions"), fmt.Sprint("name=", name)) < 0
	})
}

// oversizeRecord is the refusal of an operation whose record does not fit in a Secret, or nil.
func (e *Engine) oversizeRecord(op *scenario.Operation) (*apiserver.Refusal, *history.Oversize) {
	rendering, err := op.Render(e.scenario.Env(op))
	if err != nil || rendering.Oversize == nil || !op.Tool.Traits().RendersOnCluster || rendering.Oversize() == nil {
		return nil, nil //nolint:nilerr // The hop itself reports a chart that does not render.
	}
	return applier.OversizeRecord(e.scenario.Name), rendering.Oversize()
}

// checkRecordSize looks at the target alone: measuring is slow, and an old release that was too large had no users.
func (a *analysis) checkRecordSize() {
	p, target := a.plan, a.plan.target
	refusal, size := a.engine.oversizeRecord(target)
	if refusal == nil {
		return
	}
	kind, via := finding.Type("install-blocked"), scenario.Route{target}
	if previous := p.beforeTarget(); previous != nil {
		kind, via = finding.UpgradeBlocked, scenario.Route{previous, target}
	}
	explanation, line := applier.ExplainOversizeRecord(size), object.Position{File: size.LargestFile, Line: 1}
	f := finding.Finding{
		Type: kind, Severity: finding.High, ID: a.engine.releaseID(), At: target.Name, Error: refusal.Message,
		BornIn: slices.DeleteFunc(p.Births.Names(), func(name string) bool { return name == target.Name }), Via: via.Names(),
		Fix: explanation.Fix, Location: &line,
		Cause: finding.Cause{Summary: explanation.Why, Why: explanation.Why, Applier: target.Tool.Traits().Name, Changed: &finding.Source{Release: target.Name, Position: line}},
	}
	f.Key = f.KeyWith(string(refusal.Reason))
	a.hopResults = append(a.hopResults, &result{Finding: f, at: target, via: via})
}
