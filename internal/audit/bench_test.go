//go:build unix

package audit_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/controlplane"
	"github.com/vestige-k8s/vestige/internal/kube"
	"github.com/vestige-k8s/vestige/internal/object"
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

// BenchmarkLive audits 50,000 objects on a real API server, beside kubectl listing
// them. No pod runs there, so admission is run on every Deployment: the slow case.
func BenchmarkLive(b *testing.B) {
	const objects = 50_000
	vestige, plane := testenv.Vestige(b), planetest.New(b, controlplane.Options{})
	cluster := clustertest.Connect(b, plane.Config)
	var group errgroup.Group
	group.SetLimit(32)
	for n := range objects / tenantSize {
		batch := tenant(b, n)
		group.Go(func() (err error) {
			for i := 0; i < len(batch) && err == nil; i++ {
				_, err = cluster.Create(b.Context(), batch[i], kube.Write{Manager: "tenant"})
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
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
	path := filepath.Join(b.TempDir(), "dump.yaml")
	file, err := os.Create(path)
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
	return path
}

// BenchmarkDumpGrowth audits a dump and one ten times its size. Linear growth gives ratios of at most 10.
func BenchmarkDumpGrowth(b *testing.B) {
	vestige, small, large := testenv.Vestige(b), writeDump(b, 10_000), writeDump(b, 100_000)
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
