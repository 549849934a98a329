// Package histgen makes random histories for tests: realistic objects, edited
// from release to release, each of which a fresh install accepts.
package histgen

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Options narrow what is generated. The zero value allows everything.
type Options struct {
	// Appliers are those to choose from, named as in --applier.
	Appliers []string
	// Kinds are those to choose from; With is one that the history must have.
	Kinds []string
	With  string
	// Mutable leaves immutable fields as they are at birth.
	Mutable bool
	// GitOps adds Argo CD and Flux to the appliers, and pruning, hooks, a failed release and a rollback to the history.
	GitOps bool
}

// Neighbours is how many consecutive seeds have addresses and ports of their own, and so can share a cluster.
const Neighbours = 80

// History is a generated history.
type History struct {
	// Name is the namespace and the Helm release.
	Name     string
	Releases []Release
	// RollsBack ends the history with the way back from the last release to the one before.
	RollsBack bool
	// These are settings of Argo CD and Flux. HelmServerSide is the method of helm-controller's installs.
	Prune, ArgoServerSide, HelmServerSide, HelmForce, ReplaceCRDs bool
}

// Release is one version, with the tool that applies it.
type Release struct {
	Name, Applier string
	// Chart is how it is packaged, and Fails that it changes the Tripwire.
	Chart, Fails bool
	// Definitions are the CRDs that must be served before Objects are applied.
	Definitions, Objects []object.Object
}

// evolving is an object between releases.
type evolving struct {
	*template
	// chosen holds an index into each choice's overlays, or -1.
	chosen              []int
	shipped, definition bool
}

type generator struct {
	*rand.Rand
	Options
	serverSide bool
	adoptable  bool
	names      *strings.Replacer
}

// Generate returns the history of a seed: two to four releases of one to three objects.
func Generate(seed uint64, options Options) History {
	h := History{Name: fmt.Sprint("h", seed)}
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), Options: options}
	// The server allocates from above these addresses and ports.
	g.names = strings.NewReplacer("$NAME", h.Name, `"$NODE_PORT"`, fmt.Sprint(30000+seed%Neighbours), "$CLUSTER_IP", fmt.Sprint("10.0.0.", 10+seed%Neighbours))
	h.Releases = g.releases()
	if g.GitOps {
		g.addDetours(&h)
	}
	g.serverSide = g.GitOps || slices.ContainsFunc(h.Releases, func(r Release) bool { return strings.Contains(r.Applier, "ssa") || r.Applier == "helm4" })
	mixed := slices.ContainsFunc(h.Releases, func(r Release) bool { return r.Chart != h.Releases[0].Chart })
	g.adoptable = mixed && g.IntN(8) > 0
	objects := g.objects()
	for i := range h.Releases {
		r := &h.Releases[i]
		for _, e := range objects {
			if i > 0 {
				g.edit(e, e == objects[0])
			}
			if e.definition {
				r.Definitions = append(r.Definitions, g.render(e))
			} else if e.shipped {
				r.Objects = append(r.Objects, g.render(e))
			}
		}
	}
	if g.GitOps {
		g.addMarks(&h, objects)
	}
	return h
}

func (g *generator) releases() []Release {
	appliers := g.Appliers
	if g.GitOps {
		appliers = gitOpsAppliers
	} else if appliers == nil {
		appliers = []string{"kubectl", "kubectl", "ssa", "ssa:installer", "raw-ssa:operator", "replace", "helm3", "helm3", "helm4", "helm4"}
	}
	releases := make([]Release, 2+g.IntN(3))
	tool := ""
	for i := range releases {
		if i == 0 || g.IntN(3) == 0 {
			tool = appliers[g.IntN(len(appliers))]
		}
		name, chart := strings.CutSuffix(tool, "+")
		releases[i] = Release{Name: fmt.Sprintf("%d.0.0", i+1), Applier: name, Chart: chart || strings.HasPrefix(name, "helm")}
	}
	return releases
}

func (g *generator) objects() []*evolving {
	var urn, drawn []*template
	for _, t := range templates() {
		if t.kind() == g.With {
			drawn = append(drawn, t)
		} else if g.Kinds == nil || slices.Contains(g.Kinds, t.kind()) {
			urn = append(urn, slices.Repeat([]*template{t}, max(t.Weight, 1))...)
		}
	}
	for tries := 1 + g.IntN(3) - len(drawn); tries > 0 && len(urn) > 0; tries-- {
		t := urn[g.IntN(len(urn))]
		if !slices.ContainsFunc(drawn, func(other *template) bool { return other == t || other.Excludes == t.kind() }) {
			drawn = append(drawn, t)
		}
	}
	var objects []*evolving
	for i, t := range drawn {
		objects = append(objects, g.birth(t, i == 0 || g.GitOps && t.Lasting || g.IntN(g.rarely(8)) > 0))
		if t.Definition != nil {
			crd := g.birth(t.Definition, true)
			crd.definition, objects = true, append(objects, crd)
		}
	}
	return objects
}

// rarely returns the odds against an object's coming or going, which are short where there is pruning to test.
func (g *generator) rarely(odds int) int {
	if g.GitOps {
		return 3
	}
	return odds
}

func (g *generator) birth(t *template, shipped bool) *evolving {
	e := &evolving{template: t, shipped: shipped, chosen: slices.Repeat([]int{-1}, len(t.Choices))}
	for i, c := range t.Choices {
		if c.Required || g.IntN(2) == 0 {
			g.choose(e, i)
		}
	}
	return e
}

func (g *generator) choose(e *evolving, i int) {
	switch c := e.Choices[i]; {
	case c.ClientSide && g.serverSide:
	case c.Required || g.IntN(3) > 0:
		e.chosen[i] = g.IntN(len(c.Any))
	default:
		e.chosen[i] = -1
	}
}

// edit never drops the first object, so no release is empty.
func (g *generator) edit(e *evolving, first bool) {
	if !e.shipped {
		e.shipped = g.IntN(2) == 0
	} else if !first && !e.Lasting && g.IntN(g.rarely(10)) == 0 {
		e.shipped = false
	}
	for i, c := range e.Choices {
		odds := 2 + len(e.Choices)/8
		if c.Rare {
			odds = 2 * len(e.Choices)
		}
		if g.IntN(odds) == 0 && (!c.Rare || !g.Mutable) {
			g.choose(e, i)
		}
	}
}

func (g *generator) render(e *evolving) object.Object {
	o := object.Object(e.Base)
	for i, c := range e.Choices {
		if e.chosen[i] >= 0 {
			o = overlay(o, c.Any[e.chosen[i]])
		}
	}
	o = o.With(cmp.Or(o.Name(), "$NAME-"+strings.ToLower(o.Kind())), "metadata", "name")
	if !e.ClusterScoped {
		o = o.With("$NAME", "metadata", "namespace")
	}
	if g.adoptable && !e.definition {
		o = o.With("Helm", "metadata", "labels", "app.kubernetes.io/managed-by").
			With("$NAME", "metadata", "annotations", "meta.helm.sh/release-name").
			With("$NAME", "metadata", "annotations", "meta.helm.sh/release-namespace")
	}
	var named map[string]any
	text, err := json.Marshal(o)
	if err == nil {
		err = json.Unmarshal([]byte(g.names.Replace(string(text))), &named)
	}
	if err != nil {
		panic(fmt.Sprintf("rendering a %s: %v", e.kind(), err))
	}
	return named
}
