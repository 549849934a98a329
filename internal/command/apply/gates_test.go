package apply_test

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
)

func TestADegradedOperatorHoldsTheNextLevel(t *testing.T) {
	s := newSite(t)
	s.define("ClusterOperator")
	const manifest = "{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: $NS}, status: {versions: [{name: operator, version: '2'}]}}"
	operator := object.ID{Group: "config.openshift.io", Kind: "ClusterOperator", Name: s.namespace}
	report := func(version, degraded string) {
		s.setStatus(operator, "{versions: [{name: operator, version: '"+version+"'}], conditions: [{type: Available, status: 'True'}, "+
			"{type: Degraded, status: '"+degraded+"', message: two members are down}]}")
	}
	s.Add("operator", s.expand(manifest))
	report("1", "True")
	applying := s.apply(s.files("2", map[string]string{
		"0000_10_etcd_01.yaml":  manifest,
		"0000_10_other_01.yaml": configMap("beside", ""),
		"0000_20_api_01.yaml":   configMap("next", ""),
	}), "--wait")

	applying.says("10 etcd: 0/1, waiting for ClusterOperator " + s.namespace + ": Degraded=True: two members are down")
	applying.says("10 other: 1/1 done")
	clustertest.Eventually(t, "the record has the operator's message", func() bool {
		return strings.Contains(s.record().Condition(record.Progressing).Message, "two members are down")
	})
	s.apply(s.release("3", configMap("second", ""))).ends(2, "another apply of this release is running")
	report("1", "False")
	applying.says("does not report operator at version 2")
	s.has(s.id("ConfigMap", "next"), nil, "kind")

	report("2", "False")
	applying.ends(0, "20 api: 1/1 done")
	s.has(s.id("ConfigMap", "next"), "ConfigMap", "kind")
	s.has(s.id("ConfigMap", "second"), nil, "kind")
}

func TestATimeOutNamesWhatIsWaiting(t *testing.T) {
	s := newSite(t)
	dir, web := s.release("1", deployment("web", "", image("web:1"))), s.id("Deployment", "web")
	s.apply(dir).ends(0)
	s.setStatus(web, "{observedGeneration: 1, conditions: [{type: ReplicaFailure, status: 'True', message: quota is used up}]}")
	// With nothing to write, the first look at the gate needs no request, however slow the machine.
	s.apply(dir, "--wait", "--timeout=2s").ends(2, "timed out after 2s, waiting for: Deployment "+s.namespace+"/web", "quota is used up")

	applying := s.apply(dir, "--wait", "--release-version", "2")
	applying.says("quota is used up")
	applying.interrupt()
	applying.ends(2, "interrupted")

	s.setStatus(web, "{replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, conditions: "+
		"[{type: Available, status: 'True'}, {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}]}")
	s.apply(dir, "--wait", "--release-version", "2").ends(0)
	if got := s.history(); got != "2 Completed, 2 Partial, 1 Completed" {
		t.Errorf("history is %s", got)
	}
}

func TestAJobIsABarrier(t *testing.T) {
	s := newSite(t)
	dir := s.files("1", map[string]string{
		"0000_10_a_1.yaml": configMap("before", ""), "0000_10_b_1.yaml": job("migrate"), "0000_10_c_1.yaml": configMap("after", ""),
	})
	applying := s.apply(dir, "--wait")
	applying.says("Job " + s.namespace + "/migrate: not complete")
	s.has(s.id("ConfigMap", "before"), "ConfigMap", "kind")
	s.setStatus(s.id("Job", "migrate"), "{startTime: '2026-01-01T00:00:00Z', conditions: "+
		"[{type: FailureTarget, status: 'True', reason: BackoffLimitExceeded}, {type: Failed, status: 'True', reason: BackoffLimitExceeded, message: too many tries}]}")
	applying.ends(2, "has failed: Failed=True: too many tries")
	s.has(s.id("ConfigMap", "after"), nil, "kind")
	s.start("", "status").ends(1, "Failing True Job", "1 Partial")
}

func TestAJobThatItsTTLRemovedRunsAgainOnlyIfItFailedOrChanged(t *testing.T) {
	s := newSite(t)
	id, migrate := s.id("Job", "migrate"), strings.Replace(job("migrate"), "spec: {", "spec: {ttlSecondsAfterFinished: 60, ", 1)
	expire := func() {
		if err := s.Delete(t.Context(), s.Read(id), kube.Write{}); err != nil {
			t.Fatal(err)
		}
	}
	dir := s.release("1", migrate)
	s.apply(dir).ends(0, "1 to create")
	s.setStatus(id, "{startTime: '2026-01-01T00:00:00Z', conditions: [{type: FailureTarget, status: 'True'}, {type: Failed, status: 'True'}]}")
	s.apply(dir, "--wait").ends(2, "has failed")
	expire()
	s.apply(dir).ends(0, "1 to create")
	expire()
	for range 2 {
		s.apply(dir, "--wait").ends(0, "it has already run")
	}
	s.has(id, nil, "kind")
	s.apply(s.release("2", strings.Replace(migrate, "job:1", "job:2", 1))).ends(0, "1 to create")
}

func TestACopiedUIDRangeHoldsNoWorkloadUp(t *testing.T) {
	s, fresh, copied := newSite(t), newSite(t), newSite(t)
	s.apply(s.release("1", deployment("web", "", image("web:1")))).ends(0)
	s.Set("restore", object.NamespaceID(copied.namespace), "1000010000/10000", "metadata", "annotations", uidrange.UIDRangeAnnotation)
	defer s.Set("restore", object.NamespaceID(copied.namespace), nil, "metadata", "annotations", uidrange.UIDRangeAnnotation)
	dir := s.release("2", deployment("web", "", image("web:2")))
	s.apply(dir).ends(0, "1 to update")

	system := siteOn(t, s.plane, "kube-system")
	s.Add("kubelet", "{apiVersion: v1, kind: Pod, metadata: {name: dns, namespace: kube-system}, spec: {"+image("dns:1")+"}}")
	system.setStatus(system.id("Pod", "dns"), "{phase: Running}")
	defer system.setStatus(system.id("Pod", "dns"), "{phase: Succeeded}")
	fresh.apply(dir).ends(0, "1 to create")
}

func TestWorkloadsWaitForTheirUIDRange(t *testing.T) {
	s, older := newSite(t), newSite(t)
	give := func(to *site, block any) {
		s.Set("allocator", object.NamespaceID(to.namespace), block, "metadata", "annotations", uidrange.UIDRangeAnnotation)
	}
	give(older, "1000010000/10000")
	defer give(older, nil)
	applying := s.apply(s.release("1", configMap("a", ""), deployment("web", "", image("web:1"))))
	applying.says("has no UID range yet")
	s.has(s.id("ConfigMap", "a"), "ConfigMap", "kind")
	s.has(s.id("Deployment", "web"), nil, "kind")
	give(s, "1000020000/10000")
	defer give(s, nil)
	applying.ends(0)
}
