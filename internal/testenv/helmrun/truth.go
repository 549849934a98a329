package helmrun

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func (r *Run) list(group, kind, labels string) (objects []object.Object) {
	target := kube.Target{ID: object.ID{Group: group, Kind: kind}}
	err := r.cluster.ListKind(r.t.Context(), target, kube.Query{Namespace: r.Namespace, Labels: labels}, func(o object.Object) { objects = append(objects, o) })
	if err != nil {
		r.t.Fatal(err)
	}
	return objects
}

// records returns Helm's Secrets, oldest first.
func (r *Run) records() []object.Object {
	number := func(o object.Object) int {
		n, _ := strconv.Atoi(o.Label("version"))
		return n
	}
	return slices.SortedFunc(slices.Values(r.list("", "Secret", "owner=helm")), func(a, b object.Object) int { return number(a) - number(b) })
}

// decode stands in for helm get manifest and helm get hooks, which would cost two more processes.
func (r *Run) decode(record object.Object) (manifest, hooks string) {
	var release struct {
		Manifest string
		Hooks    []struct{ Manifest string }
	}
	text, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, base64.NewDecoder(base64.StdEncoding, strings.NewReader(record.Text("data", "release")))))
	if err == nil {
		err = json.NewDecoder(text).Decode(&release)
	}
	if err != nil {
		r.t.Fatal(err)
	}
	for _, hook := range release.Hooks {
		hooks += "\n---\n" + hook.Manifest
	}
	return release.Manifest, hooks
}

// Stuck reports whether the newest revision did not succeed.
func (r *Run) Stuck() bool {
	records := r.records()
	return records[len(records)-1].Label("status") != "deployed"
}

// Objects returns what the namespace has of the chart's kinds, but for what is being deleted.
func (r *Run) Objects() object.Set {
	objects := object.Set{}
	for _, name := range strings.Fields("ConfigMap Secret Service ServiceAccount PersistentVolumeClaim Deployment.apps RoleBinding.rbac.authorization.k8s.io Widget.helmrun.example") {
		kind, group, _ := strings.Cut(name, ".")
		for _, o := range r.list(group, kind, "owner!=helm") {
			if o.Get("metadata", "deletionTimestamp") == nil {
				objects[o.ID()] = o
			}
		}
	}
	return objects
}

// Difference names an object, or a field of it, as Differences does.
func Difference(id object.ID, path object.Path) string {
	return strings.TrimSpace(id.Kind + " " + id.Name + " " + path.String())
}

// Differences lists, sorted, where the namespace is not as the server would store a fresh install
// of the last revision that succeeded. It is false if no revision counts as deployed.
func (r *Run) Differences() ([]string, bool) {
	records := r.records()
	i := slices.IndexFunc(records, func(o object.Object) bool { return o.Label("status") == "deployed" })
	if i < 0 {
		return nil, false
	}
	stored := func(text string) object.Set {
		objects := object.Set{}
		if text == "" {
			return objects
		}
		for _, doc := range testenv.Docs(r.t, text) {
			o := doc.Object.With(r.Namespace, "metadata", "namespace")
			objects[o.ID()] = o
		}
		return objects
	}
	manifest, hookManifests := r.decode(records[i])
	manifests, hooks, live := stored(manifest), stored(hookManifests), r.Objects()
	var found []string
	for id := range live {
		if manifests[id] == nil && hooks[id] == nil {
			found = append(found, Difference(id, nil))
		}
	}
	for id, manifest := range manifests {
		if live[id] == nil {
			found = append(found, Difference(id, nil))
			continue
		}
		fresh, err := r.cluster.Create(r.t.Context(), manifest.With("default", "metadata", "namespace"), kube.Write{Manager: "test", DryRun: true})
		if err != nil {
			r.t.Fatal(err)
		}
		for _, d := range object.Diff(live[id].Content(), fresh.Content(), schema.ShapeOf(fresh, nil)) {
			if !slices.Contains([]string{"namespace", "app.kubernetes.io/managed-by", "clusterIP", "clusterIPs", "nodePort"}, d.Path.Last()) {
				found = append(found, Difference(id, d.Path))
			}
		}
	}
	slices.Sort(found)
	return found, true
}
