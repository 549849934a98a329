// Package names holds what the installed manifests and the running server must agree on.
package names

// Domain qualifies the webhooks and the annotations that the server keeps its state in.
const Domain = "vestige-k8s.github.io"

// The installed objects.
const (
	// App names the service account, its roles, the Deployment, the Service, the leader's Lease
	// and both webhook configurations.
	App = "vestige"
	// Namespace is where the server runs unless told otherwise.
	Namespace = "vestige-system"
	// Secret holds the serving certificate.
	Secret = "vestige-tls"
	// RangeAllocation names the object that records which blocks are taken, named as on OpenShift.
	RangeAllocation = "scc-uid"
)

// The RBAC verbs that guard a namespace's security settings. Only a ClusterRoleBinding grants them.
const (
	VerbSetRunLevel = "set-run-level"
	VerbSetUIDRange = "set-uid-range"
)

// The paths of the webhooks.
const (
	MutatePods         = "/mutate/pods"
	ValidatePods       = "/validate/pods"
	ValidateExec       = "/validate/exec"
	ValidatePodStamp   = "/validate/pod-annotations"
	MutateNamespaces   = "/mutate/namespaces"
	ValidateNamespaces = "/validate/namespaces"
	MutateSCCs         = "/mutate/sccs"
	ValidateSCCs       = "/validate/sccs"
)

// The ports that the server listens on unless told otherwise.
const (
	WebhookPort = 9443
	MetricsPort = 8080
	HealthPort  = 8081
)

// ServiceHost returns the name by which the API server reaches a Service.
func ServiceHost(service, namespace string) string {
	return service + "." + namespace + ".svc"
}
