package rule

import "strings"

// exampleDeployment returns a Deployment whose pod spec starts with the given lines.
func exampleDeployment(podSpec ...string) string {
	var lines strings.Builder
	for _, line := range podSpec {
		lines.WriteString("      " + line + "\n")
	}
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
` + lines.String() + `      containers:
      - {name: web, image: images.example/web:2}
`
}

// exampleNamespace returns the Deployment's Namespace, with labels in flow style.
func exampleNamespace(labels string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n  labels: {" + labels + "}\n"
}

const exampleService = `apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  selector: {app: web}
  ports: [{port: 443}]
`

const exampleWebhook = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: shop}
webhooks:
- name: pods.shop.example
  clientConfig:
    service: {name: web, namespace: shop}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
`

func documents(docs ...string) string { return strings.Join(docs, "---\n") }
