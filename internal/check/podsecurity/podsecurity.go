// Package podsecurity follows a workload's pod through everything on OpenShift that can
// stop it for security: the run-level bypass, SCC admission, API validation, Pod Security
// Admission and the kubelet. Each stage is a package below this one; all are pure.
package podsecurity

import (
	"sync"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/kubelet"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/psa"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Options describe the cluster around the objects. The zero value is a fresh install of the default release.
type Options struct {
	// Release is the release that the cluster runs, and Born the one it was installed at; zero means the same.
	Release, Born ocp.Release
	// ImageUsers are the images whose USER is known.
	ImageUsers kubelet.ImageUsers
	// NoDefaults leaves out the release's own SCCs, roles and bindings.
	NoDefaults bool
	// NoSCC is for plain Kubernetes: every pod passes as if its namespace bypassed SCC admission.
	NoSCC bool
	// SCC relaxes admission. Its Release is ignored.
	SCC scc.Options
	// EnforcePodSecurity turns on the feature gate OpenShiftPodSecurityAdmission.
	EnforcePodSecurity bool
	// Warnings also judges Pod Security's warn and audit levels, which stop nothing and cost the most.
	Warnings bool
	// OnlySCCs, unless nil, replaces RBAC and the SCCs' users and groups: a pod's
	// service account may use exactly these, and the requester none.
	OnlySCCs []string
	// User creates the pods that no known controller creates. The default is an ordinary user.
	User scc.Subject
	// Decoder may be shared by evaluators of clusters that share objects.
	Decoder *object.Decoder
}

// Evaluator judges workloads in one cluster. It is safe for concurrent use.
type Evaluator struct {
	cluster object.Set
	options Options
	psa     psa.Config

	index func() *index
	sccs  func() *scc.Set

	namespaces memo[string, *namespace]
	grants     grantMemo
	unreadable unreadable
}

// NewEvaluator does no work until a workload needs it. The cluster's SCCs and RBAC lie over
// the release's defaults, and a namespace that is absent or has no UID range gets one.
// The cluster must not change while the evaluator is in use.
func NewEvaluator(cluster object.Set, options Options) *Evaluator {
	options.SCC.Release = options.Release
	if options.Decoder == nil {
		options.Decoder = &object.Decoder{}
	}
	if options.User.Username == "" && len(options.User.Groups) == 0 {
		options.User = scc.Subject{Username: "developer", Groups: []string{scc.GroupAuthenticated}}
	}
	e := &Evaluator{cluster: cluster, options: options, psa: psa.Config{Release: options.Release, Enforcing: options.EnforcePodSecurity}}
	e.index = sync.OnceValue(e.buildIndex)
	e.sccs = sync.OnceValue(e.buildSCCs)
	return e
}

// Evaluate returns a verdict for each pod template in the object: none if it is not a workload,
// and several only for a ClusterServiceVersion. The object need not be in the cluster, but must
// name its namespace. The error is for a template that no API server would accept.
func (e *Evaluator) Evaluate(o object.Object) ([]Verdict, error) {
	var verdicts []Verdict
	for _, template := range workload.Templates(o) {
		verdict, err := e.EvaluateTemplate(template)
		if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}

// SCCs returns the cluster's SCCs, defaults included.
func (e *Evaluator) SCCs() *scc.Set { return e.sccs() }

// memo remembers a pure function. Racing callers may each compute a value; all get the first.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

func (m *memo[K, V]) get(key K, compute func() V) V {
	m.mu.Lock()
	value, ok := m.values[key]
	m.mu.Unlock()
	if ok {
		return value
	}
	value = compute()
	m.mu.Lock()
	defer m.mu.Unlock()
	if first, ok := m.values[key]; ok {
		return first
	}
	if m.values == nil {
		m.values = map[K]V{}
	}
	m.values[key] = value
	return value
}
