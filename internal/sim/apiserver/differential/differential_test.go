package differential

import (
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/testenv/histgen"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

var plane planetest.Shared

func TestMain(m *testing.M) {
	// Only helm-controller's part runs Helm as a library.
	kube.ManagedFieldsManager = "helm-controller"
	ctrllog.SetLogger(logr.Discard())
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	os.Exit(plane.Run(m))
}

type tally struct{ histories, steps, failures, rollbacks, objects, refusals atomic.Int64 }

// firstHeldOutSeed starts the seeds that the model is never corrected against, so that they measure it.
const firstHeldOutSeed = 1_000_000

// TestDifferential runs one history for each kind, or as many as VESTIGE_HISTORIES says, from seed 0.
// A subtest is named for its seed, so -run picks out one.
func TestDifferential(t *testing.T) { compareFrom(t, 0, false) }

// TestHeldOut does the same on the held-out seeds.
func TestHeldOut(t *testing.T) { compareFrom(t, firstHeldOutSeed, false) }

// TestGitOps is TestDifferential with Argo CD and Flux, pruning, hooks, failures and rollbacks.
func TestGitOps(t *testing.T) { compareFrom(t, 2*firstHeldOutSeed, true) }

// TestGitOpsHeldOut does the same on held-out seeds.
func TestGitOpsHeldOut(t *testing.T) { compareFrom(t, 3*firstHeldOutSeed, true) }

func compareFrom(t *testing.T, firstSeed int, gitOps bool) {
	kinds := histgen.Kinds()
	count := len(kinds)
	if gitOps {
		// An APIService makes discovery fail, which the libraries here do not get past.
		kinds, count = slices.DeleteFunc(kinds, func(kind string) bool { return kind == "APIService" }), count/2
	}
	if text := os.Getenv("VESTIGE_HISTORIES"); text != "" {
		var err error
		if count, err = strconv.Atoi(text); err != nil {
			t.Fatalf("VESTIGE_HISTORIES: %v", err)
		}
	}
	c, agreed := newCluster(t), new(tally)
	t.Cleanup(func() {
		t.Logf("%d histories agree; compared %d steps (%d failed, %d rollbacks), %d objects and %d refusals",
			agreed.histories.Load(), agreed.steps.Load(), agreed.failures.Load(), agreed.rollbacks.Load(), agreed.objects.Load(), agreed.refusals.Load())
	})
	for seed := firstSeed; seed < firstSeed+count; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			h := histgen.Generate(uint64(seed), histgen.Options{With: kinds[seed%len(kinds)], Kinds: kinds, GitOps: gitOps})
			defer c.reserve(h, seed)()
			if compare(t, c, h, agreed); !t.Failed() {
				agreed.histories.Add(1)
			}
		})
	}
}

