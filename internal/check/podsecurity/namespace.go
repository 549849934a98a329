package podsecurity

import (
	"hash/fnv"
	"slices"
	"sync"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/pod-security-admission/api"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/psa"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/rbac"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// firstAssumedBlock keeps assumed ranges clear of the first blocks, which real
// namespaces hold and whose IDs get copied into manifests.
const firstAssumedBlock = 10_000

// namespace is a Namespace as the allocator leaves it.
type namespace struct {
	*corev1.Namespace
	assumed bool
	synced  func() api.Level
}

func (e *Evaluator) namespace(name string) *namespace {
	return e.namespaces.get(name, func() *namespace {
		o := e.cluster[object.NamespaceID(name)]
		ns := &namespace{Namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: o.TextMap("metadata", "labels"), Annotations: o.TextMap("metadata", "annotations"),
		}}}
		if _, ok := ns.Annotations[uidrange.UIDRangeAnnotation]; !ok {
			ns.assumed = true
			assumeRange(ns.Namespace)
		}
		ns.synced = sync.OnceValue(func() api.Level { return e.syncedLevel(ns.Namespace) })
		return ns
	})
}

// assumeRange picks a block by the name alone, so that a namespace has the same
// one in every cluster that is compared.
func assumeRange(ns *corev1.Namespace) {
	allocator := uidrange.DefaultAllocator()
	hash := fnv.New32a()
	hash.Write([]byte(ns.Name))
	annotations, _ := allocator.Annotations(firstAssumedBlock + int(hash.Sum32()%uint32(allocator.Pool.Len()-firstAssumedBlock)))
	for key, value := range annotations {
		if _, set := ns.Annotations[key]; !set || key != uidrange.MCSAnnotation {
			ns.Annotations[key] = value
		}
	}
}

func (e *Evaluator) judgePodSecurity(pod *corev1.Pod, ns *corev1.Namespace) PodSecurity {
	var result PodSecurity
	if e.options.Warnings || e.psa.Enforces() {
		result.SyncedLevel = e.namespace(ns.Name).synced()
	}
	policy := e.psa.Policy(e.psa.Labels(ns, result.SyncedLevel))
	result.Enforce = new(e.psa.Judge(policy.Enforce, pod))
	if e.options.Warnings {
		result.Warn, result.Audit = new(e.psa.Judge(policy.Warn, pod)), new(e.psa.Judge(policy.Audit, pod))
	}
	return result
}

func (e *Evaluator) syncedLevel(ns *corev1.Namespace) api.Level {
	if !e.psa.Syncs(ns) {
		return ""
	}
	var usable []*securityv1.SecurityContextConstraints
	for _, name := range e.accountsIn(ns.Name) {
		account := scc.ServiceAccount(ns.Name, name)
		account.Groups = append(account.Groups, scc.GroupAuthenticated)
		grants := rbac.AccountGrantsOf(e.index(), account, ns.Name)
		for _, c := range e.sccs().All() {
			granted, _ := grants.Allows(c.Name)
			if e.options.OnlySCCs != nil {
				granted = slices.Contains(e.options.OnlySCCs, c.Name)
			}
			if (granted || scc.Lists(c, account)) && !slices.Contains(usable, c) {
				usable = append(usable, c)
			}
		}
	}
	return psa.SyncedLevel(usable, ns)
}

// accountsIn returns a namespace's service accounts: the built-in ones, those
// that are defined, and those that a binding takes for granted.
func (e *Evaluator) accountsIn(namespace string) []string {
	index := e.index()
	names := append([]string{"builder", "default", "deployer"}, index.accounts[namespace]...)
	for _, b := range slices.Concat(index.Bindings(""), index.Bindings(namespace)) {
		for _, s := range b.Subjects {
			if s.Kind == "ServiceAccount" && (s.Namespace == namespace || s.Namespace == "" && b.Namespace == namespace) {
				names = append(names, s.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
