package apply_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// thousand is 1,000 objects in the proportions of an application.
func thousand() []string {
	var manifests []string
	for i := range 200 {
		for _, manifest := range []string{
			configMap("NAME", "data: {level: info, region: north}"),
			"{apiVersion: v1, kind: Secret, metadata: {name: NAME}, stringData: {token: NAME}}",
			"{apiVersion: v1, kind: ServiceAccount, metadata: {name: NAME}}",
			"{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {selector: {app: NAME}, ports: [{port: 80}]}}",
			strings.Replace(deployment("NAME", "", "serviceAccountName: NAME, "+image("web:1")), "name: web}", "name: NAME}", 1),
		} {
			manifests = append(manifests, strings.ReplaceAll(manifest, "NAME", fmt.Sprint("app-", i)))
		}
	}
	return manifests
}

// BenchmarkApplyBesideKubectl reports how many times faster apply is than
// `kubectl apply --server-side`, each in a namespace of its own on one server.
func BenchmarkApplyBesideKubectl(b *testing.B) {
	var took [2][2]time.Duration
	for b.Loop() {
		ours, theirs := newSite(b), newSite(b)
		dir := ours.release("1", thousand()...)
		for pass := range took {
			start := time.Now()
			if err := theirs.tool("kubectl", "apply", "--server-side", "-n", theirs.namespace, "-f", dir); err != nil {
				b.Fatal(err)
			}
			between := time.Now()
			ours.apply(dir).ends(0, []string{"1000 to create", "1000 unchanged"}[pass])
			took[pass][0] += between.Sub(start)
			took[pass][1] += time.Since(between)
		}
	}
	for pass, name := range []string{"install", "no-op"} {
		b.ReportMetric(took[pass][0].Seconds()/float64(b.N), "kubectl-"+name+"-s")
		b.ReportMetric(took[pass][1].Seconds()/float64(b.N), name+"-s")
		b.ReportMetric(float64(took[pass][0])/float64(took[pass][1]), name+"-speedup")
	}
}
