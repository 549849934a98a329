package rule

import (
	"fmt"
	"strings"
	"testing"
)

func TestRangeRulesAtTheirEdges(t *testing.T) {
	const level = "s0:c24,c9"
	ranges := func(blocks ...string) string {
		var docs []string
		for i, block := range blocks {
			docs = append(docs, rangedNamespace(fmt.Sprint("n", i), block, level))
		}
		return documents(docs...)
	}
	for _, test := range []struct {
		name, cluster string
		rule          Rule
		want          []string
	}{
		{"adjacent ranges", ranges("100/10", "110/10"), uidRangeOverlap(), nil},
		{"one shared ID", ranges("100-110", "110/10"), uidRangeOverlap(), []string{"n1 (110/10)", "n0 (100/11)"}},
		{"one range around two", ranges("100/100", "110/10", "150/10", "200/10"), uidRangeOverlap(), []string{"n1 (110/10), n2 (150/10)", "of n0 (100/100)", "of n0 (100/100)"}},
		{"many copies", ranges("1/9", "1/9", "1/9", "1/9", "1/9"), uidRangeOverlap(), []string{"and 1 more", "and 1 more", "and 1 more", "and 2 more", "and 3 more"}},
		{"an empty range", ranges("100/0", ""), uidRangeInvalid(), []string{"holds no ID", "not START/SIZE"}},
		{"a category that does not exist", rangedNamespace("a", "1/9", "s0:c1024,c1"), uidRangeInvalid(), []string{"not an SELinux level"}},
		{"categories in another order", rangedNamespace("a", "1000570000/10000", "s0:c9,c24"), uidRangeWrongMCS(), nil},
		{"a range outside the pool has no label of its own", ranges("1000/100"), uidRangeWrongMCS(), nil},
		{"a label that another namespace has", ranges("1000570000/10000", "1000600000/10000"), uidRangeWrongMCS(), []string{"shares the label with n0"}},
		{"no ranges anywhere", exampleNamespace(""), uidRangeMissing(), nil},
		{"the namespace that vestige serve exempts", documents(shopNamespace(), "{apiVersion: v1, kind: Namespace, metadata: {name: guard}}\n",
			"{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: vestige}, webhooks: [{clientConfig: {service: {namespace: guard}}}]}"),
			uidRangeMissing(), nil},
		{"a range without its label", strings.Replace(shopNamespace(), "sa.scc.mcs", "other", 1), uidRangeMissing(), []string{"sa.scc.mcs"}},
	} {
		hits := Run(exampleCluster(t, test.cluster, ""), test.rule)
		if len(hits) != len(test.want) {
			t.Errorf("%s: got %+v", test.name, hits)
			continue
		}
		for i, hit := range hits {
			if !strings.Contains(hit.Message, test.want[i]) {
				t.Errorf("%s: %q lacks %q", test.name, hit.Message, test.want[i])
			}
		}
	}
}

func TestClientSideApplyIsNotRetiredByAControllersLabel(t *testing.T) {
	const namespace = `apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {team: a, level: b}
  managedFields:
  - {manager: kubectl-client-side-apply, operation: Update, fieldsV1: {f:metadata: {f:labels: {f:team: {}}}}}
  - {manager: label-syncer, operation: Apply, fieldsV1: {f:metadata: {f:labels: {f:level: {}}}}}
`
	if hits := Run(exampleCluster(t, namespace, ""), retiredManager()); len(hits) > 0 {
		t.Errorf("got %+v", hits)
	}
}

func TestASecretsKeyAppliedAsStringDataIsNotLeftToARetiredManager(t *testing.T) {
	const secret = `apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: shop
  managedFields:
  - {manager: before-first-apply, operation: Update, fieldsV1: {f:data: {f:kept: {}, f:old: {}}}}
  - {manager: deployer, operation: Apply, fieldsV1: {f:stringData: {f:kept: {}}}}
`
	if hits := Run(exampleCluster(t, secret, ""), retiredManager()); len(hits) != 1 || hits[0].Path.Last() != "old" {
		t.Errorf("got %+v", hits)
	}
}
