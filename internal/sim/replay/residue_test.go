package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// plainStore is the server that the residue files were made with: it has no defaults and refuses nothing.
type plainStore struct{}

func (plainStore) Do(stored, _ object.Object, r apiserver.Request) (apiserver.Result, error) {
	switch {
	case r.Verb == apiserver.Create || r.Verb == apiserver.Update:
		body := r.Body.Without("status").Without("metadata", "creationTimestamp")
		return apiserver.Result{Stored: body, Reply: body}, nil
	case r.Verb == apiserver.Patch:
		return apiserver.Result{}, fmt.Errorf("no reconciler patches")
	case r.Verb == apiserver.Delete || stored == nil:
		return apiserver.Result{}, nil
	}
	return apiserver.Result{Stored: stored, Reply: stored.With(r.APIVersion, "apiVersion")}, nil
}

// residue is one record of a residue file, for one birth.
type residue struct {
	kind        finding.Type
	id          object.ID
	path, birth string
}

type residues map[residue]entry

type entry struct {
	segments object.Path
	value    any
}

func (rs residues) add(kind finding.Type, id object.ID, path object.Path, value any, births []string) {
	if object.IsSecretValue(id, path) {
		value = nil
	}
	for _, birth := range births {
		rs[residue{kind, id, path.String(), birth}] = entry{path, object.Prune(value)}
	}
}

func recorded(t *testing.T, target string) residues {
	t.Helper()
	rs := residues{}
	for _, f := range readJSON[[]finding.Finding](t, testenv.Shared(t, "vectors", "openshift-residue-"+target+".json")) {
		rs.add(f.Type, f.ID, f.Path, f.Value, f.BornIn)
	}
	if len(rs) == 0 {
		t.Fatal("no records")
	}
	return rs
}

// found returns the findings in the files' terms, which key three lists otherwise than their schemas, and none in a custom resource.
func found(t *testing.T, e *Engine) residues {
	t.Helper()
	p := newPlan(e.scenario.Routes)
	a, err := e.analyse(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	rs := residues{}
	for _, s := range a.subjects {
		_, custom := e.scopes.CRD(s.id)
		for _, n := range s.finals[0] {
			v := s.views[s.viewKey(n.groupState)]
			for _, r := range v.results {
				// Births that share a finding can differ elsewhere in its list.
				own := *r
				own.upgraded, own.BornIn = v.object, slices.DeleteFunc(p.names(n.births, p.Births), func(birth string) bool { return !slices.Contains(r.BornIn, birth) })
				rs.translate(&own, custom)
			}
		}
	}
	return rs
}

func (rs residues) translate(r *result, custom bool) {
	list := slices.IndexFunc(r.Path, func(segment string) bool { return segment == "ports" || segment == "tolerations" || segment == "tags" })
	item := slices.IndexFunc(r.Path, func(segment string) bool { return strings.Contains(segment, "=") })
	switch {
	case list >= 0:
		rs.addItems(r, r.Path[:list+1])
	case custom && item >= 0:
		upgraded, _ := r.upgraded.At(r.Path[:item])
		fresh, _ := r.fresh.At(r.Path[:item])
		rs.addDifference(r, r.Path[:item], upgraded, fresh)
	default:
		rs.add(r.Type, r.ID, r.Path, r.Value, r.BornIn)
	}
}

func (rs residues) addDifference(r *result, path object.Path, upgraded, fresh any) {
	switch {
	case fresh == nil:
		rs.add(finding.LeftoverField, r.ID, path, upgraded, r.BornIn)
	case upgraded == nil:
		rs.add(finding.MissingField, r.ID, path, fresh, r.BornIn)
	default:
		rs.add(finding.StaleValue, r.ID, path, upgraded, r.BornIn)
	}
}

func (rs residues) addItems(r *result, list object.Path) {
	upgraded, fresh := rekeyed(r.upgraded, list), rekeyed(r.fresh, list)
	for _, d := range object.Diff(upgraded, fresh, nil) {
		if key := d.Path[0]; upgraded[key] == nil || fresh[key] == nil {
			d = object.Difference{Path: d.Path[:1], Left: upgraded[key], Right: fresh[key]}
		}
		rs.addDifference(r, list.Child(d.Path...), d.Left, d.Right)
	}
}

// rekeyed turns a list into a map under the files' keys.
func rekeyed(o object.Object, list object.Path) object.Object {
	keys := []string{"name"}
	if list.Last() == "tolerations" {
		keys = []string{"key", "operator", "value", "effect", "tolerationSeconds"}
	}
	v, _ := o.At(list)
	items := object.Object{}
	for _, item := range (object.Object{"items": v}).Items("items") {
		present := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key != "name" && item[key] == nil })
		items[object.ItemSegment(item, present)] = map[string]any(item)
	}
	return items
}

// mismatch is a record on which the replay and a residue file disagree.
type mismatch struct {
	residue
	segments      object.Path
	got, want     any
	isGot, isWant bool
}

func mismatches(got, want residues) (all []mismatch) {
	keys := maps.Clone(got)
	maps.Copy(keys, want)
	for key, e := range keys {
		m := mismatch{residue: key, segments: e.segments, got: got[key].value, want: want[key].value}
		_, m.isGot = got[key]
		_, m.isWant = want[key]
		if m.isGot != m.isWant || !object.Equal(m.got, m.want) {
			all = append(all, m)
		}
	}
	return all
}

func reportMismatches(t *testing.T, unexplained []mismatch) {
	t.Helper()
	births := map[string][]string{}
	for _, m := range unexplained {
		line := fmt.Sprintf("%s %s %s: found %v %.150s, recorded %v %.150s", m.kind, m.id, m.path, m.isGot, finding.Text(m.got), m.isWant, finding.Text(m.want))
		births[line] = append(births[line], m.birth)
	}
	for _, line := range slices.Sorted(maps.Keys(births)) {
		t.Errorf("%s; born %s", line, strings.Join(slices.Sorted(slices.Values(births[line])), " "))
	}
}

func TestResidueFilesOnAPlainStore(t *testing.T) {
	for _, target := range []string{"4.11.0-fc.3", "4.20"} {
		t.Run(target, func(t *testing.T) {
			e := engine(t, corpus(t), scenario.Options{To: target})
			e.server = plainStore{}
			reportMismatches(t, slices.DeleteFunc(mismatches(found(t, e), recorded(t, target)), func(m mismatch) bool {
				// One manifest misplaces this field, and only typed decoding drops it.
				return m.id.Name == "dns-operator" && strings.HasSuffix(m.path, "].terminationGracePeriodSeconds")
			}))
		})
	}
}
