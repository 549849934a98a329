package admit

import (
	"cmp"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	"k8s.io/pod-security-admission/api"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/finding"
)

const (
	// maxSteps is enough for a pod that each stage stops in turn.
	maxSteps = 4
	// maxRuns bounds one search where many SCCs are usable.
	maxRuns = 64
	// maxChanges is how many alternative sets of edits are offered.
	maxChanges = 2
)

// attempt is a set of edits, and the verdict that it got.
type attempt struct {
	edits   []Edit
	verdict podsecurity.Verdict
}

// adviser looks for remedies for one subject. It offers only what it has run.
type adviser struct {
	in       *input
	subject  subject
	original *podsecurity.Verdict
}

// suggest offers the smallest edits that need no new grant, and then the least
// permissive SCC that admits the pod as it is.
func suggest(w *trialCluster, in *input, s subject, v *podsecurity.Verdict) Suggestion {
	if v.Starts == podsecurity.StartsYes {
		return Suggestion{}
	}
	a := adviser{in, s, v}
	var remedies []Remedy
	for _, found := range a.search(w, anyEdit) {
		remedies = append(remedies, a.remedy(found, nil))
	}
	remedies = remedies[:min(len(remedies), maxChanges)]
	if !v.Allowed {
		remedies = append(remedies, a.grants(w, len(remedies) == 0)...)
	}
	if len(remedies) == 0 {
		return Suggestion{}
	}
	return Suggestion{Summary: remedies[0].Summary, Remedies: remedies}
}

// grants returns the least permissive SCC that admits the pod as written. With
// narrower set, it is followed by a less permissive one that does so after edits.
func (a *adviser) grants(w *trialCluster, narrower bool) []Remedy {
	sccs := slices.Clone(w.evaluator.SCCs().All())
	slices.SortStableFunc(sccs, func(x, y *securityv1.SecurityContextConstraints) int {
		return cmp.Compare(scc.Score(x, w.options.Release), scc.Score(y, w.options.Release))
	})
	var afterEdits []Remedy
	for _, c := range sccs {
		trial, err := w.evaluator.SCCs().Try(c.Name, a.original.Sent, a.original.Namespace)
		if err != nil {
			continue
		}
		if len(trial.Errors) == 0 {
			if remedy, ok := a.grant(w, c.Name, isRelabelling); ok {
				return append([]Remedy{remedy}, afterEdits...)
			}
		} else if narrower && afterEdits == nil && editsFor(a.original, trial.Errors) != nil {
			if remedy, ok := a.grant(w, c.Name, anyEdit); ok {
				afterEdits = []Remedy{remedy}
			}
		}
	}
	return afterEdits
}

func (a *adviser) grant(w *trialCluster, sccName string, permitted func(Edit) bool) (Remedy, bool) {
	granted, grant, err := w.granting(sccName, a.original.Sent.Namespace, a.original.Sent.Spec.ServiceAccountName)
	if err != nil {
		return Remedy{}, false
	}
	for _, found := range a.search(granted, permitted) {
		if found.verdict.SCC == sccName {
			return a.remedy(found, grant), true
		}
	}
	return Remedy{}, false
}

func anyEdit(Edit) bool { return true }

// isRelabelling reports whether the edit loosens Pod Security for the whole namespace.
func isRelabelling(e Edit) bool { return e.IsNamespace() && e.Path.Last() == api.EnforceLevelLabel }

// search follows the edits that each verdict calls for. It returns, best first,
// the smallest attempt that helps under each SCC.
func (a *adviser) search(w *trialCluster, permitted func(Edit) bool) []attempt {
	var found []attempt
	runs := 0
	var visit func(edits []Edit, steps int)
	visit = func(edits []Edit, steps int) {
		runs++
		verdict, err := w.run(a.subject, edits)
		if err != nil {
			return
		}
		if a.helps(&verdict) {
			found = append(found, a.prune(w, attempt{edits, verdict}))
			return
		}
		for _, step := range a.steps(&verdict) {
			if steps < maxSteps && runs < maxRuns && len(step) > 0 && !slices.ContainsFunc(step, func(e Edit) bool { return !permitted(e) }) {
				visit(slices.Concat(edits, step), steps+1)
			}
		}
	}
	visit(nil, 0)

	slices.SortStableFunc(found, compareAttempts)
	seen := map[string]bool{}
	return slices.DeleteFunc(found, func(t attempt) bool {
		repeated := seen[t.verdict.SCC]
		seen[t.verdict.SCC] = true
		return repeated
	})
}

// helps accepts a pod that starts. For one that could not start at all, it also
// accepts one that now depends only on its image's user.
func (a *adviser) helps(v *podsecurity.Verdict) bool {
	blocked := a.original.Starts == podsecurity.StartsNo || !a.original.Allowed
	return v.Starts == podsecurity.StartsYes ||
		blocked && a.original.StoppedBy != podsecurity.StageKubelet && v.Starts == podsecurity.StartsUnknown && v.StoppedBy == podsecurity.StageKubelet
}

// compareAttempts prefers to leave Pod Security alone, then certainty, then few edits.
func compareAttempts(x, y attempt) int {
	rank := func(t attempt) int {
		rank := 0
		if slices.ContainsFunc(t.edits, isRelabelling) {
			rank += 2
		}
		if t.verdict.Starts != podsecurity.StartsYes {
			rank++
		}
		return rank
	}
	return cmp.Or(cmp.Compare(rank(x), rank(y)), cmp.Compare(len(x.edits), len(y.edits)))
}

// prune drops each edit without which the outcome is the same.
func (a *adviser) prune(w *trialCluster, t attempt) attempt {
	for i := len(t.edits) - 1; i >= 0 && len(t.edits) > 1; i-- {
		fewer := slices.Delete(slices.Clone(t.edits), i, i+1)
		if v, err := w.run(a.subject, fewer); err == nil && v.Starts == t.verdict.Starts && v.StoppedBy == t.verdict.StoppedBy && v.SCC == t.verdict.SCC {
			t = attempt{fewer, v}
		}
	}
	return t
}

func (a *adviser) remedy(t attempt, grant *Grant) Remedy {
	var parts []string
	if grant != nil {
		parts = append(parts, "let service account "+a.original.Sent.Spec.ServiceAccountName+" use "+grant.SCC)
	}
	edits := slices.Clone(t.edits)
	for i := range edits {
		doc := a.subject.doc
		if edits[i].IsNamespace() {
			doc = a.in.docs[edits[i].ID]
		}
		edits[i].Position = locate(doc, edits[i].Path)
		if part := edits[i].describe(edits[i].shortName()); !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return Remedy{Summary: strings.Join(parts, ", "), Edits: edits, Grant: grant, SCC: t.verdict.SCC, Starts: t.verdict.Starts, Why: t.verdict.Why}
}

// describe words the edit, calling its field by the given name.
func (e *Edit) describe(field string) string {
	if e.IsNamespace() {
		field += " of " + e.ID.String()
	}
	if e.Value == nil {
		return "remove " + field
	}
	return "set " + field + " to " + finding.Text(e.Value)
}

// shortName is the end of the path, with as much before it as makes it a field's name.
func (e *Edit) shortName() string {
	if i := slices.Index(e.Path, "securityContext"); i >= 0 {
		return e.Path[i+1:].String()
	}
	return e.Path.Last()
}
