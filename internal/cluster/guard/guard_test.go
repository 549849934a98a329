package guard

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

var (
	plane  planetest.Shared
	scenes atomic.Int32
)

func TestMain(m *testing.M) { os.Exit(plane.Run(m)) }

// scene is a namespace with one change of each kind to make.
type scene struct {
	clustertest.Cluster
	t                           *testing.T
	namespace, web, old, orphan object.ID
	changes                     []Change
	undoPath                    string
}

var (
	level  = object.Path{"metadata", "labels", "level"}
	legacy = object.Path{"spec", "template", "spec", "containers", "name=web", "env", "name=LEGACY"}
)

func newScene(t *testing.T) *scene {
	name := fmt.Sprint("scene-", scenes.Add(1))
	s := &scene{
		Cluster: clustertest.Connect(t, plane.Get(t).Config), t: t, undoPath: filepath.Join(t.TempDir(), "undo.json"),
		namespace: object.NamespaceID(name), web: object.ID{Group: "apps", Kind: "Deployment", Namespace: name, Name: "web"},
		old: object.ID{Kind: "ConfigMap", Namespace: name, Name: "old"}, orphan: object.ID{Kind: "Secret", Namespace: name, Name: "orphan"},
	}
	s.Add("installer", strings.ReplaceAll(`
{apiVersion: v1, kind: Namespace, metadata: {name: NS, labels: {level: "1", team: a}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: NS}, data: {shipped: x, theirs: z}}
---
{apiVersion: v1, kind: Secret, metadata: {name: orphan, namespace: NS}, stringData: {key: hunter2}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: NS}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "web:1", env: [{name: LEGACY, value: "1"}, {name: URL, value: $(LEGACY)}]}]
`, "NS", name))
	s.Untrack(s.old)
	s.changes = []Change{
		{Action: Remove, Target: kube.Target{ID: s.namespace}, Fields: []Field{{Path: level, Value: "1"}}},
		{Action: Remove, Target: kube.Target{ID: s.web}, Fields: []Field{{Path: legacy}}},
		{Action: Adopt, Target: kube.Target{ID: s.old}, Manager: "operator", Manifest: object.Object{}.With("other", "data", "shipped")},
		{Action: Delete, Target: kube.Target{ID: s.orphan}},
	}
	return s
}

// writer calls onWrite around each write that is no dry run.
func (s *scene) writer(onWrite clustertest.Intercept) Writer {
	config := clustertest.Through(plane.Get(s.t).Config, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if onWrite == nil || !clustertest.IsWrite(r) {
			return next.RoundTrip(r)
		}
		return onWrite(r, next)
	})
	return Writer{clustertest.Connect(s.t, config).Client}
}

func (s *scene) fix(w Writer) ([]Result, error) {
	results, err := w.Rehearse(s.t.Context(), s.changes)
	if err != nil {
		s.t.Fatal(err)
	}
	return w.Apply(s.t.Context(), results, s.undoPath)
}

func (s *scene) undo(w Writer) ([]Result, error) {
	file, err := ReadUndo(s.undoPath)
	if err != nil {
		s.t.Fatal(err)
	}
	return w.Undo(s.t.Context(), file, false)
}

