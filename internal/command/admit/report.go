package admit

import (
	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/kubelet"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// SchemaVersion is the version of the JSON report. Fields are added, never renamed or removed.
const SchemaVersion = 1

// Report is everything that a run found. Every output format is rendered from it alone.
type Report struct {
	SchemaVersion int      `json:"schemaVersion"`
	OpenShift     string   `json:"openshift"`
	BornIn        string   `json:"bornIn,omitempty"`
	Results       []Result `json:"results"`
	// Unread names the files that may hold workloads and were not read.
	Unread []finding.Unread `json:"unread,omitempty"`
	// Notices are about the input and the flags.
	Notices []string `json:"notices,omitempty"`
}

// Result is what becomes of the pods of one template.
type Result struct {
	object.ID
	// Deployment names the template within a ClusterServiceVersion.
	Deployment string `json:"deployment,omitempty"`
	object.Position
	ServiceAccount string `json:"serviceAccount"`

	// Allowed, SCC, Pod and Error are SCC admission's verdict, the admitted pod and OpenShift's exact message.
	Allowed  bool          `json:"allowed"`
	Bypassed bool          `json:"bypassed"`
	SCC      string        `json:"scc"`
	Pod      object.Object `json:"pod"`
	Error    string        `json:"error"`
	Filled   []Fill        `json:"filled"`
	// AssumedRange is the UID range given to a namespace that had none.
	AssumedRange string `json:"assumedRange,omitempty"`
	// Choice says why the SCC won.
	Choice *scc.Choice `json:"choice,omitempty"`
	// Candidates are the SCCs in the order tried, up to the winner.
	Candidates  []Candidate             `json:"candidates"`
	PodSecurity podsecurity.PodSecurity `json:"podSecurity"`
	Kubelet     []KubeletFault          `json:"kubelet"`

	// Starts is the outcome of the whole chain. Unless it is yes, StoppedBy and Why explain it.
	Starts     podsecurity.Starts `json:"starts"`
	StoppedBy  podsecurity.Stage  `json:"stoppedBy,omitempty"`
	Why        string             `json:"why,omitempty"`
	Unknown    []finding.Unknown  `json:"unknown"`
	Suggestion Suggestion         `json:"suggestion"`

	// RangeIncomplete means that the namespace lacks an annotation without which no SCC is tried.
	RangeIncomplete bool `json:"-"`
}

// Fill is a value that the SCC wrote. Its path is in the pod.
type Fill struct {
	Field     scc.Field   `json:"field"`
	Container string      `json:"container,omitempty"`
	Path      object.Path `json:"path"`
	Value     any         `json:"value"`
}

// Candidate is how one SCC fared.
type Candidate struct {
	Name   string  `json:"name"`
	Usable bool    `json:"usable"`
	Errors []Fault `json:"errors"`
}

// Fault is a setting that an SCC does not accept. Its path is in the workload.
type Fault struct {
	Field     scc.Field   `json:"field"`
	Container string      `json:"container,omitempty"`
	Path      object.Path `json:"path"`
	Value     string      `json:"value"`
	Detail    string      `json:"detail"`
	object.Position
}

// KubeletFault is a container that the kubelet will not start, or may not.
type KubeletFault struct {
	kubelet.Fault
	object.Position
}

// Suggestion is empty for a pod that starts, and for one that nothing was found to help.
type Suggestion struct {
	// Summary is that of the first remedy.
	Summary string `json:"summary,omitempty"`
	// Remedies are alternatives, the best first. Each has been run through admission.
	Remedies []Remedy `json:"remedies,omitempty"`
	// Values, and Flags as their command line, help a chart's workload. They serve the whole chart, so all its results have the same.
	Values map[string]any `json:"values,omitempty"`
	Flags  string         `json:"flags,omitempty"`
	// NoValues says why no values help it.
	NoValues string `json:"noValues,omitempty"`
}

// Remedy is edits to the manifests, a grant, or both.
type Remedy struct {
	Summary string `json:"summary"`
	Edits   []Edit `json:"edits,omitempty"`
	Grant   *Grant `json:"grant,omitempty"`
	// ByValues means that the suggestion's values are the remedy, and make the edits.
	ByValues bool `json:"byValues,omitempty"`
	// SCC, Starts and Why are the outcome with the remedy in place.
	SCC    string             `json:"scc"`
	Starts podsecurity.Starts `json:"starts"`
	Why    string             `json:"why,omitempty"`
}

// Edit sets a field of the workload or its Namespace, or removes it if Value is nil.
type Edit struct {
	object.ID
	Path  object.Path `json:"path"`
	Value any         `json:"value"`
	// Position is the field's line, or that of its nearest parent.
	object.Position
}

// Grant lets the workload's service account use one more SCC.
type Grant struct {
	SCC string `json:"scc"`
	// Manifest is the RoleBinding as YAML, after a Role if the cluster has none for the SCC.
	Manifest string `json:"manifest"`
}

// title names the workload.
func (r *Result) title() string {
	if r.Deployment != "" {
		return r.ID.String() + ", deployment " + r.Deployment
	}
	return r.ID.String()
}
