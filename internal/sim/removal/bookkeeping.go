package removal

import (
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// isBookkeeping reports a field that is nobody's data, whoever wrote it.
func isBookkeeping(path object.Path) bool {
	switch path.Last() {
	case "caBundle", "kubectl.kubernetes.io/restartedAt", "kubernetes.io/change-cause", "app.kubernetes.io/managed-by":
		return true
	}
	return len(path) == 2 && path.HasPrefix("spec", "replicas")
}

// isBookkeeper reports a part of the platform, which writes the same to any such object again.
func (o owner) isBookkeeper() bool {
	switch o.Manager() {
	case "openshift-controller-manager", "service-ca", "service-ca-operator":
		return true
	}
	return o.isControlPlane() || strings.HasPrefix(o.Manager(), "openshift.io/image-registry-pull-secrets")
}

// isPlainSetting reports the well-known kinds beyond Kubernetes' own that stand for no data.
func isPlainSetting(id object.ID) bool {
	switch id.Group {
	case "apiregistration.k8s.io", "console.openshift.io", "route.openshift.io", "security.openshift.io":
		return true
	case "monitoring.coreos.com":
		return id.Kind == "ServiceMonitor" || id.Kind == "PodMonitor" || id.Kind == "PrometheusRule" || id.Kind == "Probe"
	case "gateway.networking.k8s.io":
		return strings.HasSuffix(id.Kind, "Route")
	}
	return false
}
