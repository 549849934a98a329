package access

import (
	"context"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/rbac"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
)

func binding(namespace, roleKind, role string, subject rbacv1.Subject) client.Object {
	meta, ref := metav1.ObjectMeta{Namespace: namespace, Name: "b"}, rbacv1.RoleRef{Kind: roleKind, Name: role}
	if namespace == "" {
		return &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: []rbacv1.Subject{subject}}
	}
	return &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: []rbacv1.Subject{subject}}
}

func TestWhichBindingsGrantAnSCC(t *testing.T) {
	app := scc.ServiceAccount("shop", "app")
	account := rbacv1.Subject{Kind: "ServiceAccount", Namespace: "shop", Name: "app"}
	rules := []rbacv1.PolicyRule{{Verbs: []string{"get"}}, rbac.UseRule("anyuid")}
	for name, tc := range map[string]struct {
		binding client.Object
		want    bool
	}{
		"cluster-wide":                  {binding("", "ClusterRole", "shared", account), true},
		"in the namespace":              {binding("shop", "ClusterRole", "shared", account), true},
		"of a Role":                     {binding("shop", "Role", "local", rbacv1.Subject{Kind: "ServiceAccount", Name: "app"}), true},
		"to the account as a user":      {binding("shop", "Role", "local", rbacv1.Subject{Kind: "User", Name: app.Username}), true},
		"to a group":                    {binding("", "ClusterRole", "shared", rbacv1.Subject{Kind: "Group", Name: app.Groups[1]}), true},
		"to a user named as a group":    {binding("", "ClusterRole", "shared", rbacv1.Subject{Kind: "User", Name: app.Groups[1]}), false},
		"in another namespace":          {binding("other", "ClusterRole", "shared", account), false},
		"of a role of the other kind":   {binding("shop", "Role", "shared", account), false},
		"of a role that does not exist": {binding("", "ClusterRole", "cluster-admin", account), false},
	} {
		t.Run(name, func(t *testing.T) {
			index := NewRBAC()
			for _, obj := range []client.Object{
				&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "shared"}, Rules: rules},
				&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "local"}, Rules: rules},
				tc.binding,
			} {
				kept, _ := trim(obj.DeepCopyObject())
				index.OnAdd(kept, true)
			}
			if got, err := index.CanUse(t.Context(), app, "shop", "anyuid"); got != tc.want || err != nil {
				t.Errorf("got %t, %v", got, err)
			}
			if got, _ := index.CanUse(t.Context(), app, "shop", "privileged"); got {
				t.Error("another SCC is granted too")
			}
			index.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: tc.binding})
			if got, _ := index.CanUse(t.Context(), app, "shop", "anyuid"); got || len(index.bindings) > 0 {
				t.Error("the binding outlives its deletion")
			}
		})
	}
}

// reviewer allows only the group "ops".
type reviewer struct {
	client.Writer
	asked int
}

func (r *reviewer) Create(_ context.Context, obj client.Object, _ ...client.CreateOption) error {
	r.asked++
	if review, ok := obj.(*authorizationv1.SubjectAccessReview); ok {
		review.Status.Allowed = review.Spec.Groups[0] == "ops"
	}
	return nil
}

type stoppedClock struct{}

func (stoppedClock) Now() time.Time { return time.Unix(0, 0) }

func TestReviewsAreRememberedForTheWholeQuestion(t *testing.T) {
	api := &reviewer{}
	server := &Server{client: api, answers: cache.NewLRUExpireCacheWithClock(maxRemembered, stoppedClock{})}
	for _, group := range []string{"ops", "dev", "ops", "dev"} {
		if got, err := server.CanUse(t.Context(), scc.Subject{Username: "u", Groups: []string{group}}, "shop", "anyuid"); got != (group == "ops") || err != nil {
			t.Errorf("%s: got %t, %v", group, got, err)
		}
	}
	if api.asked != 2 {
		t.Errorf("the server was asked %d times, want 2", api.asked)
	}
}
