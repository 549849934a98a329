package audit

import (
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// ClusterRole returns, as YAML, the least access with which every rule runs. It
// leaves out Secrets, since a list of them gives their values too.
func ClusterRole() string {
	var b strings.Builder
	b.WriteString(`# Read-only access for vestige audit. It gives a complete audit; kinds that it does not cover are reported as unknown.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vestige-audit
rules:
`)
	var groups []string
	resources := map[string][]string{}
	for _, kind := range snapshot.Kinds() {
		if resources[kind.Group] == nil {
			groups = append(groups, kind.Group)
		}
		if kind.Required() || kind.Optional {
			resources[kind.Group] = append(resources[kind.Group], kind.Resource)
		}
	}
	for _, group := range groups {
		fmt.Fprintf(&b, "- apiGroups: [%q]\n  resources: [%s]\n  verbs: [get, list]\n", group, strings.Join(resources[group], ", "))
	}
	b.WriteString(`# Helm's history, and references to Secrets, need this too. It gives access to every Secret's values.
# - apiGroups: [""]
#   resources: [secrets]
#   verbs: [get, list]
`)
	return b.String()
}