// state is each object's content, and who owns which of its fields.
func (s *scene) state() string {
	var lines []string
	for _, id := range []object.ID{s.namespace, s.web, s.old, s.orphan} {
		o := s.Read(id)
		lines = append(lines, finding.Text(o.Content()))
		for _, entry := range ownership.Entries(o) {
			lines = append(lines, fmt.Sprint(id, entry.Manager(), entry.Operation(), entry.Paths()))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (s *scene) wantFixed() {
	s.t.Helper()
	_, hasLevel := s.Read(s.namespace).At(level)
	_, hasLegacy := s.Read(s.web).At(legacy)
	owned := fmt.Sprint(ownership.Applied(s.Read(s.old), "operator").Paths())
	if hasLevel || hasLegacy || owned != "[data.shipped]" || s.Read(s.old).Text("data", "shipped") != "x" || s.Read(s.orphan) != nil {
		s.t.Fatalf("not fixed:\n%s", s.state())
	}
}

func (s *scene) wantState(want string) {
	s.t.Helper()
	if got := s.state(); got != want {
		s.t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func (s *scene) want(outcomes ...Outcome) func([]Result, error) {
	return func(results []Result, err error) {
		s.t.Helper()
		var got []Outcome
		for _, result := range results {
			got = append(got, result.Outcome)
		}
		if err != nil || outcomes != nil && !slices.Equal(got, outcomes) {
			s.t.Fatalf("got %v, %v; want %v\n%+v", got, err, outcomes, results)
		}
	}
}

// dieAt ends a run at its nth write, which the server has or has not received.
func dieAt(n int, received bool) clustertest.Intercept {
	return func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if n--; n > 0 {
			return next.RoundTrip(r)
		}
		if received {
			if response, err := next.RoundTrip(r); err == nil {
				_ = response.Body.Close()
			}
		}
		return nil, errors.New("killed")
	}
}

func TestRehearsalWritesNothing(t *testing.T) {
	s := newScene(t)
	before := s.state()
	s.want(Planned, Planned, Planned, Planned)(s.writer(nil).Rehearse(t.Context(), s.changes))
	s.wantState(before)
}

func TestUndoFileIsPrivateAndOnDiskBeforeTheFirstWrite(t *testing.T) {
	s := newScene(t)
	s.want(Done, Done, Done, Done)(s.fix(s.writer(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		file, err := ReadUndo(s.undoPath)
		if info, _ := os.Stat(s.undoPath); err != nil || len(file.Changes) != 4 || info.Mode().Perm() != 0o600 {
			t.Errorf("at a write the undo file is %+v, %v", file, err)
		}
		return next.RoundTrip(r)
	})))
	s.wantFixed()
	s.want(NotNeeded, NotNeeded, NotNeeded, NotNeeded)(s.fix(s.writer(dieAt(1, false))))
}

func TestAfterDyingAtAnyWriteARerunFinishesAndUndoRestores(t *testing.T) {
	for n := 1; n <= 4; n++ {
		for _, received := range []bool{false, true} {
			t.Run(fmt.Sprint("write ", n, " received ", received), func(t *testing.T) {
				s := newScene(t)
				before := s.state()
				for _, rerun := range []bool{true, false} {
					if _, err := s.fix(s.writer(dieAt(n, received))); err == nil {
						t.Fatal("the run did not die")
					}
					if rerun {
						s.want()(s.fix(s.writer(nil)))
						s.wantFixed()
					}
					s.want()(s.undo(s.writer(nil)))
					s.wantState(before)
					s.undoPath += ".next"
				}
			})
		}
	}
}

func TestAnUndoThatDiesCanBeRunAgain(t *testing.T) {
	s := newScene(t)
	before := s.state()
	// Seven writes: the deletion and the two removals take two each.
	for n := 1; n <= 7; n++ {
		s.undoPath += "n"
		s.want(Done, Done, Done, Done)(s.fix(s.writer(nil)))
		if _, err := s.undo(s.writer(dieAt(n, true))); err == nil {
			t.Fatalf("the undo did not die at write %d", n)
		}
		s.want()(s.undo(s.writer(nil)))
		s.wantState(before)
	}
}

// racing lets another writer in just before the first write to the object whose path ends so.
func racing(suffix string, write func()) clustertest.Intercept {
	return func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if write != nil && strings.HasSuffix(r.URL.Path, suffix) {
			write()
			write = nil
		}
		return next.RoundTrip(r)
	}
}

func TestAConcurrentWritersListItemSurvivesFixAndUndo(t *testing.T) {
	s := newScene(t)
	sidecar := object.Path{"spec", "template", "spec", "containers", "name=proxy", "image"}
	s.want(Done, Done, Done, Done)(s.fix(s.writer(racing("/web", func() {
		s.Set("mesh", s.web, s.Read(s.web).WithAt(sidecar, "proxy:1").Map("spec"), "spec")
	}))))
	s.wantFixed()
	s.want(Done, Done, Done, Done)(s.undo(s.writer(nil)))
	if writers := ownership.Writers(s.Read(s.web), sidecar); len(writers) != 1 || writers[0].Manager != "mesh" {
		t.Errorf("the sidecar's writers are %v", writers)
	}
}

func TestWhatOthersChangeMeanwhileIsLeftAlone(t *testing.T) {
	t.Run("a new value", func(t *testing.T) {
		s := newScene(t)
		s.want(LeftAlone, Done, Done, Done)(s.fix(s.writer(racing(s.namespace.Name, func() { s.Set("admin", s.namespace, "2", level...) }))))
		if got := s.Read(s.namespace).Label("level"); got != "2" {
			t.Errorf("level is %q", got)
		}
	})
	t.Run("an orphan that is written to", func(t *testing.T) {
		s := newScene(t)
		s.want(Done, Done, Done, LeftAlone)(s.fix(s.writer(racing("/orphan", func() { s.Set("admin", s.orphan, "bmV3", "data", "new") }))))
		if s.Read(s.orphan) == nil {
			t.Error("the Secret was deleted")
		}
	})
	t.Run("an object created again", func(t *testing.T) {
		s := newScene(t)
		s.want(Done, LeftAlone, Done, Done)(s.fix(s.writer(racing("/web", func() {
			web := s.Read(s.web)
			if err := s.Delete(t.Context(), web, kube.Write{}); err != nil {
				t.Error(err)
			}
			s.Add("admin", finding.Text(web.Content()))
		}))))
		if _, present := s.Read(s.web).At(legacy); !present {
			t.Error("the new Deployment was changed")
		}
	})
	t.Run("a value set before the undo", func(t *testing.T) {
		s := newScene(t)
		s.want()(s.fix(s.writer(nil)))
		s.Set("admin", s.namespace, "2", level...)
		s.want(Done, Done, Done, LeftAlone)(s.undo(s.writer(nil)))
		if got := s.Read(s.namespace).Label("level"); got != "2" {
			t.Errorf("level is %q", got)
		}
	})
}

func TestANamespaceIsNeverDeleted(t *testing.T) {
	s := newScene(t)
	s.changes = []Change{{Action: Delete, Target: kube.Target{ID: s.namespace}}}
	s.want(LeftAlone)(s.fix(s.writer(dieAt(1, false))))
}

func TestTheAdoptersNextApplyKeepsOthersFields(t *testing.T) {
	s := newScene(t)
	s.want()(s.fix(s.writer(nil)))
	next := testenv.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: "+s.old.Namespace+"}, data: {new: w}}")
	applied, err := s.ForceApply(t.Context(), next, kube.Write{Manager: "operator"})
	if got := finding.Text(applied["data"]); err != nil || got != `{"new":"w","theirs":"z"}` {
		t.Errorf("data is %s, %v", got, err)
	}
}

