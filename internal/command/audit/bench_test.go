//go:build unix

package audit_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

const tenantSize = 100

// tenant returns a namespace and its objects: 10 Deployments, 30 pods, 10 accounts, 29 ConfigMaps and 20 Secrets.
func tenant(b *testing.B, n int) []object.Object {
	name := fmt.Sprint("tenant-", n)
	docs := []string{namespace(name, n, "")}
	for app := range 10 {
		meta := fmt.Sprintf("namespace: %s, labels: {app: app-%d, tenant: %[1]s}", name, app)
		spec := fmt.Sprintf(`{serviceAccountName: app-%[1]d, volumes: [{name: config, configMap: {name: config-%[1]d}}], containers: [{name: app,
  image: "images.example/%[2]s/app-%[1]d:1", args: [serve, --port=8080], ports: [{containerPort: 8080}], volumeMounts: [{name: config, mountPath: /config}],
  env: [{name: TENANT, value: %[2]s}, {name: KEY, valueFrom: {secretKeyRef: {name: secret-%[1]d, key: key}}}],
  resources: {requests: {cpu: 10m, memory: 64Mi}}, readinessProbe: {httpGet: {path: /ready, port: 8080}}}]}`, app, name)
		docs = append(docs, fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: app-%d, %s}}", app, meta),
			fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app-%[1]d, %[2]s}, spec: {replicas: 3, selector: {matchLabels: {app: app-%[1]d}},
  template: {metadata: {labels: {app: app-%[1]d}}, spec: %[3]s}}}`, app, meta, spec))
		for replica := range 3 {
			docs = append(docs, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: app-%[1]d-5d9c-%[2]d, %[3]s, annotations: {%[4]s},
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: app-%[1]d-5d9c, uid: %[6]s-%[1]d, controller: true}]}, spec: %[5]s}`, app, replica, meta, admitted, spec, name))
		}
	}
	for i := range 29 {
		docs = append(docs, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: config-%d, namespace: %s}, data: {text: %s}}", i, name, strings.Repeat(name, 50)))
	}
	for i := range 20 {
		docs = append(docs, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: secret-%d, namespace: %s}, stringData: {key: %[2]s}}", i, name))
	}
	var objects []object.Object
	for _, doc := range testenv.Docs(b, documents(docs...)) {
		objects = append(objects, doc.Object)
	}
	return objects
}

// populate creates one tenant through the API and copies what the server stored
// straight into its etcd, which is ten times faster than creating them all.
func populate(b *testing.B, vestige string, plane *controlplane.Plane, tenants int) {
	cluster := clustertest.Connect(b, plane.Config)
	var model []object.Object
	for _, o := range tenant(b, 0) {
		stored, err := cluster.Create(b.Context(), o, kube.Write{Manager: "tenant"})
		if err != nil {
			b.Fatal(err)
		}
		model = append(model, stored.Without("metadata", "resourceVersion"))
	}
	type put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}
	for n := 1; n < tenants; n++ {
		name := fmt.Sprint("tenant-", n)
		var puts []map[string]put
		for _, o := range model {
			o = o.With(string(uuid.NewUUID()), "metadata", "uid")
			if o.ID().IsNamespace() {
				ranges, _ := uidrange.DefaultAllocator().Annotations(n)
				o = o.With(ranges, "metadata", "annotations")
			}
			renamed := func(text string) []byte { return []byte(strings.ReplaceAll(text, "tenant-0", name)) }
			key := path.Join("/registry", strings.ToLower(o.Kind())+"s", o.Namespace(), o.Name())
			puts = append(puts, map[string]put{"requestPut": {renamed(key), renamed(finding.Text(o))}})
		}
		body := finding.Text(map[string][]map[string]put{"success": puts})
		reply, err := http.Post(plane.Etcd+"/v3/kv/txn", "application/json", strings.NewReader(body))
		if err != nil || reply.Body.Close() != nil || reply.StatusCode != http.StatusOK {
			b.Fatalf("writing to etcd: %v, %v", reply, err)
		}
	}
	// A full read lets the server's caches catch up, and shows that the objects count.
	out, _ := exec.CommandContext(b.Context(), vestige, "audit", "-o", "json", "--kubeconfig", plane.Kubeconfig).Output()
	var r finding.Report
	if err := json.Unmarshal(out, &r); err != nil || r.ObjectCount < tenants*tenantSize || len(r.Unknown)+len(r.Findings) > 0 {
		b.Fatalf("%v; %d objects: %.2000s", err, r.ObjectCount, out)
	}
}

// BenchmarkLive audits 50,000 objects on a real API server, beside kubectl listing
// them. No pod runs there, so admission is run on every Deployment: the slow case.
func BenchmarkLive(b *testing.B) {
	const objects = 50_000
	vestige, plane := testenv.Vestige(b), planetest.New(b, controlplane.Options{})
	populate(b, vestige, plane, objects/tenantSize)
	for b.Loop() {
		audit := testenv.Measure(b, vestige, "audit", "-o", "json", "--kubeconfig", plane.Kubeconfig)
		list := testenv.Measure(b, testenv.Binary(b, "kubectl"), "get", "namespaces,serviceaccounts,deployments,pods,configmaps,secrets",
			"--all-namespaces", "-o", "json", "--kubeconfig", plane.Kubeconfig, "--cache-dir", b.TempDir())
		b.ReportMetric(audit.Wall.Seconds(), "audit-s")
		b.ReportMetric(list.Wall.Seconds(), "kubectl-s")
		b.ReportMetric(audit.Wall.Seconds()/list.Wall.Seconds(), "x-kubectl")
		b.ReportMetric(audit.PeakMB, "audit-MB")
		b.ReportMetric(list.PeakMB, "kubectl-MB")
	}
}

// writeDump writes one YAML List, as kubectl does.
func writeDump(b *testing.B, objects int) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "dump.yaml"))
	if err != nil {
		b.Fatal(err)
	}
	out := bufio.NewWriter(file)
	fmt.Fprint(out, "apiVersion: v1\nitems:\n")
	for n := 0; n < objects/tenantSize && err == nil; n++ {
		var items []byte
		items, err = yaml.Marshal(tenant(b, n))
		fmt.Fprintf(out, "%s", items)
	}
	fmt.Fprint(out, "kind: List\n")
	if err := errors.Join(err, out.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}

// BenchmarkDumpGrowth audits a dump and one ten times its size. Linear growth gives ratios of at most 10.
func BenchmarkDumpGrowth(b *testing.B) {
	vestige, small, large := testenv.Vestige(b), writeDump(b, 5_000), writeDump(b, 50_000)
	measure := func(dump string) testenv.Usage {
		return testenv.Median(3, func() testenv.Usage { return testenv.Measure(b, vestige, "audit", "-o", "json", "--from", dump) })
	}
	for b.Loop() {
		one, ten := measure(small), measure(large)
		b.ReportMetric(ten.Wall.Seconds(), "large-s")
		b.ReportMetric(ten.PeakMB, "large-MB")
		b.ReportMetric(ten.Wall.Seconds()/one.Wall.Seconds(), "x-time")
		b.ReportMetric(ten.PeakMB/one.PeakMB, "x-memory")
	}
}
