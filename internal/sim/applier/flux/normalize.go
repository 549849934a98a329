package flux

import (
	"encoding/base64"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// normalized returns a manifest as the controller sends it: through its Go type, if it is built in and fits.
func normalized(manifest object.Object) object.Object {
	if manifest.ID().IsSecret() {
		// This is done on the maps, so that a placeholder in data does not hold it up.
		for key, value := range manifest.Map("stringData") {
			if text, ok := value.(string); ok {
				manifest = manifest.With(base64.StdEncoding.EncodeToString([]byte(text)), "data", key).Without("stringData", key)
			}
		}
	}
	typed, err := scheme.Scheme.New(manifest.GVK())
	switch typed.(type) {
	case *rbacv1.Role, *rbacv1.ClusterRole:
		// As a Go type, a role with no rules would claim those that aggregation fills in.
		return manifest
	}
	if err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(manifest, typed) == nil {
		setProtocols(typed)
		if converted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err == nil {
			manifest = converted
		}
	}
	return manifest.Without("status")
}

func setProtocols(typed runtime.Object) {
	var pod corev1.PodSpec
	switch o := typed.(type) {
	case *corev1.Pod:
		pod = o.Spec
	case *appsv1.Deployment:
		pod = o.Spec.Template.Spec
	case *appsv1.StatefulSet:
		pod = o.Spec.Template.Spec
	case *appsv1.DaemonSet:
		pod = o.Spec.Template.Spec
	case *appsv1.ReplicaSet:
		pod = o.Spec.Template.Spec
	case *batchv1.Job:
		pod = o.Spec.Template.Spec
	case *batchv1.CronJob:
		pod = o.Spec.JobTemplate.Spec.Template.Spec
	case *corev1.Service:
		for i := range o.Spec.Ports {
			defaultToTCP(&o.Spec.Ports[i].Protocol)
		}
	}
	for _, container := range pod.Containers {
		for i := range container.Ports {
			defaultToTCP(&container.Ports[i].Protocol)
		}
	}
}

func defaultToTCP(protocol *corev1.Protocol) {
	if *protocol == "" {
		*protocol = corev1.ProtocolTCP
	}
}
