package snapshot

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func TestAHelmRecordIsKeptWholeAndCannotBePrinted(t *testing.T) {
	const record = `{"chart": {"metadata": {"name": "app", "version": "1.0.0"}}, "config": {"password": "hunter2"}, "apply_method": "ssa",
"manifest": "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {k: hunter2}}",
"hooks": [{"manifest": "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook}}"}]}`
	b := NewBuilder(Options{})
	b.Add(object.Object{
		"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"release": base64.StdEncoding.EncodeToString([]byte(record))},
		"metadata": map[string]any{
			"name": "sh.helm.release.v1.app.v1", "namespace": "shop",
			"labels": map[string]any{"owner": "helm", "name": "app", "version": "1", "status": "deployed"},
		},
	})
	release := b.Snapshot().HelmReleases()[0]
	manifests, err := release[0].Manifests()
	if err != nil || len(manifests) != 2 || manifests[1].Role != history.Hook || !release[0].ServerSide || release[0].Values().Text("password") != "hunter2" {
		t.Fatalf("got %d manifests, error %v, from %+v", len(manifests), err, release)
	}
	if stored, _ := release.Stored(); !release.Whole() || len(stored.Of(object.ID{Kind: "Secret", Namespace: "shop", Name: "key"})) != 1 {
		t.Error("the Secret is not in the release's namespace")
	}
	asJSON, _ := json.Marshal(release)
	if printed := fmt.Sprintf("%s %+v %#v", asJSON, release, release); strings.Contains(printed, "hunter2") {
		t.Errorf("printed %s", printed)
	}
}

func FuzzHelmRecord(f *testing.F) {
	f.Add(`{"chart": {"metadata": {"name": "app"}, "values": {"a": 1}}, "config": null, "manifest": "{apiVersion: v1, kind: Secret, metadata: {name: a}}", "hooks": [null]}`)
	f.Add("\x1f\x8b\x08")
	f.Fuzz(func(t *testing.T, record string) {
		r, _ := helmRevision(object.Object{
			"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"release": base64.StdEncoding.EncodeToString([]byte(record))},
			"metadata": map[string]any{"name": "sh.helm.release.v1.app.v1", "labels": map[string]any{"owner": "helm", "name": "app", "version": "1"}},
		})
		r.Values()
		r.RecordedChart()
		if _, err := r.Manifests(); err == nil && r.Defaults() == nil {
			t.Error("a record that can be read has no defaults")
		}
	})
}
