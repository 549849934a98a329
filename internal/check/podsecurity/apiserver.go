package podsecurity

import (
	"cmp"
	"maps"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

const (
	tokenMountPath = "/var/run/secrets/kubernetes.io/serviceaccount"

	sinceProjectedToken ocp.Release = 8
	// Kubernetes 1.19 brought the seccomp fields. It copied them to the annotations
	// through 1.24, and the annotations to them through 1.26.
	sinceSeccompFields    ocp.Release = 6
	lastFieldToAnnotation ocp.Release = 11
	lastAnnotationToField ocp.Release = 13
)

// mountsToken reports whether the ServiceAccount plugin adds its volume. If the pod does not
// say and its service account is not in the cluster, it most likely does, but that is not known.
func (e *Evaluator) mountsToken(pod *corev1.Pod) (mounted, known bool) {
	lacksMount := func(c corev1.Container) bool {
		return !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == tokenMountPath })
	}
	if !slices.ContainsFunc(pod.Spec.Containers, lacksMount) && !slices.ContainsFunc(pod.Spec.InitContainers, lacksMount) {
		return false, true
	}
	if automount := pod.Spec.AutomountServiceAccountToken; automount != nil {
		return *automount, true
	}
	account := e.cluster[object.ID{Kind: "ServiceAccount", Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}]
	return account["automountServiceAccountToken"] != false, account != nil
}

func withTokenVolume(pod *corev1.Pod, release ocp.Release) *corev1.Pod {
	token := corev1.Volume{Name: "kube-api-access"}
	if release.AtLeast(sinceProjectedToken) {
		token.Projected = &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}},
		}}
	} else {
		token.Secret = &corev1.SecretVolumeSource{}
	}
	out := *pod
	out.Spec.Volumes = append(slices.Clip(pod.Spec.Volumes), token)
	return &out
}

// doubtToken notes an SCC that would refuse a token volume which the pod may get.
func (e *Evaluator) doubtToken(v *Verdict) {
	chosen := e.sccs().Get(v.SCC)
	if chosen == nil || slices.Contains(chosen.Volumes, securityv1.FSTypeSecret) {
		return
	}
	if _, known := e.mountsToken(v.Sent); known {
		return
	}
	if trial, err := e.sccs().Try(v.SCC, withTokenVolume(v.Sent, e.options.Release), v.Namespace); err == nil && len(trial.Errors) > 0 {
		account := "ServiceAccount " + v.Sent.Namespace + "/" + v.Sent.Spec.ServiceAccountName
		v.doubt("whether "+account+" mounts its token", "it was not given, and SCC "+v.SCC+" does not allow the token's volume")
		if v.Starts == StartsYes {
			v.stop(StartsUnknown, StageSCC, "if "+account+" mounts its token, as is the default, SCC "+v.SCC+" refuses the volume")
		}
	}
}

// withSeccompSynced copies seccomp profiles between fields and annotations, as the API server
// did after the mutating phase. That is why 4.10 refuses a field that its SCC code never reads,
// and why Pod Security in 4.11 sees a profile that restricted-v2 wrote only as an annotation.
func withSeccompSynced(pod *corev1.Pod, release ocp.Release) *corev1.Pod {
	if !release.AtLeast(sinceSeccompFields) || release.AtLeast(lastAnnotationToField+1) {
		return pod
	}
	out := *pod
	out.Annotations = map[string]string{}
	maps.Copy(out.Annotations, pod.Annotations)
	// reconcile returns the field that the annotation adds, if any.
	reconcile := func(container string, field *corev1.SeccompProfile) *corev1.SeccompProfile {
		key := scc.SeccompAnnotation(container)
		text, annotated := out.Annotations[key]
		if field == nil {
			return scc.SeccompField(text)
		}
		if !annotated && !release.AtLeast(lastFieldToAnnotation+1) {
			out.Annotations[key] = scc.SeccompText(field)
		}
		return nil
	}

	podContext := *cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	if added := reconcile("", podContext.SeccompProfile); added != nil {
		podContext.SeccompProfile = added
		out.Spec.SecurityContext = new(podContext)
	}
	out.Spec.InitContainers = slices.Clone(pod.Spec.InitContainers)
	out.Spec.Containers = slices.Clone(pod.Spec.Containers)
	out.Spec.EphemeralContainers = slices.Clone(pod.Spec.EphemeralContainers)
	for _, container := range scc.AllContainers(&out.Spec) {
		own := *cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
		if added := reconcile(container.Name, own.SeccompProfile); added != nil {
			own.SeccompProfile = added
			container.SecurityContext = new(own)
		}
	}
	return &out
}
