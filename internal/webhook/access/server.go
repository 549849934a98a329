package access

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	securityv1 "github.com/openshift/api/security/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// A refusal is forgotten sooner, as it is often followed by a grant and a retry.
	allowedFor = 5 * time.Second
	refusedFor = time.Second

	maxRemembered = 8192

	verbUse = "use"
)

// Server asks the API server with SubjectAccessReviews, so every authorizer of the cluster counts.
type Server struct {
	client  client.Writer
	answers *cache.LRUExpireCache
}

// NewServer returns an authorizer that sends its reviews through c.
func NewServer(c client.Writer) *Server {
	return &Server{client: c, answers: cache.NewLRUExpireCache(maxRemembered)}
}

// CanUse reports whether the subject may use an SCC in a namespace. Answers are kept for seconds.
func (s *Server) CanUse(ctx context.Context, subject authenticationv1.UserInfo, namespace, scc string) (bool, error) {
	question := specFor(subject, &authorizationv1.ResourceAttributes{
		Verb: verbUse, Group: securityv1.GroupName, Resource: "securitycontextconstraints", Name: scc, Namespace: namespace,
	})
	key, err := json.Marshal(question)
	if err != nil {
		return false, err
	}
	if answer, ok := s.answers.Get(string(key)); ok {
		allowed, _ := answer.(bool)
		return allowed, nil
	}
	allowed, err := s.ask(ctx, question)
	switch {
	case err != nil:
	case allowed:
		s.answers.Add(string(key), true, allowedFor)
	default:
		s.answers.Add(string(key), false, refusedFor)
	}
	return allowed, err
}

// CanChangeNamespace reports whether the user has the verb on a namespace. The question names no
// namespace to ask in, so a Role inside it, which its own admin can write, never suffices.
func (s *Server) CanChangeNamespace(ctx context.Context, user authenticationv1.UserInfo, verb, name string) (bool, error) {
	return s.ask(ctx, specFor(user, &authorizationv1.ResourceAttributes{Verb: verb, Resource: "namespaces", Name: name}))
}

func (s *Server) ask(ctx context.Context, question authorizationv1.SubjectAccessReviewSpec) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: question}
	if err := s.client.Create(ctx, review); err != nil {
		return false, fmt.Errorf("asking the API server for a SubjectAccessReview: %w", err)
	}
	return review.Status.Allowed, nil
}

func specFor(user authenticationv1.UserInfo, what *authorizationv1.ResourceAttributes) authorizationv1.SubjectAccessReviewSpec {
	extra := make(map[string]authorizationv1.ExtraValue, len(user.Extra))
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	return authorizationv1.SubjectAccessReviewSpec{User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra, ResourceAttributes: what}
}
