package fixcluster_test

import (
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

func TestAnIncompleteAuditChangesNothingUnlessAllowed(t *testing.T) {
	const ns = "half-read"
	p := newPlatform(t, ns)
	p.Add("admin", namespace(ns, runLevel))
	p.allocate(ns)
	elsewhere := clitest.Tree(t, map[string]string{"1.0/a.yaml": configMap(ns, "absent", "k: v"), "2.0/a.yaml": configMap(ns, "absent", "k: v")})
	args := []string{"--apply", "--history", elsewhere, p.audit().Find(t, rule.SCCBypassed, ns).Key}
	if p.fix(args...).Want(t, 2, "UNREAD", "1 change planned"); p.level(ns) != "1" {
		t.Fatal("the bypass was ended")
	}
	p.fix(append(args, "--allow-incomplete")...).Want(t, 0, "UNREAD", "1 change made")
}
