package replay_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv/helmtest"
)

func TestARefusalNamesTheChangeAndTheLeastHarmfulWayOut(t *testing.T) {
	workload := func(kind, selector, labels, spec, pod string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: db}, spec: {%s selector: {matchLabels: {%s}},
  template: {metadata: {labels: {%s}}, spec: {%s containers: [{name: db, image: "db:1"}]}}}}`+"\n", kind, spec, selector, labels, pod)
	}
	claims := func(chart string) string {
		return "volumeClaimTemplates: [{metadata: {name: data, labels: {chart: " + chart + "}}}],"
	}
	const one, two, claim = "app: db", "app: db, tier: data", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],"
	for _, c := range []struct{ old, next, changed, command string }{
		{workload("StatefulSet", one, one, claims("a"), ""), workload("StatefulSet", one, one, claims("b"), ""), "spec.volumeClaimTemplates[0].metadata.labels.chart", "--cascade=orphan"},
		{workload("DaemonSet", two, two, "", ""), workload("DaemonSet", one, two, "", ""), "spec.selector.matchLabels.tier", "--cascade=orphan"},
		{workload("StatefulSet", one, one, "", ""), workload("StatefulSet", two, two, "", ""), "spec.selector.matchLabels.tier",
			"--cascade=orphan && kubectl label pods --namespace=example --selector=app=db --overwrite app=db tier=data"},
		{workload("Deployment", one, one, "", ""), workload("Deployment", two, two, "", ""), "spec.selector.matchLabels.tier", "--cascade=orphan"},
		// Old pods that keep running would keep the claim.
		{workload("Deployment", one, one, "", claim), workload("Deployment", two, two, "", claim), "spec.selector.matchLabels.tier", "/db --namespace=example"},
	} {
		for _, tool := range []string{"kubectl", "ssa", "helm3"} {
			report, err := helmtest.Parse(t, "", "options: {appliers: ["+tool+"]}\n-- 1/a.yaml --\n"+c.old+"-- 2/a.yaml --\n"+c.next).Engine(t).Report(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			if f := report.Findings[0]; !strings.Contains(f.Message, c.changed+" ") || !strings.HasSuffix(f.Fix.Command, c.command) {
				t.Errorf("%s, %s: got %q and %q", tool, f.Kind, f.Message, f.Fix.Command)
			}
		}
	}
}
