package audit_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

const firstTenant = "tenant-000"

// installTenant has Helm take ingress-nginx through ten revisions, and returns its namespace, objects and records.
func installTenant(b *testing.B, plane *controlplane.Plane) []object.Object {
	versions := []string{"4.7.5", "4.9.1", "4.11.8", "4.13.9", "4.15.1"}
	for revision := range 10 {
		clustertest.Tool(b, plane, "", "helm3", "upgrade", "--install", firstTenant, testenv.Shared(b, "corpus", "helm", "ingress-nginx", versions[revision/2]),
			"--namespace="+firstTenant, "--create-namespace", "--no-hooks", fmt.Sprint("--set=controller.replicaCount=", revision+1),
			"--set=controller.service.type=ClusterIP,controller.ingressClassResource.name="+firstTenant)
	}
	cluster := clustertest.Connect(b, plane.Config)
	objects := []object.Object{cluster.Read(object.NamespaceID(firstTenant))}
	for _, doc := range testenv.Docs(b, clustertest.Tool(b, plane, "", "helm3", "get", "manifest", firstTenant, "--namespace="+firstTenant)) {
		objects = append(objects, cluster.Read(doc.Object.ID()).Without("spec", "clusterIP").Without("spec", "clusterIPs"))
	}
	err := cluster.ListKind(b.Context(), kube.Target{ID: object.ID{Kind: "Secret"}}, kube.Query{Labels: snapshot.HelmSelector}, func(o object.Object) { objects = append(objects, o) })
	if err != nil {
		b.Fatal(err)
	}
	return objects
}

// renamedRecord returns a record's data for another tenant.
func renamedRecord(b *testing.B, record object.Object, name string) string {
	decoded := base64.NewDecoder(base64.StdEncoding, base64.NewDecoder(base64.StdEncoding, strings.NewReader(record.Text("data", "release"))))
	plain, err := gzip.NewReader(decoded)
	if err != nil {
		b.Fatal(err)
	}
	text, readErr := io.ReadAll(plain)
	var packed bytes.Buffer
	out, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, writeErr := out.Write(bytes.ReplaceAll(text, []byte(firstTenant), []byte(name)))
	if err := errors.Join(readErr, writeErr, out.Close()); err != nil {
		b.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString(packed.Bytes())))
}

// BenchmarkReleases audits 200 releases of ingress-nginx with 10 revisions each, beside helm get manifest
// reading each once. Every tenth has been edited by hand, so that all its revisions are replayed.
func BenchmarkReleases(b *testing.B) {
	const releases = 200
	vestige, plane := testenv.Vestige(b), planetest.New(b, controlplane.Options{Inert: true})
	model, cluster := installTenant(b, plane), clustertest.Connect(b, plane.Config)
	var copies errgroup.Group
	copies.SetLimit(4)
	for n := 1; n < releases; n++ {
		name := fmt.Sprintf("tenant-%03d", n)
		for _, o := range model {
			o = o.Without("metadata", "uid").Without("metadata", "resourceVersion")
			renamed := testenv.Object(b, strings.ReplaceAll(finding.Text(o.Without("data", "release")), firstTenant, name))
			create := func() error {
				_, err := cluster.Create(b.Context(), renamed, kube.Write{Manager: "helm"})
				return err
			}
			if snapshot.IsHelmRecord(o) {
				renamed = renamed.With(renamedRecord(b, o, name), "data", "release")
				copies.Go(create)
			} else if err := create(); err != nil {
				b.Fatal(err)
			}
		}
		if n%10 == 1 {
			cluster.Set("kubectl-edit", object.ID{Group: "apps", Kind: "Deployment", Namespace: name, Name: name + "-ingress-nginx-controller"}, true, "spec", "template", "spec", "hostPID")
		}
	}
	if err := copies.Wait(); err != nil {
		b.Fatal(err)
	}
	r := clitest.Audit(b, "", "--kubeconfig", plane.Kubeconfig)
	if drifted := strings.Count(r.Lines(finding.Medium), "drift"); len(r.Installs) != releases || drifted != releases/10 {
		b.Fatalf("%d installs, of which %d have drifted", len(r.Installs), drifted)
	}
	for b.Loop() {
		audit := testenv.Measure(b, vestige, "audit", "-o", "json", "--kubeconfig", plane.Kubeconfig)
		var helm time.Duration
		for _, in := range r.Installs {
			helm += testenv.Measure(b, testenv.Binary(b, "helm3"), "get", "manifest", in.Name, "--namespace", in.Namespace, "--kubeconfig", plane.Kubeconfig).Wall
		}
		b.ReportMetric(audit.Wall.Seconds(), "audit-s")
		b.ReportMetric(helm.Seconds(), "helm-s")
		b.ReportMetric(audit.Wall.Seconds()/helm.Seconds(), "x-helm")
		b.ReportMetric(audit.PeakMB, "audit-MB")
	}
}
