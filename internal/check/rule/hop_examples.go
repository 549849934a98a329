package rule

import (
	"fmt"
	"strings"
)

// exampleWorkload is a workload in a chart's template. The container's fields are in flow style, and the others are lines.
type exampleWorkload struct {
	kind, name, metadata, labels string
	image, container             string
	spec, pod                    []string
}

func (w exampleWorkload) String() string {
	more := func(fields string) string { return strings.TrimSuffix(", "+fields, ", ") }
	var b strings.Builder
	fmt.Fprintf(&b, "apiVersion: apps/v1\nkind: %s\nmetadata: {name: %s%s}\nspec:\n", w.kind, w.name, more(w.metadata))
	for _, line := range w.spec {
		b.WriteString("  " + line + "\n")
	}
	fmt.Fprintf(&b, "  selector:\n    matchLabels: {app: shop}\n  template:\n    metadata:\n      labels: {app: shop%s}\n    spec:\n", more(w.labels))
	for _, line := range w.pod {
		b.WriteString("      " + line + "\n")
	}
	fmt.Fprintf(&b, "      containers:\n      - {name: main, image: \"%s\"%s}\n", w.image, more(w.container))
	return b.String()
}

func exampleWeb() exampleWorkload {
	return exampleWorkload{kind: "Deployment", name: "web", image: "images.example/web:2.0"}
}

func exampleDatabase() exampleWorkload {
	return exampleWorkload{
		kind: "StatefulSet", name: "db", image: "postgres:16.1", container: "volumeMounts: [{name: data, mountPath: /data}]",
		spec: []string{"volumeClaimTemplates:", "- metadata: {name: data}", "  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"},
	}
}

func exampleClaim(name, mode string) string {
	return "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata:\n  name: " + name + "\nspec: {accessModes: [" + mode + "], resources: {requests: {storage: 1Gi}}}\n"
}

func exampleAccount(metadata string) string {
	return "apiVersion: v1\nkind: ServiceAccount\nmetadata: {" + metadata + "}\n"
}
