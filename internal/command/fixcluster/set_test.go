package fixcluster_test

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
)

func TestWhatTheApplierNeverDeliveredIsSetAndUndone(t *testing.T) {
	const ns = "undelivered"
	p := newPlatform(t, ns)
	web := object.ID{Group: "apps", Kind: "Deployment", Namespace: ns, Name: "web"}
	history := p.install(
		"4.7", documents(namespace(ns, ""), deployment(ns, "tolerations: [{key: kept, operator: Exists}, {key: retired, operator: Exists}],")),
		"4.8", documents(namespace(ns, ""), deployment(ns, "tolerations: [{key: kept, operator: Exists}], automountServiceAccountToken: false, "+
			"dnsConfig: {searches: [shop.example]},")))
	p.allocate(ns)
	before := p.Read(web).Content()

	p.fix("--history", history, "--apply").Want(t, 0, "1 change made", "automountServiceAccountToken = false", `without {"key":"retired"`)
	spec := p.Read(web).Map("spec", "template", "spec")
	if spec["automountServiceAccountToken"] != false || len(spec.List("tolerations")) != 1 || len(spec.List("dnsConfig", "searches")) != 1 {
		t.Errorf("the pod's spec is %s", finding.Text(spec))
	}
	p.fix("--history", history, "--apply").Want(t, 0, "Nothing was changed")

	p.undo().Want(t, 0, "1 change undone")
	if after := p.Read(web).Content(); !object.Equal(after, before) {
		t.Errorf("after the undo: %s", finding.Text(after))
	}

	// The same items, once a person has written the list, are theirs.
	tolerations := p.Read(web).List("spec", "template", "spec", "tolerations")
	p.Set("kubectl-edit", web, tolerations[:1], "spec", "template", "spec", "tolerations")
	p.Set("kubectl-edit", web, tolerations, "spec", "template", "spec", "tolerations")
	p.fix("--history", history, "--apply").Want(t, 0, "written by kubectl-edit")
	if got := p.Read(web).List("spec", "template", "spec", "tolerations"); len(got) != 2 {
		t.Errorf("tolerations: %v", got)
	}
}

func TestAnAdoptionCanBeCorrectedButARealOwnerStays(t *testing.T) {
	const ns = "adopted-twice"
	p := newPlatform(t, ns)
	ca := object.ID{Kind: "ConfigMap", Namespace: ns, Name: "ca"}
	p.Add("installer", documents(namespace(ns, ""), configMap(ns, "ca", "k: v")))
	p.Untrack(ca)
	owners := func(want string) {
		t.Helper()
		var got []string
		for _, entry := range ownership.Entries(p.Read(ca)) {
			got = append(got, entry.Manager())
		}
		if strings.Join(got, ",") != want {
			t.Fatalf("the managers are %v, not %q", got, want)
		}
	}
	p.fix("--adopt", "configmap/ca", "--manager", "reader", "--apply").Want(t, 0)
	p.undoFile += "2"
	p.fix("--adopt", "configmap/ca", "--manager", "writer", "--apply").Want(t, 0, "in place of reader")
	owners("writer")
	p.undo().Want(t, 0, "1 change undone")
	owners("reader")

	clustertest.Tool(t, p.plane, configMap(ns, "ca", "k: changed"), "kubectl", "apply", "--server-side", "--field-manager=reader", "-f", "-")
	p.fix("--adopt", "configmap/ca", "--manager", "writer", "--apply").Want(t, 1, "already has field managers")
	owners("reader")
}
