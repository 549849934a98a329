package audit_test

import (
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

func TestPastedEventsShowARefusalUntilTheyShowItsEnd(t *testing.T) {
	const refusals = `$ oc get events -n shop | grep Warning
9m   Warning   FailedCreate   statefulset/db   create Pod db-0 failed error: pods "db-0" is forbidden: unable to validate against any security context constraint: []
8m   Warning   Failed   pod/web-1   Error: container has runAsNonRoot and image will run as root
`
	clitest.Audit(t, refusals, "--from", "-").Want(t, finding.Info, "high pod-will-not-start Pod shop/web-1", "high pod-refused StatefulSet shop/db")
	clitest.Audit(t, refusals+"2m   Normal   SuccessfulCreate   statefulset/db   created\n1m   Normal   Started   pod/web-1   Started\n", "--from", "-").Want(t, finding.Info)
}
