package removal_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

// The cluster is born at the second release, so the first only lends its names and values to other people.
const (
	born   = 2
	target = 4
)

// span is the releases that ship something.
type span struct{ from, to int }

func (s span) has(release int) bool { return s.from <= release && release <= s.to }

// shipped is a ConfigMap, Secret or Deployment. Its parts are keys of data, or tolerations.
type shipped struct {
	kind, name string
	span
	parts []span
}

func (o shipped) manifest(release int, selector string) string {
	var parts []string
	for i, part := range o.parts {
		switch {
		case !part.has(release):
		case o.kind == "Deployment":
			parts = append(parts, fmt.Sprintf("{key: k%d, operator: Exists}", i))
		default:
			parts = append(parts, fmt.Sprintf("k%d: b3Vycw==", i))
		}
	}
	if o.kind == "Deployment" {
		return deployment(o.name, selector, "tolerations: ["+strings.Join(parts, ", ")+"]")
	}
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s}, data: {%s}}", o.kind, o.name, strings.Join(parts, ", "))
}

func drawHistory(random *rand.Rand) []shipped {
	always := span{1, target}
	draw := func() span {
		from := 1 + random.IntN(target)
		return span{from, from + random.IntN(target-from+1)}
	}
	var objects []shipped
	// Every history has each kind in each of these states, and some more.
	for _, s := range []span{always, {1, 1}, {1, born}, {born, target - 1}, draw(), draw()} {
		for _, kind := range []string{"ConfigMap", "Secret", "Deployment"} {
			objects = append(objects, shipped{kind, fmt.Sprint("o", len(objects)), s, []span{always, draw(), draw(), {born, target - 1}}})
		}
	}
	return objects
}

// things names all that the objects hold, as "Kind/name" and "Kind/name part".
func (s *site) things(objects []shipped) map[string]bool {
	things := map[string]bool{}
	for _, shipped := range objects {
		name := shipped.kind + "/" + shipped.name
		if s.has("PersistentVolumeClaim", shipped.name) {
			things["PersistentVolumeClaim/"+shipped.name] = true
		}
		o := s.Read(s.id(shipped.kind, shipped.name))
		if o == nil {
			continue
		}
		things[name] = true
		for key := range o.Map("data") {
			things[name+" "+key] = true
		}
		for _, toleration := range o.Items("spec", "template", "spec", "tolerations") {
			things[name+" "+toleration.Text("key")] = true
		}
	}
	return things
}

// meddle plays other people, and returns what is theirs and the dropped objects that must stay for its sake.
func (s *site) meddle(random *rand.Rand, objects []shipped) (theirs []string, spared map[string]bool) {
	spared = map[string]bool{}
	for _, o := range objects {
		id, name := s.id(o.kind, o.name), o.kind+"/"+o.name
		manager := []string{"kubectl-patch", "kubectl-edit", "some-operator"}[random.IntN(3)]
		switch live, choice := s.Read(id), random.IntN(3); {
		case live == nil && o.to < born:
			s.add([]string{"kubectl-create", "some-operator"}[random.IntN(2)], o.manifest(o.from, "a"))
			theirs, spared[name] = append(theirs, name), true
		case live == nil || choice == 0:
		case choice == 1 && o.to < target:
			s.addClaim(o.name, live)
			theirs, spared[name] = append(theirs, "PersistentVolumeClaim/"+o.name), true
		case o.kind != "Deployment":
			s.Set(manager, id, base64.StdEncoding.EncodeToString([]byte("theirs")), "data", "theirs")
			theirs, spared[name] = append(theirs, name+" theirs"), o.to < target
		default:
			s.addToleration(manager, id, "theirs")
			theirs, spared[name] = append(theirs, name+" theirs"), o.to < target
		}
	}
	return theirs, spared
}

// TestNothingOfOthersIsLost runs six histories, or as many as VESTIGE_HISTORIES says. By its seed, the
// releases are applied by apply, by kubectl until apply takes over, or by kubectl alone. Then fix cluster runs.
func TestNothingOfOthersIsLost(t *testing.T) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("VESTIGE_HISTORIES"), "6"))
	if err != nil {
		t.Fatalf("VESTIGE_HISTORIES: %v", err)
	}
	for seed := range count {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			s, random := newSite(t), rand.New(rand.NewPCG(uint64(seed), 0))
			objects, byApply, endsWithApply := drawHistory(random), seed%3 == 0, seed%3 != 2
			recreates := endsWithApply && random.IntN(2) == 0
			files := map[string]string{}
			for release := 1; release <= target; release++ {
				for _, o := range objects {
					selector := "a"
					if recreates && release == target {
						selector = "b"
					}
					if o.has(release) {
						files[fmt.Sprintf("%d.0.0/all.yaml", release)] += "---\n" + o.manifest(release, selector) + "\n"
					}
				}
			}
			history := clitest.Tree(t, files)
			dir := func(release int) string { return filepath.Join(history, fmt.Sprintf("%d.0.0", release)) }
			for release := born; release <= target; release++ {
				switch {
				case release == target && endsWithApply:
				case byApply:
					// Dropped objects go at once, so others meet only those that the last hop drops.
					s.apply(dir(release)).Want(t, 0)
				default:
					s.tool("kubectl", "apply", "-f", dir(release))
				}
			}
			theirs, spared := s.meddle(random, objects)
			before := s.things(objects)

			s.undoFile = filepath.Join(t.TempDir(), "undo.json")
			if endsWithApply {
				s.apply(dir(target), "--history", history, "--recreate", "--force").Want(t, 0)
			}
			s.fix("--history", history, "--cluster-version", "4.0.0", "--delete-orphans").Want(t, 0)
			s.awaitCollector()
			after := s.things(objects)
			for _, thing := range theirs {
				if !after[thing] {
					t.Errorf("lost %s, which is someone else's", thing)
				}
			}
			for _, o := range objects {
				name := o.kind + "/" + o.name
				if after[name] != (o.has(target) || spared[name]) {
					t.Errorf("%s, shipped in %v: exists is %t", name, o.span, after[name])
				}
				for i, part := range o.parts {
					if thing := fmt.Sprint(name, " k", i); o.has(target) && after[thing] != part.has(target) {
						t.Errorf("%s, shipped in %v: exists is %t", thing, part, after[thing])
					}
				}
			}

			s.run("fix", "undo", s.undoFile).Want(t, 0)
			restored := s.things(objects)
			for _, thing := range slices.Sorted(maps.Keys(before)) {
				if !restored[thing] {
					t.Errorf("undo did not restore %s", thing)
				}
			}
		})
	}
}

func (s *site) addToleration(manager string, id object.ID, key string) {
	path := []string{"spec", "template", "spec", "tolerations"}
	s.Set(manager, id, append(s.Read(id).List(path...), map[string]any{"key": key, "operator": "Exists"}), path...)
}
