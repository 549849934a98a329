package audit_test

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

func TestTheNextHopMeetsOtherPeoplesAutoscalersAndBlankedSecrets(t *testing.T) {
	const (
		web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {replicas: 2, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1", envFrom: [{secretRef: {name: login}}]}]}}}}`
		login      = "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, data: {MODE: YQ==}}"
		autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: ours, namespace: shop},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	)
	history := clitest.Tree(t, map[string]string{
		"1.0.0/all.yaml": documents(web, login), "1.1.0/all.yaml": documents(web, login),
		"1.2.0/all.yaml": documents(web, strings.Replace(login, "YQ==", "Yg==", 1)),
	})
	ahead := func(to string, dump ...string) clitest.Report {
		return clitest.Audit(t, documents(dump...), "--from", "-", "--history", history, "--cluster-version", "1.0.0", "--to", to)
	}
	ahead("1.1.0", web, login).Want(t, finding.Low)
	ahead("1.1.0", strings.Replace(web, "replicas: 2", "replicas: 7", 1), login, autoscaler).Want(t, finding.Low, "medium replicas-reset Deployment shop/web")
	ahead("1.2.0", web, login).Want(t, finding.Low, "medium config-not-reloaded Deployment shop/web")
}
