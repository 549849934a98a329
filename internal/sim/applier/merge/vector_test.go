package merge_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/catalog"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge/mergetest"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// vector is one apply as upstream's own code carried it out.
type vector struct {
	ID       string         `json:"id"`
	Applier  string         `json:"applier"`
	Release  string         `json:"release"`
	Existing map[string]any `json:"existing"`
	Required map[string]any `json:"required"`
	Result   map[string]any `json:"result"`
}

// readVectors prefers the shared file, which adds objects of real releases to the synthetic ones.
func readVectors(t testing.TB) []vector {
	data, err := os.ReadFile(filepath.Join(testenv.SharedDir(), "vectors", "cvo-merge.jsonl"))
	if errors.Is(err, fs.ErrNotExist) {
		data = testenv.Vectors(t, "cvo-merge.jsonl")
	} else if err != nil {
		t.Fatal(err)
	}
	var vectors []vector
	for line := range bytes.Lines(data) {
		var v vector
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		vectors = append(vectors, v)
	}
	if len(vectors) == 0 {
		t.Fatal("there are no vectors")
	}
	return vectors
}

func TestMergeVectors(t *testing.T) {
	for _, v := range readVectors(t) {
		t.Run(v.ID, func(t *testing.T) {
			tool, err := catalog.New(v.Applier, applier.Options{Release: v.Release})
			if err != nil {
				t.Fatal(err)
			}
			existing, required := object.Object(v.Existing).DeepCopy(), object.Object(v.Required).DeepCopy()
			store := (&mergetest.Store{Object: existing}).Apply(t, tool, required)
			for _, d := range object.Diff(store.Object.Without("status"), v.Result, nil) {
				t.Errorf("%s is %v, want %v", d.Path, d.Left, d.Right)
			}
			if !object.Equal(existing, v.Existing) || !object.Equal(required, v.Required) {
				t.Error("an input was changed in place")
			}
			store.Apply(t, tool, required).Writes = nil
			if writes := store.Apply(t, tool, required).Writes; len(writes) > 0 {
				t.Errorf("a third pass still sends %v", writes)
			}
		})
	}
}

// BenchmarkReconcile measures a pass that changes nothing, which most passes are.
func BenchmarkReconcile(b *testing.B) {
	var passes []func()
	for _, v := range readVectors(b) {
		tool, err := catalog.New(v.Applier, applier.Options{Release: v.Release})
		if err != nil {
			b.Fatal(err)
		}
		store, step := (&mergetest.Store{Object: v.Existing}).Apply(b, tool, v.Required, v.Required), mergetest.Step(v.Required)
		passes = append(passes, func() {
			if _, err := tool.Apply(store, step); err != nil {
				b.Fatal(err)
			}
		})
	}
	for b.Loop() {
		for _, pass := range passes {
			pass()
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(passes)), "ns/apply")
}
