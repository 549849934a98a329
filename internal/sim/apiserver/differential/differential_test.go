package differential

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/remote"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/testenv/histgen"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

var plane planetest.Shared

func TestMain(m *testing.M) { os.Exit(plane.Run(m)) }

type tally struct{ histories, steps, objects, refusals atomic.Int64 }

// firstHeldOutSeed starts the seeds that the model is never corrected against, so that they measure it.
const firstHeldOutSeed = 1_000_000

// TestDifferential runs one history for each kind, or as many as VESTIGE_HISTORIES says, from seed 0.
// A subtest is named for its seed, so -run picks out one.
func TestDifferential(t *testing.T) { compareFrom(t, 0) }

// TestHeldOut does the same on the held-out seeds.
func TestHeldOut(t *testing.T) { compareFrom(t, firstHeldOutSeed) }

func compareFrom(t *testing.T, firstSeed int) {
	kinds := histgen.Kinds()
	count := len(kinds)
	if text := os.Getenv("VESTIGE_HISTORIES"); text != "" {
		var err error
		if count, err = strconv.Atoi(text); err != nil {
			t.Fatalf("VESTIGE_HISTORIES: %v", err)
		}
	}
	c, agreed := newCluster(t), new(tally)
	t.Cleanup(func() {
		t.Logf("%d histories agree; compared %d steps, %d objects and %d refusals",
			agreed.histories.Load(), agreed.steps.Load(), agreed.objects.Load(), agreed.refusals.Load())
	})
	for seed := firstSeed; seed < firstSeed+count; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			h := histgen.Generate(uint64(seed), histgen.Options{With: kinds[seed%len(kinds)]})
			defer c.reserve(h, seed)()
			if compare(t, c, h, agreed); !t.Failed() {
				agreed.histories.Add(1)
			}
		})
	}
}

// compare checks the objects after each release, and at the first refused one the refusals.
func compare(t *testing.T, c *cluster, h histgen.History, agreed *tally) {
	dir, ids := t.TempDir(), objectsOf(h)
	h.Write(t, dir)
	loaded, err := source.Open(t.Context(), []string{dir}, source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	engine, err := replay.Open(t.Context(), loaded, scenario.Options{Appliers: h.Appliers(), Namespace: h.Name, ReleaseName: h.Name})
	if err != nil {
		t.Fatal(err)
	}
	namespace := object.Object{"apiVersion": "v1", "kind": "Namespace"}.With(h.Name, "metadata", "name")
	c.do(t, apiserver.Request{Verb: apiserver.Create, ID: namespace.ID(), Body: namespace})
	defer func() {
		for _, id := range ids {
			c.do(t, apiserver.Request{Verb: apiserver.Delete, ID: id})
		}
	}()
	for i, r := range h.Releases {
		outcome, err := engine.Cluster(t.Context(), engine.Scenario().Operations[:i+1]...)
		if err != nil {
			t.Fatal(err)
		}
		complaints := c.apply(t, h.Name, dir, r)
		agreed.steps.Add(1)
		refused := complaints != "" || len(outcome.Refusals) > 0
		if refused {
			sameRefusals(t, outcome.Refusals, complaints)
			agreed.refusals.Add(int64(len(outcome.Refusals)))
		} else {
			for _, id := range ids {
				sameObject(t, c, id, outcome.Objects[id])
				agreed.objects.Add(1)
			}
		}
		if t.Failed() {
			for _, r := range h.Releases[:i+1] {
				t.Logf("%s by %s: %s", r.Name, r.Applier, finding.Text(r.Objects))
			}
		}
		if refused || t.Failed() {
			return
		}
	}
}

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
		if got, want := model.Get("status", "storedVersions"), actual.Get("status", "storedVersions"); !object.Equal(got, want) {
			t.Errorf("%s: stored versions are %v in replay and %v on the server", id, got, want)
		}
	}
	actual, model = remote.Comparable(actual, model), model.Content()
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
func sameRefusals(t *testing.T, refusals []replay.Refusal, complaints string) {
	t.Helper()
	var predicted strings.Builder
	for _, r := range refusals {
		fmt.Fprintln(&predicted, r.Message)
	}
	said := func(r replay.Refusal) bool { return strings.Contains(complaints, words(r)) }
	agree := len(refusals) > 0 && slices.Equal(invalidFields(predicted.String()), invalidFields(complaints)) &&
		!slices.ContainsFunc(refusals, func(r replay.Refusal) bool { return !said(r) })
	if i := slices.IndexFunc(refusals, stopsHelm); i >= 0 {
		agree = slices.ContainsFunc(refusals, func(r replay.Refusal) bool { return stopsHelm(r) && said(r) })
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
	case r.Reason == apiserver.NotAdoptable:
		return strconv.Quote(r.ID.Name) + " in namespace " + strconv.Quote(r.ID.Namespace) + " exists and cannot be imported"
	case r.Reason == apiserver.Conflict:
		return regexp.MustCompile(`Apply failed with \d+ conflicts?: conflicts? with "[^"]+"`).FindString(r.Message)
	case r.Reason == apiserver.NoSuchKind:
		return r.Message
	case len(r.Path) == 0:
		// After these words come the two lists that the patch library could not reconcile.
		message, _, _ := strings.Cut(r.Message, ":\n")
		return message[strings.LastIndex(message, ": ")+1:]
	}
	last := strings.TrimSuffix(r.Message[strings.LastIndex(r.Message, ": ")+2:], "]")
	if strings.HasPrefix(last, "{") {
		return "Duplicate value"
	}
	return last
}
