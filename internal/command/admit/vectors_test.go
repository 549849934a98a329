package admit

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// TestCreatesMatchOpenShift sends OpenShift's vectors through the whole command, from text, and follows every suggestion.
func TestCreatesMatchOpenShift(t *testing.T) {
	var rawSets map[string]json.RawMessage
	if err := json.Unmarshal(testenv.Vectors(t, "scc-sets.json"), &rawSets); err != nil {
		t.Fatal(err)
	}
	sets := map[string][]manifest.Doc{}
	for name, raw := range rawSets {
		sets[name] = testenv.Docs(t, string(raw))
	}

	var compared, followed int
	for line := range bytes.Lines(testenv.Vectors(t, "scc-admission.jsonl")) {
		var v struct {
			ID, Set, Operation, SCC, Error string
			Namespace, Pod, Result, User   json.RawMessage
			Usable, UserUsable             []string
		}
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		docs := slices.Concat(testenv.Docs(t, string(v.Pod)), testenv.Docs(t, string(v.Namespace)), sets[v.Set])
		// The command only creates, has no grants for the requester, and fills in a missing range or service account.
		if v.Operation != "" || v.UserUsable != nil || docs[0].Object.Text("spec", "serviceAccountName") == "" ||
			docs[1].Object.Get("metadata", "annotations", uidrange.UIDRangeAnnotation) == nil {
			continue
		}
		options := Options{Cluster: podsecurity.Options{NoDefaults: true, OnlySCCs: append([]string{}, v.Usable...)}}
		r, err := Run(t.Context(), docs, options)
		if err != nil {
			t.Fatalf("%s: %v", v.ID, err)
		}
		compared++
		got := r.Results[0]
		if got.Error != v.Error || got.SCC != v.SCC {
			t.Errorf("%s:\n got %s %s\nwant %s %s", v.ID, got.SCC, got.Error, v.SCC, v.Error)
		} else if got.Allowed && finding.Text(got.Pod) != finding.Text(testenv.Object(t, string(v.Result))) {
			t.Errorf("%s:\n got %s\nwant %s", v.ID, finding.Text(got.Pod), finding.Text(testenv.Object(t, string(v.Result))))
		}
		for _, remedy := range got.Suggestion.Remedies {
			followed++
			if after := follow(t, docs, options, remedy); !after.Allowed || after.Starts != remedy.Starts || after.SCC != remedy.SCC {
				t.Errorf("%s: after %q the pod gets %q and starts is %s", v.ID, remedy.Summary, after.SCC, after.Starts)
			}
		}
	}
	if compared == 0 {
		t.Fatal("no vectors")
	}
	t.Logf("%d vectors, %d suggestions", compared, followed)
}
