package scc

import (
	"context"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
)

// The pod annotations that admission reads and writes.
const (
	// SCCAnnotation records the SCC that admitted the pod.
	SCCAnnotation = securityv1.ValidatedSCCAnnotation
	// RequiredAnnotation names the only SCC that may admit the pod.
	RequiredAnnotation = securityv1.RequiredSCCAnnotation
	// SubjectTypeAnnotation records whose access to the SCC was used.
	SubjectTypeAnnotation = securityv1.ValidatedSCCSubjectTypeAnnotation
)

// SubresourceEphemeralContainers is the only subresource through which an update may be filled in.
const SubresourceEphemeralContainers = "ephemeralcontainers"

// Subject is a user or a service account with its groups.
type Subject = authenticationv1.UserInfo

// SubjectType tells which of a request's two subjects may use an SCC.
type SubjectType string

// The subjects of a request, in the order in which they are asked.
const (
	SubjectServiceAccount SubjectType = "serviceaccount"
	SubjectUser           SubjectType = "user"
)

// Authorizer decides the RBAC verb "use" on SCCs. The users and groups fields of
// an SCC are not its concern.
type Authorizer interface {
	// CanUse reports whether subject may use the named SCC in the namespace. An error means
	// that it cannot tell: admission takes that as a no and keeps it in [Candidate.AccessErr].
	CanUse(ctx context.Context, subject Subject, namespace, scc string) (bool, error)
}

// AuthorizerFunc makes a function an [Authorizer].
type AuthorizerFunc func(ctx context.Context, subject Subject, namespace, scc string) (bool, error)

// CanUse calls f.
func (f AuthorizerFunc) CanUse(ctx context.Context, subject Subject, namespace, scc string) (bool, error) {
	return f(ctx, subject, namespace, scc)
}

// Request is the creation or update of one pod. Admission changes nothing in it.
type Request struct {
	// Pod is the incoming pod, after API defaulting.
	Pod *corev1.Pod
	// OldPod is the stored pod for an update, and nil for a creation.
	OldPod *corev1.Pod
	// Subresource is empty for the pod itself.
	Subresource string
	// Namespace is the pod's namespace. It is required.
	Namespace *corev1.Namespace
	// User is the requester, which for a workload's pod is the controller. If it has
	// neither name nor groups, only the pod's service account is asked.
	User Subject
	// Authorizer may be nil; then only the users and groups fields of the SCCs grant access.
	Authorizer Authorizer
}

// ServiceAccount returns the subject as which admission sees a service account.
// It is not in the group system:authenticated.
func ServiceAccount(namespace, name string) Subject {
	return Subject{
		Username: "system:serviceaccount:" + namespace + ":" + name,
		Groups:   []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace},
	}
}

// Lists reports whether the users or groups field of the SCC names the subject.
func Lists(c *securityv1.SecurityContextConstraints, subject Subject) bool {
	return slices.Contains(c.Users, subject.Username) ||
		slices.ContainsFunc(subject.Groups, func(group string) bool { return slices.Contains(c.Groups, group) })
}

type typedSubject struct {
	subjectType SubjectType
	subject     Subject
}

func (r *Request) subjects() []typedSubject {
	subjects := make([]typedSubject, 0, 2)
	if name := r.Pod.Spec.ServiceAccountName; name != "" {
		subjects = append(subjects, typedSubject{SubjectServiceAccount, ServiceAccount(r.Namespace.Name, name)})
	}
	if r.User.Username != "" || len(r.User.Groups) > 0 {
		subjects = append(subjects, typedSubject{SubjectUser, r.User})
	}
	return subjects
}

// access returns the first subject that may use c. If there is none, the error
// tells whether the authorizer was in doubt.
func (r *Request) access(ctx context.Context, subjects []typedSubject, c *securityv1.SecurityContextConstraints) (SubjectType, error) {
	var doubt error
	for i := range subjects {
		s := &subjects[i]
		if Lists(c, s.subject) {
			return s.subjectType, nil
		}
		if r.Authorizer == nil {
			continue
		}
		allowed, err := r.Authorizer.CanUse(ctx, s.subject, r.Namespace.Name, c.Name)
		if allowed && err == nil {
			return s.subjectType, nil
		}
		if doubt == nil {
			doubt = err
		}
	}
	return "", doubt
}