func TestAFileThatIsNoUndoFileIsNotOverwritten(t *testing.T) {
	s := newScene(t)
	before := s.state()
	if err := os.WriteFile(s.undoPath, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := s.fix(s.writer(nil)); err == nil || !strings.Contains(err.Error(), "not an undo file") {
		t.Errorf("got %v", err)
	}
	s.wantState(before)
}

func FuzzParseUndo(f *testing.F) {
	const head = `{"kind":"VestigeUndo","schemaVersion":1,"changes":[{"kind":"Namespace","name":"a","uid":"1",`
	f.Add([]byte(head + `"action":"remove","fields":[{"path":["a","name=b"],"value":1,"index":-1}]}]}`))
	f.Add([]byte(head + `"action":"adopt","manager":"m","entries":[]}]}`))
	f.Add([]byte(head + `"action":"remove","fields":[{"path":[]}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := parseUndo(data)
		if err != nil {
			return
		}
		for _, change := range file.Changes {
			if change.Action == Adopt && len(change.Entries) == 0 {
				t.Error("an adoption without its entry was accepted")
			}
			for _, field := range change.Fields {
				if change.Action == Remove && !itemIsGone(object.Object{}, field.Path) {
					withField(object.Object{"a": []any{}}, field)
				}
			}
		}
	})
}
