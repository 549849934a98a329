package podsecurity

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/rbac"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
)

// grantKey identifies a subject within one evaluator, where a name comes with one
// set of groups: those of a pod's service account, or those and more as a requester.
type grantKey struct {
	username, namespace string
	groups              int
}

type grantMemo = memo[grantKey, *rbac.Grants]

func (e *Evaluator) authorizer(pod *corev1.Pod) scc.Authorizer {
	if e.options.OnlySCCs == nil {
		return scc.AuthorizerFunc(e.canUse)
	}
	account := scc.ServiceAccount(pod.Namespace, pod.Spec.ServiceAccountName).Username
	return scc.AuthorizerFunc(func(_ context.Context, subject scc.Subject, _, name string) (bool, error) {
		return subject.Username == account && slices.Contains(e.options.OnlySCCs, name), nil
	})
}

func (e *Evaluator) canUse(_ context.Context, subject scc.Subject, namespace, name string) (bool, error) {
	return e.grants.get(grantKey{subject.Username, namespace, len(subject.Groups)}, func() *rbac.Grants {
		return rbac.GrantsOf(e.index(), subject, namespace)
	}).Allows(name)
}
