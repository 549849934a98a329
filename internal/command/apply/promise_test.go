package apply_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/histgen"
)

// objectsOf lists everything that a history ships, with Namespaces and CRDs last.
func (s *site) objectsOf(dir string) []object.ID {
	s.t.Helper()
	h, err := source.Open(s.t.Context(), []string{dir}, source.Options{})
	if err != nil {
		s.t.Fatal(err)
	}
	var scopes schema.Scopes
	var inner, outer []object.ID
	for _, release := range h.Releases {
		rendering, err := release.Render(history.Env{Name: "app", Namespace: s.namespace})
		if err != nil {
			s.t.Fatal(err)
		}
		for _, m := range rendering.Manifests {
			scopes.Learn(m.Object)
			if id := scopes.Place(m.Object, s.namespace).ID(); id.IsCRD() || id.IsNamespace() {
				outer = append(outer, id)
			} else {
				inner = append(inner, id)
			}
		}
	}
	for _, ids := range []*[]object.ID{&inner, &outer} {
		slices.SortFunc(*ids, object.ID.Compare)
		*ids = slices.Compact(*ids)
	}
	return append(inner, outer...)
}

// withoutDrawn hides the values that the server draws for each install, but not whether they are there.
func withoutDrawn(o object.Object, manifests object.Set) object.Object {
	o = o.Content()
	switch id := o.ID(); id.Kind {
	case "Service":
		written := manifests[id]
		if ip := o.Text("spec", "clusterIP"); ip != "" && ip != "None" && written.Get("spec", "clusterIP") == nil {
			o = o.With("drawn", "spec", "clusterIP").Without("spec", "clusterIPs")
		}
		if o.Get("spec", "healthCheckNodePort") != nil {
			o = o.With("drawn", "spec", "healthCheckNodePort")
		}
		return o.MapItems(func(port object.Object) object.Object {
			_, chosen := written.At(object.Path{"spec", "ports", object.ItemSegment(port, []string{"port", "protocol"}), "nodePort"})
			if port["nodePort"] == nil || chosen {
				return port
			}
			return port.With("drawn", "nodePort")
		}, "spec", "ports")
	case "Job":
		for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			o = o.Without("metadata", "labels", label).Without("spec", "selector", "matchLabels", label).Without("spec", "template", "metadata", "labels", label)
		}
	}
	return o
}

// differences compares two clusters exactly, list order included.
func (s *site) differences(upgraded, fresh object.Set, target string) map[object.ID][]object.Difference {
	release, err := source.OpenRendered(s.t.Context(), target, source.Options{}, history.Env{Namespace: s.namespace})
	if err != nil {
		s.t.Fatal(err)
	}
	written := object.Set{}
	for _, m := range release.Manifests {
		written[new(schema.Scopes).Place(m.Object, s.namespace).ID()] = m.Object
	}
	found, all := map[object.ID][]object.Difference{}, maps.Clone(upgraded)
	maps.Copy(all, fresh)
	for id := range all {
		if upgraded[id] == nil || fresh[id] == nil {
			found[id] = []object.Difference{{Left: upgraded[id] != nil, Right: fresh[id] != nil}}
		} else if d := object.Diff(withoutDrawn(upgraded[id], written), withoutDrawn(fresh[id], written), nil); len(d) > 0 {
			found[id] = d
		}
	}
	return found
}

// keepsThePromise takes over at the target, and fails on any difference from fresh that
// apply has no right to leave. It returns false if apply refused for the sake of data.
func (s *site) keepsThePromise(releases, target string, ids []object.ID, fresh object.Set, flags ...string) bool {
	s.t.Helper()
	before := s.snapshot(ids)
	applied := s.apply(target, append(flags, "--recreate", "--force", "-o", "json")...)
	plan, after := applied.plan(), s.snapshot(ids)
	if len(plan.Blockers) > 0 {
		for _, b := range plan.Blockers {
			if !b.HoldsData() && !strings.Contains(b.Reason, "never recreated") {
				s.t.Errorf("%s is blocked: %s", b.ID, b.Reason)
			}
		}
		if applied.ends(1); len(s.differences(before, after, target)) > 0 {
			s.t.Error("a blocked apply changed the cluster")
		}
		return false
	}
	applied.ends(0)
	for id, differences := range s.differences(after, fresh, target) {
		i := slices.IndexFunc(plan.Steps, func(step *apply.Step) bool { return step.ID == id })
		for _, d := range differences {
			excused := i >= 0 && slices.ContainsFunc(plan.Steps[i].Kept, func(k record.Kept) bool {
				return (k.Path.HasPrefix(d.Path...) || d.Path.HasPrefix(k.Path...)) && slices.ContainsFunc(
					[]string{thirdParty, "holds data", "may delete data", "only its name matches"}, func(why string) bool { return strings.Contains(k.Reason, why) })
			})
			if !excused {
				s.t.Errorf("%s: %s is %s, and %s on a fresh install", id, d.Path, finding.Text(d.Left), finding.Text(d.Right))
			}
		}
	}
	if again := s.apply(target, append(flags, "--recreate", "-o", "json")...).ends(0).plan(); again.Writes() {
		s.t.Errorf("a second apply still writes: %s", finding.Text(again.Steps))
	}
	if s.t.Failed() {
		s.t.Logf("history %s, plan %s", releases, finding.Text(plan))
	}
	return true
}

