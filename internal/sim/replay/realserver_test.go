package replay

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/vestige-k8s/vestige/internal/cluster/remote"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

var plane planetest.Shared

func TestMain(m *testing.M) { os.Exit(plane.Run(m)) }

// realServer puts a real API server in the place of the one in memory.
type realServer struct{ *remote.API }

func (s realServer) Do(_, _ object.Object, r apiserver.Request) (apiserver.Result, error) {
	reply, err := s.API.Do(r)
	return apiserver.Result{Stored: reply, Reply: reply}, err
}

func (s realServer) must(t *testing.T, verb apiserver.Verb, o object.Object) object.Object {
	t.Helper()
	reply, err := s.API.Do(apiserver.Request{Verb: verb, ID: o.ID(), APIVersion: o.APIVersion(), Body: o})
	if err != nil {
		t.Fatalf("%s %s: %v", verb, o.ID(), err)
	}
	return reply
}

// The residue files were made without a server, so defaults change some records.
// Each changed one must be what a real server holds at the end of that route.
func TestResidueFilesWithServerDefaults(t *testing.T) {
	for _, target := range []string{"4.11.0-fc.3", "4.20"} {
		t.Run(target, func(t *testing.T) {
			w := witness{t: t, model: engine(t, corpus(t), scenario.Options{To: target}), target: target, clusters: map[string]object.Set{}, real: map[residue]object.Object{}}
			api, err := remote.New(t.Context(), plane.Get(t).Config)
			if err != nil {
				t.Fatal(err)
			}
			w.server, w.plain = realServer{api}, engine(t, corpus(t), scenario.Options{})
			w.plain.server = plainStore{}
			differing := mismatches(found(t, w.model), recorded(t, target))
			t.Logf("%d records, counted by birth, differ with defaults on", len(differing))
			reportMismatches(t, slices.DeleteFunc(differing, func(m mismatch) bool { return generic(m) || w.confirms(m) }))
		})
	}
}

// generic reports a record that the files hold only as an upper bound: a default
// makes the bodies differ, and that forces the write which refreshes metadata.
// No current server has the API versions to run it on.
func generic(m mismatch) bool {
	return !m.isGot && m.id.Group == "flowcontrol.apiserver.k8s.io" && strings.HasPrefix(m.path, "metadata.annotations")
}

type witness struct {
	t            *testing.T
	model, plain *Engine
	server       realServer
	target       string
	clusters     map[string]object.Set
	real         map[residue]object.Object
}

// confirms reports whether the real server agrees with the model on the field, both upgraded and fresh.
func (w *witness) confirms(m mismatch) bool {
	return !slices.ContainsFunc([]string{m.birth, w.target}, func(birth string) bool {
		r := routeOf(w.t, w.model, birth)
		r = append(r, w.model.scenario.Routes.Graphs[0].Onward(r[0])...)
		if w.clusters[birth] == nil {
			outcome, err := w.model.Cluster(w.t.Context(), r...)
			if err != nil {
				w.t.Fatal(err)
			}
			w.clusters[birth] = outcome.Objects
		}
		key := residue{id: m.id, birth: birth}
		if w.real[key] == nil {
			w.real[key] = w.onServer(m.id, r)
		}
		modelled, _ := w.clusters[birth][m.id].At(m.segments)
		actual, _ := w.real[key].At(m.segments)
		if !object.Equal(modelled, actual) {
			w.t.Logf("born %s, %s %s is %s on the server and %s in the model", birth, m.id, m.path, finding.Text(actual), finding.Text(modelled))
			return true
		}
		return false
	})
}

// onServer takes one object along a route on the real server, and removes it again.
func (w *witness) onServer(id object.ID, r scenario.Route) (final object.Object) {
	if namespace := object.NamespaceID(id.Namespace); id.Namespace != "" {
		if live, _ := w.server.API.Do(apiserver.Request{Verb: apiserver.Get, ID: namespace, APIVersion: "v1"}); live == nil {
			w.server.must(w.t, apiserver.Create, object.Object{"apiVersion": "v1", "kind": "Namespace"}.With(id.Namespace, "metadata", "name"))
		}
	}
	if crd, ok := w.model.scopes.CRD(id); ok {
		return w.underTargetCRD(id, crd, r)
	}
	driver := &Engine{server: w.server, fresh: w.model.fresh}
	for i, op := range r {
		if manifests := slices.Clone(w.model.Shipped(op)[id]); len(manifests) > 0 {
			// The server has only today's API versions.
			for i := range manifests {
				manifests[i].Object = manifests[i].Object.With(w.model.Shipped(r.Last())[id][0].Object.APIVersion(), "apiVersion")
			}
			step := applier.Step{ID: id, Manifests: manifests}
			if i == 0 {
				step.Verb = applier.Install
			}
			next, _, err := driver.passes(op, step, nil)
			if err != nil {
				w.t.Fatalf("%s in %s: %v", id, op.Name, err)
			}
			final = next.stored
		}
	}
	w.server.must(w.t, apiserver.Delete, final)
	return final
}

// underTargetCRD reads a custom resource as the files' store holds it through the
// target's CRD, since the oldest CRDs are in a version that no current server takes.
func (w *witness) underTargetCRD(id, crdID object.ID, r scenario.Route) (final object.Object) {
	g := w.plain.newGroup([]object.ID{id})
	end, err := w.plain.follow(g, routeOf(w.t, w.plain, r.Names()...)...)
	if err != nil {
		w.t.Fatal(err)
	}
	stored := g.lookup(end, id)[0]
	key := residue{id: id, path: finding.Text(stored["spec"])}
	if w.real[key] != nil {
		return w.real[key]
	}
	defer func() { w.real[key] = final }()
	strict := w.model.Shipped(r.Last())[crdID][0].Object.Without("status")
	schemaPath := object.Path{"spec", "versions", "name=" + stored.GVK().Version, "schema", "openAPIV3Schema"}
	open := strict.WithAt(schemaPath, object.Object{"type": "object", "x-kubernetes-preserve-unknown-fields": true})
	// A field that only the open schema keeps shows when the strict one has taken effect.
	w.server.must(w.t, apiserver.Create, open)
	// A new CRD is served only after a moment.
	w.until(func() bool {
		probe := stored.With("open", "probe")
		_, err := w.server.API.Do(apiserver.Request{Verb: apiserver.Create, ID: id, APIVersion: probe.APIVersion(), Body: probe})
		if err != nil {
			w.t.Logf("create %s: %v", id, err)
		}
		return err == nil
	})
	w.server.must(w.t, apiserver.Update, strict.With(w.server.must(w.t, apiserver.Get, open).Get("metadata", "resourceVersion"), "metadata", "resourceVersion"))
	w.until(func() bool {
		final = w.server.must(w.t, apiserver.Get, stored)
		return final["probe"] == nil
	})
	w.server.must(w.t, apiserver.Delete, stored)
	w.server.must(w.t, apiserver.Delete, strict)
	w.until(func() bool { return w.server.must(w.t, apiserver.Get, strict) == nil })
	return final
}

func (w *witness) until(done func() bool) {
	if err := wait.PollUntilContextTimeout(w.t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }); err != nil {
		w.t.Fatal(err)
	}
}
