package scc

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Kubernetes has deprecated its constants for these; SCCs still speak in their terms.
const (
	podSeccompAnnotation   = "seccomp.security.alpha.kubernetes.io/pod"
	containerSeccompPrefix = "container.seccomp.security.alpha.kubernetes.io/"

	seccompRuntimeDefault = "runtime/default"
	seccompDockerDefault  = "docker/default"
	seccompUnconfined     = "unconfined"
	seccompLocalhost      = "localhost/"
)

// SeccompAnnotation returns the key of the annotation that holds the named
// container's profile, or the pod's if the name is empty.
func SeccompAnnotation(container string) string {
	if container == "" {
		return podSeccompAnnotation
	}
	return containerSeccompPrefix + container
}

// SeccompText returns a profile as annotations and SCCs spell it, or "" if it has no such form.
func SeccompText(field *corev1.SeccompProfile) string {
	switch {
	case field.Type == corev1.SeccompProfileTypeUnconfined:
		return seccompUnconfined
	case field.Type == corev1.SeccompProfileTypeRuntimeDefault:
		return seccompRuntimeDefault
	case field.Type == corev1.SeccompProfileTypeLocalhost && field.LocalhostProfile != nil:
		return seccompLocalhost + *field.LocalhostProfile
	}
	return ""
}

// SeccompField is the inverse of [SeccompText]. It returns nil for text that names no profile.
func SeccompField(text string) *corev1.SeccompProfile {
	if text == seccompUnconfined {
		return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeUnconfined}
	}
	if IsDefaultSeccomp(text) {
		return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	if file, ok := strings.CutPrefix(text, seccompLocalhost); ok && file != "" {
		return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeLocalhost, LocalhostProfile: new(file)}
	}
	return nil
}

// IsDefaultSeccomp reports whether text is either name of the runtime's default profile.
func IsDefaultSeccomp(text string) bool {
	return text == seccompRuntimeDefault || text == seccompDockerDefault
}

func sameSeccomp(a, b *corev1.SeccompProfile) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Type == b.Type && (a.LocalhostProfile == nil) == (b.LocalhostProfile == nil) &&
		valueOf(a.LocalhostProfile) == valueOf(b.LocalhostProfile)
}

// checkSeccomp checks the profile in force for a container, or for the pod if place is zero.
func (c *checker) checkSeccomp(place Place, name string, field *corev1.SeccompProfile) {
	from, source := place, name
	text, inField, found := c.ownSeccomp(name, field)
	if !found && name != "" {
		from, source = Place{}, ""
		text, inField, _ = c.ownSeccomp("", c.inherited.SeccompProfile)
	}
	detail := c.seccompFault(text)
	if detail == "" {
		return
	}
	path := Path{"metadata", "annotations", SeccompAnnotation(source)}
	if inField {
		path = from.Path("securityContext", "seccompProfile")
	}
	label := "pod.metadata.annotations[" + SeccompAnnotation(name) + "]"
	if !c.features.readsSeccompField {
		label = "pod.metadata.annotations." + SeccompAnnotation(name)
	}
	c.add(FieldError{Field: FieldSeccompProfile, Path: path, Value: text, Detail: detail}, label, "Forbidden")
}

// ownSeccomp returns the profile that a container, or the pod, sets for itself.
func (c *checker) ownSeccomp(name string, field *corev1.SeccompProfile) (text string, inField, found bool) {
	annotation, annotated := c.pod.Annotations[SeccompAnnotation(name)]
	if field == nil || !c.features.readsSeccompField {
		return annotation, field != nil, annotated
	}
	return SeccompText(field), true, true
}

// seccompFault returns why the SCC does not accept the profile, or "".
func (p *provider) seccompFault(text string) string {
	allowed := p.scc.SeccompProfiles
	if len(allowed) == 0 {
		if text == "" {
			return ""
		}
		return "seccomp may not be set"
	}
	if slices.Contains(allowed, "*") || slices.Contains(allowed, text) {
		return ""
	}
	adjective := "a valid"
	if p.features.readsSeccompField {
		if slices.ContainsFunc(allowed, IsDefaultSeccomp) && (IsDefaultSeccomp(text) || p.features.seccompHole) {
			return ""
		}
		adjective = "an allowed"
	}
	return fmt.Sprintf("%s is not %s seccomp profile. Valid values are %v", text, adjective, allowed)
}
