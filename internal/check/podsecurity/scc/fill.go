package scc

import (
	"cmp"
	"maps"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
)

// filler writes an SCC's values into a shallow copy of a pod. It replaces what it
// changes and never writes through a pointer or map of the original.
type filler struct {
	*provider
	pod   *corev1.Pod
	fills []Fill
}

// fill returns the filled copy of pod, and the fields in which the two differ.
func (p *provider) fill(original *corev1.Pod) (*corev1.Pod, []Fill) {
	pod := *original
	pod.Spec.InitContainers = slices.Clone(pod.Spec.InitContainers)
	pod.Spec.Containers = slices.Clone(pod.Spec.Containers)
	pod.Spec.EphemeralContainers = slices.Clone(pod.Spec.EphemeralContainers)

	f := filler{provider: p, pod: &pod}
	f.fillPod()
	for place, container := range AllContainers(&pod.Spec) {
		if p.visits(place) {
			f.fillContainer(place, container)
		}
	}
	return &pod, f.fills
}

func (f *filler) wrote(place Place, field Field) { f.fills = append(f.fills, Fill{place, field}) }

func (f *filler) fillPod() {
	sc := valueOf(f.pod.Spec.SecurityContext)
	if sc.SupplementalGroups == nil && len(f.groups) > 0 {
		sc.SupplementalGroups = []int64{f.groups[0].Min}
		f.wrote(Place{}, FieldSupplementalGroups)
	}
	if sc.FSGroup == nil && len(f.fsGroups) > 0 {
		sc.FSGroup = new(f.fsGroups[0].Min)
		f.wrote(Place{}, FieldFSGroup)
	}
	if sc.SELinuxOptions == nil && f.fixesSELinux() {
		sc.SELinuxOptions = new(f.seLinux)
		f.wrote(Place{}, FieldSELinuxOptions)
	}
	profile := f.podSeccomp(sc.SeccompProfile)
	if profile != "" {
		sc.SeccompProfile = f.overwriteSeccomp(Place{}, sc.SeccompProfile, profile)
	}
	if len(f.fills) > 0 {
		f.pod.Spec.SecurityContext = new(sc)
	}
	if profile != f.pod.Annotations[podSeccompAnnotation] {
		annotations := map[string]string{}
		maps.Copy(annotations, f.pod.Annotations)
		annotations[podSeccompAnnotation] = profile
		f.pod.Annotations = annotations
		f.wrote(Place{}, FieldSeccompAnnotation)
	}
}

// podSeccomp returns the pod's profile as text: its annotation, else its field, else the SCC's default.
func (f *filler) podSeccomp(field *corev1.SeccompProfile) string {
	if text := f.pod.Annotations[podSeccompAnnotation]; text != "" {
		return text
	}
	if field != nil && f.features.readsSeccompField {
		return SeccompText(field)
	}
	for _, profile := range f.scc.SeccompProfiles {
		if profile != "*" {
			return profile
		}
	}
	return ""
}

func (f *filler) overwriteSeccomp(place Place, old *corev1.SeccompProfile, text string) *corev1.SeccompProfile {
	if !f.features.writesSeccompField {
		return old
	}
	field := SeccompField(text)
	if sameSeccomp(old, field) {
		return old
	}
	f.wrote(place, FieldSeccompProfile)
	return field
}

func (f *filler) fillContainer(place Place, container *corev1.Container) {
	before := len(f.fills)
	sc := valueOf(container.SecurityContext)
	f.fillUser(place, &sc)
	if capabilities, grew := f.capabilities(sc.Capabilities); grew {
		sc.Capabilities = capabilities
		f.wrote(place, FieldCapabilities)
	}
	if sc.ReadOnlyRootFilesystem == nil && f.scc.ReadOnlyRootFilesystem {
		sc.ReadOnlyRootFilesystem = new(true)
		f.wrote(place, FieldReadOnlyRootFilesystem)
	}
	if text, ok := f.pod.Annotations[containerSeccompPrefix+container.Name]; ok {
		sc.SeccompProfile = f.overwriteSeccomp(place, sc.SeccompProfile, text)
	}
	if sc.AllowPrivilegeEscalation == nil {
		sc.AllowPrivilegeEscalation = f.escalation(&sc)
		if sc.AllowPrivilegeEscalation != nil {
			f.wrote(place, FieldAllowPrivilegeEscalation)
		}
	}
	if len(f.fills) > before {
		container.SecurityContext = new(sc)
	}
}

func (f *filler) fillUser(place Place, sc *corev1.SecurityContext) {
	inherited := valueOf(f.pod.Spec.SecurityContext)
	strategy := f.scc.RunAsUser.Type
	uid := cmp.Or(sc.RunAsUser, inherited.RunAsUser)
	if uid == nil && (strategy == securityv1.RunAsUserStrategyMustRunAs || strategy == securityv1.RunAsUserStrategyMustRunAsRange) {
		uid = new(f.uids.Min)
		sc.RunAsUser = uid
		f.wrote(place, FieldRunAsUser)
	}
	if cmp.Or(sc.RunAsNonRoot, inherited.RunAsNonRoot) != nil {
		return
	}
	if uid == nil && strategy == securityv1.RunAsUserStrategyMustRunAsNonRoot || valueOf(uid) > 0 && f.features.nonRootFromUID {
		sc.RunAsNonRoot = new(true)
		f.wrote(place, FieldRunAsNonRoot)
	}
}

// capabilities returns the container's capabilities with the SCC's merged in, if that adds any.
func (f *filler) capabilities(own *corev1.Capabilities) (merged *corev1.Capabilities, grew bool) {
	given := valueOf(own)
	var add, drop []corev1.Capability
	for _, name := range f.scc.DefaultAddCapabilities {
		if !slices.Contains(given.Drop, name) && !slices.Contains(given.Add, name) {
			add = append(add, name)
		}
	}
	for _, name := range f.scc.RequiredDropCapabilities {
		if !slices.Contains(given.Drop, name) {
			drop = append(drop, name)
		}
	}
	if len(add)+len(drop) == 0 {
		return nil, false
	}
	return &corev1.Capabilities{Add: sortedSet(append(add, given.Add...)), Drop: sortedSet(append(drop, given.Drop...))}, true
}

// sortedSet sorts list in place and drops its repeats.
func sortedSet[T cmp.Ordered](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list)
}

// escalation returns the value for a container that does not set allowPrivilegeEscalation.
func (f *filler) escalation(sc *corev1.SecurityContext) *bool {
	// Kubernetes refuses such a container unless it may escalate.
	escalates := valueOf(sc.Privileged) || slices.Contains(valueOf(sc.Capabilities).Add, "CAP_SYS_ADMIN")
	if fallback := f.scc.DefaultAllowPrivilegeEscalation; fallback != nil && (!escalates || !f.features.escalationException) {
		return new(*fallback)
	}
	if f.forbidsEscalation() {
		return new(false)
	}
	return nil
}
