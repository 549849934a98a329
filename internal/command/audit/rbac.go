package audit

import (
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// ClusterRole returns, as YAML, the least access with which every rule runs. Unless
// records is set it leaves out Secrets, since a list of them gives their values too.
func ClusterRole(records bool) string {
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
	if !records {
		return b.String() + `# Helm's records need the wider role of --print-rbac --records, which gives access to every Secret's values.
`
	}
	// No wildcard for the groups or for the core group's resources, as a get of some subresources runs commands in pods.
	return b.String() + `# Helm's records. This gives access to every Secret's values.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list]
# What releases commonly ship, to compare it with the records. Add the groups of your own custom resources.
- apiGroups: [""]
  resources: [endpoints, limitranges, persistentvolumes, resourcequotas]
  verbs: [get, list]
- apiGroups: [admissionregistration.k8s.io, argoproj.io, autoscaling, cert-manager.io, gateway.networking.k8s.io, kustomize.toolkit.fluxcd.io,
    monitoring.coreos.com, networking.k8s.io, route.openshift.io, scheduling.k8s.io, storage.k8s.io]
  resources: ["*"]
  verbs: [get, list]
`
}