const thirdParty = "third-party"

func TestUpgradeVectorsEndAsAFreshInstall(t *testing.T) {
	files := testenv.UpgradeScenarios(t)
	scenarios := 0
	for _, file := range files {
		var expected struct{ Appliers map[string]string }
		if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &expected) != nil {
			t.Fatalf("cannot read %s: %v", file, err)
		}
		versions := slices.SortedFunc(maps.Keys(expected.Appliers), history.CompareNames)
		earlier, last := versions[:len(versions)-1], versions[len(versions)-1]
		if strings.HasPrefix(expected.Appliers[last], "helm") {
			continue
		}
		scenarios++
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			s, releases := siteOn(t, shared.Get(t), "app"), filepath.Join(filepath.Dir(file), "releases")
			ids, target := s.objectsOf(releases), filepath.Join(releases, last)
			begin := func() {
				if s.wipe(ids); !slices.Contains(ids, object.NamespaceID("app")) {
					s.createNamespace()
				}
			}
			begin()
			s.apply(target).ends(0)
			fresh := s.snapshot(ids)
			for birth := range earlier {
				begin()
				for _, version := range earlier[birth:] {
					if err := s.applyWith(expected.Appliers[version], "app", filepath.Join(releases, version)); err != nil {
						t.Logf("the real tool is stuck, and apply takes over from there: %v", err)
						break
					}
				}
				s.keepsThePromise(releases, target, ids, fresh, "--history", releases)
			}
			s.wipe(ids)
		})
	}
	if scenarios == 0 {
		t.Fatal("there is no plain-manifest scenario")
	}
}

// TestGeneratedHistoriesEndAsAFreshInstall runs nine histories, or as many as
// VESTIGE_HISTORIES says. By its seed, the releases before the last are applied by
// other tools, by tools whose managedFields are then lost, or by apply itself.
func TestGeneratedHistoriesEndAsAFreshInstall(t *testing.T) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("VESTIGE_HISTORIES"), "9"))
	if err != nil {
		t.Fatalf("VESTIGE_HISTORIES: %v", err)
	}
	for seed := range count {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			h := histgen.Generate(uint64(seed), histgen.Options{Appliers: []string{"kubectl", "ssa", "ssa:installer", "helm3", "helm4"}})
			byItself, untracked := seed%3 == 1, seed%3 == 2
			for i := range h.Releases {
				if byItself || i == len(h.Releases)-1 {
					h.Releases[i].Applier, h.Releases[i].Chart = "ssa", false
				}
			}
			s := siteOn(t, shared.Get(t), h.Name)
			h.Write(t, s.dir)
			ids, target := s.objectsOf(s.dir), filepath.Join(s.dir, h.Releases[len(h.Releases)-1].Name)
			defer s.wipe(ids)
			s.createNamespace()
			if first := s.apply(target, "--force", "-o", "json"); len(first.plan().Blockers) > 0 {
				// Only client-side tools take a list with a repeated key.
				first.ends(1, "duplicate entries")
				return
			}
			fresh := s.snapshot(ids)
			s.wipe(ids)
			s.createNamespace()

			var flags []string
			for _, r := range h.Releases[:len(h.Releases)-1] {
				if dir := filepath.Join(s.dir, r.Name); byItself {
					<-s.apply(dir, "--recreate", "--force").ended
				} else if flags = []string{"--history", s.dir}; s.applyWith(r.Applier, "app", dir) != nil {
					break
				}
			}
			marked := s.meddle(ids, untracked)
			if !s.keepsThePromise(s.dir, target, ids, marked.onto(fresh), flags...) {
				return
			}
			for id, o := range s.snapshot(ids) {
				for _, path := range marked[id] {
					if value, _ := o.At(path); value != "dGhlaXJz" {
						t.Errorf("%s lost the third party's %s", id, path)
					}
				}
			}
		})
	}
}

type marks map[object.ID][]object.Path

// meddle writes a third party's label, annotation and, where the kind has room, a field of the body.
func (s *site) meddle(ids []object.ID, untracked bool) marks {
	marked := marks{}
	for id, o := range s.snapshot(ids) {
		if untracked {
			s.Untrack(id)
		}
		marked[id] = []object.Path{{"metadata", "labels", "theirs"}, {"metadata", "annotations", "theirs"}}
		switch {
		case id.Kind == "ConfigMap" && o["immutable"] != true:
			marked[id] = append(marked[id], object.Path{"data", "theirs"})
		case id.Group == "apps":
			marked[id] = append(marked[id], object.Path{"spec", "template", "metadata", "annotations", "theirs"})
		}
		for _, path := range marked[id] {
			s.Set(thirdParty, id, "dGhlaXJz", path...)
		}
	}
	return marked
}

// onto returns what a fresh install would be had the third party written to it.
func (m marks) onto(fresh object.Set) object.Set {
	fresh = maps.Clone(fresh)
	for id := range fresh {
		for _, path := range m[id] {
			fresh[id] = fresh[id].WithAt(path, "dGhlaXJz")
		}
	}
	return fresh
}
