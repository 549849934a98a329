package replay

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// randomRelease draws from few values, so that routes part and meet again. Its
// objects depend on each other in each way that a group allows for.
func randomRelease(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	docs := []string{
		"apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {" + pick("", "a: x", "a: z, b: x") + "}}",
		"apiVersion: v1\nkind: Secret\nmetadata: {name: s, namespace: shop}\nstringData: {" + pick("a: x", "b: x", "a: x, c: x") + "}",
		`apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web` + pick("", "", "", ", tier: front") + `}}
  strategy: {` + pick("", "", "type: Recreate") + `}
  template:
    metadata: {labels: {app: web, tier: front}}
    spec: {` + pick("", "serviceAccountName: web, ") + `containers: [{name: web, image: "web:` + pick("1", "latest") + `"}]}`,
		`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kilns.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Kiln, plural: kilns}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}, heat: {type: string` + pick("", ", default: low", ", default: high") + `}}}}}}`,
		"apiVersion: example.com/v1\nkind: Kiln\nmetadata: {name: k, namespace: shop}\nspec: {size: " + pick("1", "2") + "}",
	}
	docs = slices.DeleteFunc(docs, func(string) bool { return random.IntN(7) == 0 })
	return strings.Join(append(docs, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: always}"), "\n---\n")
}

// everyRoute lists routes by brute force, without the planner.
func everyRoute(h *history.History, path string) (routes [][]string) {
	names := h.Names()
	last := len(names) - 1
	for set := range 1 << last {
		var r []int
		for i := range last {
			if set&(1<<i) != 0 {
				r = append(r, i)
			}
		}
		r = append(r, last)
		allowed, route := true, []string{names[r[0]]}
		for i := 1; i < len(r); i++ {
			route = append(route, names[r[i]])
			allowed = allowed && map[string]bool{
				"any": true, "chain": r[i] == r[i-1]+1, "direct": len(r) == 2,
				"graph": slices.Contains(h.Releases[r[i]].Previous, names[r[i-1]]),
			}[path]
		}
		if allowed {
			routes = append(routes, route)
		}
	}
	return routes
}

// alone replays one route as a whole cluster, on an engine that remembers nothing of any other.
func alone(t *testing.T, h *history.History, options scenario.Options, route []string) map[string]bool {
	outcome := func(route ...string) *Outcome {
		e := engine(t, h, options)
		result, err := e.Cluster(t.Context(), routeOf(t, e, route...)...)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	upgraded, fresh := outcome(route...), outcome(route[len(route)-1]).Objects
	found := map[string]bool{}
	for _, r := range upgraded.Refusals {
		found[fmt.Sprint(finding.UpgradeBlocked, r.ID, r.Path)] = true
	}
	for _, loss := range upgraded.Lost {
		found[fmt.Sprint(finding.DataLoss, loss.ID, object.Path{})] = true
	}
	for _, id := range slices.Concat(upgraded.Objects.IDs(), fresh.IDs()) {
		here, there := upgraded.Objects[id], fresh[id]
		// A default of a CRD that only the upgraded cluster has is no difference.
		if crd := (object.ID{Group: object.CRDGroup, Kind: object.CRDKind, Name: "kilns.example.com"}); id.Kind == "Kiln" && there != nil && fresh[crd] == nil {
			for _, version := range upgraded.Objects[crd].Items("spec", "versions") {
				if heat := version.Get("schema", "openAPIV3Schema", "properties", "spec", "properties", "heat", "default"); heat != nil {
					there = there.With(heat, "spec", "heat")
				}
			}
		}
		switch {
		case slices.ContainsFunc(upgraded.Unknown, func(u finding.Unknown) bool { return u.What == id.String() }):
		case there == nil:
			found[fmt.Sprint(finding.Orphan, id, object.Path{})] = true
		case here == nil:
			found[fmt.Sprint(finding.MissingObject, id, object.Path{})] = true
		default:
			for _, d := range object.Diff(here.Content(), there.Content(), schema.ShapeOf(there, nil)) {
				found[difference(id, d.Path, d.Left)] = true
			}
		}
	}
	return found
}

func difference(id object.ID, path object.Path, value any) string {
	if object.IsSecretValue(id, path) {
		value = nil
	}
	return fmt.Sprint(id, path, finding.Text(value))
}

func summary(f finding.Finding) string {
	switch f.Type {
	case finding.LeftoverField, finding.StaleValue:
		return difference(f.ID, f.Path, f.Value)
	case finding.MissingField:
		return difference(f.ID, f.Path, nil)
	default:
		return fmt.Sprint(f.Type, f.ID, f.Path)
	}
}

func TestTheMergedWalkEqualsEachRouteAlone(t *testing.T) {
	seen := map[finding.Type]bool{}
	for seed := range uint64(80) {
		random := rand.New(rand.NewPCG(seed, 1))
		releases := make([]string, 3+random.IntN(3))
		for i := range releases {
			releases[i] = randomRelease(random)
		}
		h := plainHistory(t, releases...)
		options := scenario.Options{Prune: random.IntN(2) == 0, Paths: [][]string{{"chain"}, {"direct"}, {"chain", "direct"}, {"any"}, {"graph"}}[seed%5]}
		tools := []string{"cvo", "library-go", "kubectl", "ssa", "raw-ssa:a", "replace", "helm3", "helm4"}
		for i, release := range h.Releases {
			if i == 0 || random.IntN(4) == 0 {
				options.Appliers = append(options.Appliers, release.Name+"="+tools[random.IntN(len(tools))])
			}
			release.Previous = slices.DeleteFunc(h.Names()[:i], func(string) bool { return random.IntN(3) == 0 })
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			want, got := map[string]bool{}, map[string]bool{}
			for _, path := range options.Paths {
				for _, route := range everyRoute(h, path) {
					for found := range alone(t, h, options, route) {
						want["born "+route[0]+": "+found] = true
					}
				}
			}
			for _, f := range run(t, h, options).Findings {
				seen[f.Type] = true
				for _, birth := range f.BornIn {
					got["born "+birth+": "+summary(f)] = true
				}
				if !alone(t, h, options, f.Via)[summary(f)] {
					t.Errorf("the witness %v does not show %s", f.Via, summary(f))
				}
			}
			sameSet(t, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		})
	}
	if len(seen) != 7 {
		t.Errorf("the histories show only these types: %v", seen)
	}
}

func TestPastTheStateLimitChainAndDirectAreKept(t *testing.T) {
	var releases []string
	for i := range 11 {
		releases = append(releases, fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {k%d: x}", i))
	}
	report := run(t, plainHistory(t, releases...), scenario.Options{Appliers: []string{"cvo"}, Paths: []string{"any"}})
	if len(report.Findings) != 10 || len(report.Unknown) != 1 || !strings.Contains(report.Unknown[0].Why, "256 states") {
		t.Errorf("findings %q, unknown %v", lines(report), report.Unknown)
	}
}
