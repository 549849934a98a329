package scc

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Result is admission's answer to one request.
type Result struct {
	Allowed bool
	// Ignored is set when the request passed unchecked, as a status update or a Windows pod does.
	Ignored bool
	// SCC admitted the pod, and SubjectType tells who may use it.
	SCC         string
	SubjectType SubjectType
	// Pod is the pod afterwards, or nil if it was refused. It shares whatever admission
	// did not write with the request's pod, so deep-copy it before changing it.
	Pod *corev1.Pod
	// Filled lists the fields that were written, apart from [SCCAnnotation] and [SubjectTypeAnnotation].
	Filled []Fill
	// Candidates are the SCCs that were considered, in order. The winner, if any, is last.
	Candidates []Candidate
	// Broken are the SCCs that could not be resolved against the namespace.
	Broken []Broken
	// Message is OpenShift's whole refusal. Reason is the same without `pods "name" is forbidden: `.
	Message, Reason string
}

// Candidate is how one SCC fared.
type Candidate struct {
	Name string
	// Usable tells whether either subject may use the SCC. If not, the pod was not checked against it.
	Usable bool
	// AccessErr is the authorizer's reason for being unable to tell.
	AccessErr error
	// Errors are the fields that the SCC does not accept.
	Errors []FieldError
}

// Broken is an SCC that is incomplete, or needs a namespace annotation that is malformed.
type Broken struct {
	Name    string
	Message string
}

// Field names a setting of a pod that an SCC fills or checks.
type Field string

// The settings that an SCC fills or checks.
const (
	FieldAllowPrivilegeEscalation Field = "allowPrivilegeEscalation"
	FieldCapabilities             Field = "capabilities"
	FieldFSGroup                  Field = "fsGroup"
	FieldHostIPC                  Field = "hostIPC"
	FieldHostNetwork              Field = "hostNetwork"
	FieldHostPID                  Field = "hostPID"
	FieldHostPort                 Field = "hostPort"
	FieldHostUsers                Field = "hostUsers"
	FieldPrivileged               Field = "privileged"
	FieldReadOnlyRootFilesystem   Field = "readOnlyRootFilesystem"
	FieldRunAsNonRoot             Field = "runAsNonRoot"
	FieldRunAsUser                Field = "runAsUser"
	FieldSELinuxOptions           Field = "seLinuxOptions"
	FieldSeccompAnnotation        Field = "seccompAnnotation"
	FieldSeccompProfile           Field = "seccompProfile"
	FieldSupplementalGroups       Field = "supplementalGroups"
	FieldSysctls                  Field = "sysctls"
	FieldVolumes                  Field = "volumes"
)

// FieldError is one setting that an SCC does not accept.
type FieldError struct {
	Field Field
	// Path is where the pod holds the value, which OpenShift's message often does not tell:
	// a UID that a container inherits has the path of the pod's security context.
	Path Path
	// Value is the offending value as text, and empty if the fault is that there is none.
	Value string
	// Detail says what is wrong, in OpenShift's words.
	Detail string
	// Message is the error as it appears in OpenShift's refusal.
	Message string
}

// Path leads from the root of a pod to a value. List indexes are decimal.
type Path []string

// String returns the path as in spec.containers[0].securityContext.
func (p Path) String() string {
	var b strings.Builder
	for i, step := range p {
		_, err := strconv.Atoi(step)
		switch {
		case err == nil || strings.ContainsAny(step, "./"):
			b.WriteString("[" + step + "]")
		case i > 0:
			b.WriteString("." + step)
		default:
			b.WriteString(step)
		}
	}
	return b.String()
}

// The lists of a pod's spec that hold containers.
const (
	InitContainers      = "initContainers"
	Containers          = "containers"
	EphemeralContainers = "ephemeralContainers"
)

// Place is one container of a pod. The zero value is the pod itself.
type Place struct {
	List  string
	Index int
}

// Path returns the path of a field below the container, or below the pod's spec.
func (p Place) Path(below ...string) Path {
	if p.List == "" {
		return slices.Concat(Path{"spec"}, below)
	}
	return slices.Concat(Path{"spec", p.List, strconv.Itoa(p.Index)}, below)
}

// Fill is one field that an SCC wrote. The value is in [Result.Pod].
type Fill struct {
	Place Place
	Field Field
}

// Path returns where the value is.
func (f Fill) Path() Path {
	if f.Field == FieldSeccompAnnotation {
		return Path{"metadata", "annotations", podSeccompAnnotation}
	}
	return f.Place.Path("securityContext", string(f.Field))
}

func (r Result) refuse(pod *corev1.Pod, reason string) Result {
	r.Reason = reason
	r.Message = "pods " + strconv.Quote(cmp.Or(pod.Name, pod.GenerateName, "Unknown")) + " is forbidden: " + reason
	return r
}

// mergedList formats messages as Kubernetes' aggregate error does.
func mergedList(messages []string) string {
	seen := make(map[string]bool, len(messages))
	var distinct []string
	for _, m := range messages {
		if !seen[m] {
			seen[m] = true
			distinct = append(distinct, m)
		}
	}
	switch len(distinct) {
	case 0:
		return "<nil>"
	case 1:
		return distinct[0]
	}
	return "[" + strings.Join(distinct, ", ") + "]"
}
