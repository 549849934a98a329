package admit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// maxRenderings bounds the search for a chart's values.
const maxRenderings = 300

// standing is how one workload of a chart fares with some values.
type standing struct {
	subject subject
	verdict podsecurity.Verdict
	// edits are the fewest that would help it further; nil if it starts, or none do.
	edits []Edit
}

// trouble is 0 for a pod that starts, 1 for one that may, and 2 for one that is stopped.
func (s *standing) trouble() int {
	switch {
	case s.verdict.Starts == podsecurity.StartsYes:
		return 0
	case s.verdict.Allowed && s.verdict.Starts == podsecurity.StartsUnknown:
		return 1
	}
	return 2
}

// needs names the refused fields that no edit takes away, such as host access.
func (s *standing) needs() (fields []string) {
	for _, c := range s.verdict.Candidates {
		for _, e := range c.Errors {
			if editsFor(&s.verdict, []scc.FieldError{e}) == nil {
				fields = append(fields, string(e.Field))
			}
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// standings are in the order of the report's results. Those of workloads that no chart made are nil.
type standings []*standing

// distance is how far the workloads are from starting: their trouble first, and then the edits that they need.
func (all standings) distance() (trouble, edits int) {
	for _, s := range all {
		if s == nil || s.trouble() == 0 {
			continue
		}
		trouble, edits = trouble+s.trouble(), edits+len(s.edits)
		if s.edits == nil {
			edits += maxRuns
		}
	}
	return trouble, edits
}

// worseThan reports whether any workload is in more trouble, or has lost a container.
func (all standings) worseThan(before standings) bool {
	for i, s := range before {
		if s != nil && (all[i] == nil || all[i].trouble() > s.trouble() || len(all[i].verdict.Sent.Spec.Containers) < len(s.verdict.Sent.Spec.Containers)) {
			return true
		}
	}
	return false
}

// keepNeeds reports whether every workload still has the access that it had.
func (all standings) keepNeeds(before standings) bool {
	for i, s := range before {
		if s != nil && len(all[i].needs()) < len(s.needs()) {
			return false
		}
	}
	return true
}

// valueSearch looks for values with which a chart's pods start. It renders and judges all that it tries.
type valueSearch struct {
	options    Options
	subjects   []subject
	renderings int

	// userNamespace makes the search aim at the SCCs that ask for hostUsers: false, and not at the others.
	userNamespace bool

	settings []setting
	current  standings
}

// judge gives the standings of the original workloads among the documents. A new workload that is stopped is an error.
func (v *valueSearch) judge(docs []manifest.Doc) (standings, error) {
	in, err := read(docs, v.options.Namespace, v.options.Cluster.Decoder)
	if err != nil {
		return nil, err
	}
	all, clusters := make(standings, len(v.subjects)), newTrialClusters(in.cluster, v.options.Cluster)
	for _, s := range in.subjects {
		i := 0
		for i < len(all) && (all[i] != nil || v.subjects[i].template.Owner != s.template.Owner || v.subjects[i].template.Deployment != s.template.Deployment) {
			i++
		}
		if i < len(all) && !v.options.Charts.ships(s.template.Owner) {
			continue
		}
		w := clusters.of(s.template.Owner.Namespace)
		now := &standing{subject: s}
		if now.verdict, err = w.evaluator.EvaluateTemplate(s.template); err != nil {
			return nil, err
		}
		if i == len(all) {
			if now.trouble() == 2 {
				return nil, fmt.Errorf("%s is new, and is stopped", s.template.Owner)
			}
			continue
		}
		if now.trouble() > 0 {
			now.edits = v.plan(w, &adviser{in, s, &now.verdict})
		}
		all[i] = now
	}
	return all, nil
}

func (v *valueSearch) plan(w *trialCluster, a *adviser) []Edit {
	for _, found := range a.search(w, func(e Edit) bool { return !e.IsNamespace() }) {
		if slices.ContainsFunc(found.edits, func(e Edit) bool { return e.Path.Last() == string(scc.FieldHostUsers) }) == v.userNamespace {
			return found.edits
		}
	}
	return nil
}

// try returns the standings with the settings; nil if the chart refuses them, or they do any workload harm.
func (v *valueSearch) try(settings []setting) standings {
	v.renderings++
	docs, err := v.options.Charts.render(settings)
	if err != nil {
		return nil
	}
	all, err := v.judge(docs)
	if err != nil || all.worseThan(v.current) {
		return nil
	}
	return all
}

// improve keeps each candidate that brings the workloads nearer to starting, and reports whether any did.
// Only the chart's own switches may take access away, as its authors know what can be spared.
func (v *valueSearch) improve(ctx context.Context, candidates []setting, areSwitches bool) (improved bool) {
	seen := map[string]bool{}
	for _, candidate := range candidates {
		trouble, edits := v.current.distance()
		if trouble == 0 || v.renderings >= maxRenderings || ctx.Err() != nil {
			break
		}
		flag := flagsOf([]setting{candidate})
		if seen[flag] {
			continue
		}
		seen[flag] = true
		settings := append(slices.DeleteFunc(slices.Clone(v.settings), func(s setting) bool { return s.path.HasPrefix(candidate.path...) }), candidate)
		if all := v.try(settings); all != nil && (areSwitches || all.keepNeeds(v.current)) {
			if newTrouble, newEdits := all.distance(); newTrouble < trouble || newTrouble == trouble && newEdits < edits {
				v.settings, v.current, improved = settings, all, true
			}
		}
	}
	return improved
}

func (v *valueSearch) wanted() (all []wanted) {
	for _, s := range v.current {
		if s == nil {
			continue
		}
		edited := s.subject.doc.Object
		for _, edit := range s.edits {
			edited = edited.WithAt(edit.Path, edit.Value)
		}
		for _, edit := range s.edits {
			w := wanted{Edit: edit}
			w.now, _ = s.subject.doc.Object.At(edit.Path)
			if within := w.within(); within != nil {
				// Most templates pass over an empty map.
				context, _ := edited.At(edit.Path[:len(edit.Path)-len(within)])
				w.context = object.Prune(context)
				if w.context == nil {
					w.context = map[string]any{"runAsNonRoot": true}
				}
			}
			all = append(all, w)
		}
	}
	return all
}

// run tries the chart's own switches, then the values behind the refused fields, and drops what turned out to be needless.
func (v *valueSearch) run(ctx context.Context, docs []manifest.Doc) (before standings, err error) {
	if before, err = v.judge(docs); err != nil {
		return nil, err
	}
	v.current = before
	if trouble, _ := before.distance(); trouble == 0 {
		return before, nil
	}
	values, err := v.options.Charts.settable()
	if err != nil {
		return nil, err
	}
	v.improve(ctx, switches(values), true)
	for v.improve(ctx, candidates(values, v.wanted()), false) {
	}
	// A user namespace comes last, as it needs the support of nodes and volumes.
	if trouble, _ := v.current.distance(); trouble > 0 {
		v.userNamespace = true
		if all := v.try(v.settings); all != nil {
			v.current = all
			v.improve(ctx, candidates(values, v.wanted()), false)
		}
	}
	for i := len(v.settings) - 1; i >= 0 && ctx.Err() == nil; i-- {
		fewer := slices.Delete(slices.Clone(v.settings), i, i+1)
		if all := v.try(fewer); all != nil {
			v.settings, v.current = fewer, all
		}
	}
	return before, ctx.Err()
}

// suggestValues puts values in the place of the edits to a chart's templates, which its user cannot make.
func suggestValues(ctx context.Context, docs []manifest.Doc, in *input, options Options, results []Result) error {
	if !slices.ContainsFunc(results, func(r Result) bool { return r.Starts != podsecurity.StartsYes }) {
		return nil
	}
	v := &valueSearch{options: options, subjects: in.subjects}
	before, err := v.run(ctx, docs)
	if err != nil {
		return err
	}
	values, err := valuesOf(v.settings)
	if err != nil {
		return err
	}
	for i, was := range before {
		if was == nil || was.trouble() == 0 {
			continue
		}
		now, s := v.current[i], &results[i].Suggestion
		s.Remedies = slices.DeleteFunc(s.Remedies, func(r Remedy) bool {
			return slices.ContainsFunc(r.Edits, func(e Edit) bool { return options.Charts.ships(e.ID) })
		})
		if now.trouble() < was.trouble() {
			s.Values, s.Flags = values, flagsOf(v.settings)
			s.Remedies = slices.Insert(s.Remedies, 0, valuesRemedy(in, was, now, s.Flags))
		} else {
			s.NoValues = v.whyNone(was)
		}
		s.Summary = ""
		if len(s.Remedies) > 0 {
			s.Summary = s.Remedies[0].Summary
		}
	}
	return nil
}

// valuesRemedy lists those edits that the values bring about.
func valuesRemedy(in *input, was, now *standing, flags string) Remedy {
	made := slices.DeleteFunc(slices.Clone(was.edits), func(e Edit) bool {
		value, _ := now.subject.doc.Object.At(e.Path)
		return !object.Equal(value, e.Value)
	})
	remedy := (&adviser{in, was.subject, &was.verdict}).remedy(attempt{made, now.verdict}, nil)
	remedy.Summary, remedy.ByValues = "install the chart with "+flags, true
	return remedy
}

func (v *valueSearch) whyNone(s *standing) string {
	var fields []string
	for _, edit := range s.edits {
		fields = append(fields, edit.shortName())
	}
	slices.Sort(fields)
	switch {
	case v.renderings >= maxRenderings:
		return fmt.Sprintf("none were found in %d renderings of the chart", maxRenderings)
	case len(fields) > 0:
		return "none make it start: the templates offer no value that mends " + strings.Join(slices.Compact(fields), ", ")
	case len(s.needs()) > 0:
		return "none make it start, unless it gives up what its job needs: " + strings.Join(s.needs(), ", ")
	}
	return "none make it start, as no change to the pod does"
}
