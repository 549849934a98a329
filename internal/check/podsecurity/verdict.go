package podsecurity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/kubelet"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/psa"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// Starts tells whether a pod gets as far as running its containers.
type Starts string

// The answers.
const (
	StartsYes     Starts = "yes"
	StartsNo      Starts = "no"
	StartsUnknown Starts = "unknown"
)

// Stage is a step that can stop a pod.
type Stage string

// The stages, in order.
const (
	StageSCC         Stage = "scc"
	StageValidation  Stage = "validation"
	StagePodSecurity Stage = "pod-security"
	StageKubelet     Stage = "kubelet"
)

// Verdict is what becomes of a new pod made from one template.
type Verdict struct {
	Template workload.Template
	// Namespace is the pod's, with the range that it was given if it had none (RangeAssumed).
	Namespace    *corev1.Namespace
	RangeAssumed bool
	// Sent is the pod before SCC admission.
	Sent *corev1.Pod
	// Bypassed means that the namespace's name or run level skips SCC admission.
	Bypassed bool
	// Result is SCC admission's alone: Allowed, SCC, the filled Pod, the Candidates and
	// the exact Message. A bypassed pod is allowed as sent, with no SCC.
	scc.Result
	// PodSecurity is zero if the pod did not get that far, or the release has none.
	PodSecurity PodSecurity
	// Kubelet lists the containers that would not start, or might not.
	Kubelet []kubelet.Fault

	// Starts is the outcome of the whole chain. Unless it is yes, StoppedBy is the stage
	// that stops the pod or may do so, and Why says how, in one line.
	Starts    Starts
	StoppedBy Stage
	Why       string
	// Unknown is what could not be decided and could change the verdict or the SCC.
	Unknown []finding.Unknown
}

// PodSecurity is Pod Security Admission's view of the filled pod.
type PodSecurity struct {
	Enforce *psa.Outcome `json:"enforce,omitempty"`
	// Warn and Audit need [Options.Warnings].
	Warn  *psa.Outcome `json:"warn,omitempty"`
	Audit *psa.Outcome `json:"audit,omitempty"`
	// SyncedLevel is what the label syncer gives the namespace, if it does and the level was needed.
	SyncedLevel api.Level `json:"syncedLevel,omitempty"`
}

func (v *Verdict) stop(starts Starts, stage Stage, why string) {
	v.Starts, v.StoppedBy, v.Why = starts, stage, why
}

func (v *Verdict) doubt(what, why string) {
	if unknown := (finding.Unknown{What: what, Why: why}); !slices.Contains(v.Unknown, unknown) {
		v.Unknown = append(v.Unknown, unknown)
	}
}
