package audit_test

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

func TestKubeVersionFindsWhatStillUsesARemovedAPI(t *testing.T) {
	const dump = `
apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
kind: FlowSchema
metadata:
  name: applied
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"flowcontrol.apiserver.k8s.io/v1beta3","kind":"FlowSchema"}'}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
kind: FlowSchema
metadata:
  name: written
  managedFields: [{manager: tuner, operation: Update, apiVersion: flowcontrol.apiserver.k8s.io/v1beta3, fieldsType: FieldsV1, fieldsV1: {"f:spec": {}}}]
`
	clitest.Audit(t, dump, "--from", "-", "--kube-version", "1.31").Want(t, finding.Medium)
	clitest.Audit(t, dump, "--from", "-", "--kube-version", "1.35").Want(t, finding.Medium, "medium removed-api FlowSchema applied", "medium removed-api FlowSchema written")
}

func TestAnApplicationIsAnInstallWithItsOwnDrift(t *testing.T) {
	const dump = `
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
  annotations:
    argocd.argoproj.io/tracking-id: web:/ConfigMap:shop/settings
    kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","annotations":{"argocd.argoproj.io/tracking-id":"web:/ConfigMap:shop/settings"}},"data":{"mode":"as-shipped"}}'
  managedFields:
  - {manager: argocd-controller, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:metadata": {"f:annotations": {"f:argocd.argoproj.io/tracking-id": {}}}}}
  - {manager: kubectl-edit, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:data": {"f:mode": {}}}}
data: {mode: by-hand}
`
	r := clitest.Audit(t, dump, "--from", "-", "--release-name", "web")
	f := r.Find(t, rule.Drift, "settings")
	if len(r.Installs) != 1 || r.Installs[0].Tool != finding.ArgoCD || f.Install != "shop/web" || f.Fix.Command != "argocd app sync web" || len(r.Unread) > 0 {
		t.Errorf("the report is %s", finding.Text(r.Report))
	}
	if text := finding.Text(r.Report); strings.Contains(text, "by-hand") || strings.Contains(text, "as-shipped") {
		t.Errorf("a ConfigMap's data is shown: %s", text)
	}
}