// modelOf returns a history's engine and route, and each operation as it would go if nothing made it fail.
func modelOf(t *testing.T, h histgen.History, dir string) (engine *replay.Engine, route, completed scenario.Route) {
	t.Helper()
	loaded, err := source.Open(t.Context(), []string{dir}, source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	// The real side syncs each release, as a person would.
	options := scenario.Options{ArgoCD: applier.ArgoCD{Manual: true}, Flux: applier.Flux{InstallServerSide: &h.HelmServerSide}}
	if h.ArgoServerSide {
		options.ArgoCD.SyncOptions = []string{"ServerSideApply=true"}
	}
	if h.ReplaceCRDs {
		options.Flux.UpgradeCRDs = "CreateReplace"
	}
	s := &scenario.Scenario{History: loaded, Name: h.Name, Namespace: h.Name}
	for i, r := range h.Releases {
		op := &scenario.Operation{Release: loaded.Releases[i]}
		options.Prune = h.Prune && (r.Applier == "argocd" || r.Applier == "flux")
		options.Flux.Force = h.HelmForce && r.Chart
		if err := s.Add(op, r.Applier, options); err != nil {
			t.Fatal(err)
		}
		completed = append(completed, op)
		if r.Fails {
			attempt := *op
			attempt.Failed, op = true, &attempt
			s.Operations = append(s.Operations, op)
		}
		route = append(route, op)
	}
	if h.RollsBack {
		back := route.Last().RollbackTo(route[len(route)-2])
		s.Operations, route, completed = append(s.Operations, back), append(route, back), append(completed, back)
	}
	if engine, err = replay.New(s); err != nil {
		t.Fatal(err)
	}
	return engine, route, completed
}

// compare checks the objects after each operation, and at the first refused one the refusals.
func compare(t *testing.T, c *cluster, h histgen.History, agreed *tally) {
	in, ids := &install{cluster: c, History: h, dir: t.TempDir()}, objectsOf(h)
	h.Write(t, in.dir)
	engine, route, completed := modelOf(t, h, in.dir)
	outcomeOf := func(route ...*scenario.Operation) *replay.Outcome {
		outcome, err := engine.Cluster(t.Context(), route...)
		if err != nil {
			t.Fatal(err)
		}
		return outcome
	}
	namespace := object.Object{"apiVersion": "v1", "kind": "Namespace"}.With(h.Name, "metadata", "name")
	c.do(t, apiserver.Request{Verb: apiserver.Create, ID: namespace.ID(), Body: namespace})
	defer func() {
		for _, id := range ids {
			c.delete(t, id)
		}
	}()
	for i, op := range route {
		rollback, r := op.Verb == applier.Rollback, h.Releases[max(0, len(h.Releases)-2)]
		if !rollback {
			r = h.Releases[i]
		}
		outcome, complaints := outcomeOf(append(slices.Clone(route[:i]), completed[i])...), in.apply(t, r, rollback)
		agreed.steps.Add(1)
		// Where the tripwire is all that is refused, the operation has failed as planned, and the history goes on.
		if op.Failed && len(outcome.Refusals) == 1 && strings.Contains(complaints, histgen.Tripwire) {
			outcome, complaints = outcomeOf(route[:i+1]...), ""
			agreed.failures.Add(1)
		} else if rollback {
			agreed.rollbacks.Add(1)
		}
		refused := complaints != "" || len(outcome.Refusals) > 0
		switch {
		case len(outcome.Refusals) == 0 && slices.ContainsFunc(outcome.Unknown, func(u finding.Unknown) bool { return strings.Contains(complaints, lastClause(u.Why)) }):
			// Both sides refuse the install itself.
		case refused:
			sameRefusals(t, outcome.Refusals, complaints, stopsAtFirst(r))
			agreed.refusals.Add(int64(len(outcome.Refusals)))
		default:
			for _, id := range ids {
				sameObject(t, c, id, outcome.Objects[id])
				agreed.objects.Add(1)
			}
		}
		if t.Failed() {
			t.Logf("route %v; prune %t; server-side: Argo CD %t, helm-controller %t", route[:i+1].Names(), h.Prune, h.ArgoServerSide, h.HelmServerSide)
			for _, r := range h.Releases[:min(i+1, len(h.Releases))] {
				t.Logf("%s by %s (chart %t): %s", r.Name, r.Applier, r.Chart, finding.Text(r.Objects))
			}
		}
		if refused || t.Failed() {
			return
		}
	}
}

// stopsAtFirst is true of Flux's library, and of Helm where a hook can end the operation early.
func stopsAtFirst(r histgen.Release) bool {
	return r.Applier == "flux" && !r.Chart ||
		r.Applier != "argocd" && r.Chart && slices.ContainsFunc(r.Objects, func(o object.Object) bool { return o.Annotation("helm.sh/hook") != "" })
}

func lastClause(message string) string { return message[strings.LastIndex(message, ": ")+1:] }

func sameObject(t *testing.T, c *cluster, id object.ID, model object.Object) {
	t.Helper()
	actual := c.do(t, apiserver.Request{Verb: apiserver.Get, ID: id, APIVersion: model.APIVersion()})
	if actual == nil || model == nil {
		if actual != nil || model != nil {
			t.Errorf("%s: exists on the server: %t; in replay: %t", id, actual != nil, model != nil)
		}
		return
	}
	if id.IsCRD() {
		c.settle(t, id)
		// Replay takes a CA injector to be running, and leaves what that writes out of its objects.
		if actual = actual.WithAt(apiserver.CABundlePath(), nil); apiserver.AwaitsCA(actual) {
			c.do(t, apiserver.InjectCA(id, base64.StdEncoding.EncodeToString(c.config.CAData)))
		}
		if got, want := model.Get("status", "storedVersions"), actual.Get("status", "storedVersions"); !object.Equal(got, want) {
			t.Errorf("%s: stored versions are %v in replay and %v on the server", id, got, want)
		}
	}
	actual, model = planetest.Comparable(actual, model), model.Content()
	// With no shape the order of every list counts.
	if len(object.Diff(model, actual, nil)) == 0 {
		return
	}
	differences := object.Diff(model, actual, schema.ShapeOf(model, nil))
	if len(differences) == 0 {
		differences = object.Diff(model, actual, nil)
	}
	for _, d := range differences {
		t.Errorf("%s: %s is %s in replay and %s on the server", id, d.Path, finding.Text(d.Left), finding.Text(d.Right))
	}
}

// invalid matches the object and first field of a server's answer, as each tool prints it.
var invalid = regexp.MustCompile(`"([^"\\]+)" is invalid: (?:\[|\n\* )?([^:]+: [^:,\]\n]+)`)

func invalidFields(text string) []string {
	var fields []string
	for _, match := range invalid.FindAllStringSubmatch(text, -1) {
		fields = append(fields, match[1]+" "+match[2])
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// sameRefusals requires the same objects to be refused, for the same first field and in the same words.
// A tool that stops at the first refusal must give one of them, and no other.
func sameRefusals(t *testing.T, refusals []replay.Refusal, complaints string, stopsAtFirst bool) {
	t.Helper()
	var predicted strings.Builder
	for _, r := range refusals {
		fmt.Fprintln(&predicted, r.Message)
	}
	said := func(r replay.Refusal) bool { return strings.Contains(complaints, words(r)) }
	agree := len(refusals) > 0 && slices.Equal(invalidFields(predicted.String()), invalidFields(complaints)) &&
		!slices.ContainsFunc(refusals, func(r replay.Refusal) bool { return !said(r) })
	if slices.ContainsFunc(refusals, stopsHelm) {
		agree = slices.ContainsFunc(refusals, func(r replay.Refusal) bool { return stopsHelm(r) && said(r) })
	} else if stopsAtFirst {
		agree = slices.ContainsFunc(refusals, said) && sets.New(invalidFields(predicted.String())...).HasAll(invalidFields(complaints)...)
	}
	if !agree {
		t.Errorf("replay predicts:\n%s\nthe tool says:\n%s", predicted.String(), complaints)
	}
}

// stopsHelm is true of a refusal that Helm makes before it touches anything, and only for the first object.
func stopsHelm(r replay.Refusal) bool { return r.Reason == apiserver.NotAdoptable }

// words returns the part of a message that holds no value, as values are printed in internal forms.
func words(r replay.Refusal) string {
	switch {
	case r.Reason == apiserver.HookExists:
		return strconv.Quote(r.ID.Name) + " already exists"
	case r.Reason == apiserver.NotAdoptable && strings.HasPrefix(r.Message, "no "):
		return r.Message
	case r.Reason == apiserver.NotAdoptable:
		return strconv.Quote(r.ID.Name) + " in namespace " + strconv.Quote(r.ID.Namespace) + " exists and cannot be imported"
	case r.Reason == apiserver.Conflict:
		return regexp.MustCompile(`Apply failed with \d+ conflicts?: conflicts? with "[^"]+"`).FindString(r.Message)
	case r.Reason == apiserver.NoSuchKind:
		return r.Message
	case len(r.Path) == 0:
		// After these words come the two lists that the patch library could not reconcile.
		message, _, _ := strings.Cut(r.Message, ":\n")
		return lastClause(message)
	}
	last := strings.TrimSuffix(r.Message[strings.LastIndex(r.Message, ": ")+2:], "]")
	if strings.HasPrefix(last, "{") {
		return "Duplicate value"
	}
	return last
}
