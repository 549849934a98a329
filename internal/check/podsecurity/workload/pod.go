package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Pod returns the template's pod in the owner's namespace, with those API defaults that
// admission can see. It shares memory with the decoder's copy: change only its own fields.
func (t Template) Pod(decoder *object.Decoder) (*corev1.Pod, error) {
	template, err := object.Decode[corev1.PodTemplateSpec](decoder, t.Content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.Owner, err)
	}
	if len(template.Spec.Containers) == 0 {
		return nil, fmt.Errorf("%s: %s holds no container", t.Owner, t.Path.Child("spec", "containers"))
	}
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: t.Owner.Namespace, Labels: template.Labels, Annotations: template.Annotations},
		Spec:       template.Spec,
	}
	switch {
	case t.Owner.Is("", "Pod"):
		pod.Name, pod.GenerateName = template.Name, template.GenerateName
	case t.Owner.Is("apps", "StatefulSet"):
		pod.Name = t.Owner.Name + "-0"
	default:
		pod.GenerateName = cmp.Or(t.Deployment, t.Owner.Name) + "-"
	}
	t.addClaims(pod)
	applyDefaults(&pod.Spec)
	return pod, nil
}

// addClaims does as the StatefulSet controller does: claims come first, and replace volumes of their name.
func (t Template) addClaims(pod *corev1.Pod) {
	if len(t.claims) == 0 {
		return
	}
	var volumes []corev1.Volume
	for _, name := range t.claims {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-" + pod.Name}
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
	}
	for _, v := range pod.Spec.Volumes {
		if !slices.Contains(t.claims, v.Name) {
			volumes = append(volumes, v)
		}
	}
	pod.Spec.Volumes = volumes
}

// Source returns where the owner holds what the pod has at path.
func (t Template) Source(path scc.Path) object.Path {
	if len(t.claims) == 0 || len(path) < 3 || !object.Path(path).HasPrefix("spec", "volumes") {
		return t.Path.Child(path...)
	}
	index, _ := strconv.Atoi(path[2])
	if index < len(t.claims) {
		return object.Path{"spec", "volumeClaimTemplates", path[2]}
	}
	next := len(t.claims)
	for i, v := range t.Content.Items("spec", "volumes") {
		if slices.Contains(t.claims, v.Text("name")) {
			continue
		}
		if next == index {
			return t.Path.Child("spec", "volumes", strconv.Itoa(i)).Child(path[3:]...)
		}
		next++
	}
	return t.Path.Child("spec", "volumes")
}

// applyDefaults copies what it changes, since spec's lists are shared.
func applyDefaults(spec *corev1.PodSpec) {
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")
	if spec.SecurityContext == nil {
		spec.SecurityContext = &corev1.PodSecurityContext{}
	}
	spec.Volumes = slices.Clone(spec.Volumes)
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
	if spec.HostNetwork {
		spec.InitContainers, spec.Containers = withHostPorts(spec.InitContainers), withHostPorts(spec.Containers)
	}
}

func defaultVolume(v *corev1.VolumeSource) {
	if *v == (corev1.VolumeSource{}) {
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	if v.Projected == nil {
		return
	}
	v.Projected = v.Projected.DeepCopy()
	for _, source := range v.Projected.Sources {
		if source.DownwardAPI == nil {
			continue
		}
		for _, item := range source.DownwardAPI.Items {
			if item.FieldRef != nil {
				item.FieldRef.APIVersion = cmp.Or(item.FieldRef.APIVersion, "v1")
			}
		}
	}
}

func withHostPorts(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		ports := slices.Clone(containers[i].Ports)
		for j := range ports {
			ports[j].HostPort = cmp.Or(ports[j].HostPort, ports[j].ContainerPort)
		}
		containers[i].Ports = ports
	}
	return containers
}
