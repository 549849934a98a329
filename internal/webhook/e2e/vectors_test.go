package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	securityv1 "github.com/openshift/api/security/v1"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/rbac"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// vector is a request and what OpenShift's own code made of it.
type vector struct {
	ID, Set, Operation string
	Namespace          corev1.Namespace
	Pod                corev1.Pod
	Usable, UserUsable []string
	User               *struct {
		Name   string
		Groups []string
	}
	Allowed    bool
	SCC, Error string
}

func (v *vector) requester() authenticationv1.UserInfo {
	user := authenticationv1.UserInfo{Username: "developer", Groups: []string{scc.GroupAuthenticated}}
	if v.User != nil {
		user.Username, user.Groups = v.User.Name, slices.Clone(v.User.Groups)
	}
	for _, name := range v.UserUsable {
		user.Groups = append(user.Groups, mayUse(name))
	}
	return user
}

func mayUse(sccName string) string { return "may-use:" + sccName }

// departure says why a live cluster is not expected to repeat the vector, if it is not.
func (v *vector) departure() string {
	_, hasRange := v.Namespace.Annotations[keyUIDs]
	_, hasLabel := v.Namespace.Annotations[keyLabel]
	sc := v.Pod.Spec.SecurityContext
	switch {
	case strings.HasPrefix(v.Set, "broken-"):
		return "a broken SCC is skipped, by design"
	case (!hasRange || !hasLabel) && !v.Allowed:
		return "the namespace is backfilled, by design"
	case v.Pod.Spec.ServiceAccountName == "":
		return "the API server fills in a service account"
	case v.User != nil && !slices.Contains(v.User.Groups, scc.GroupAuthenticated) && v.Set == "subjects":
		return "the API server adds system:authenticated"
	case sc != nil && sc.SupplementalGroups != nil && len(sc.SupplementalGroups) == 0:
		return "the API server drops an empty list before it calls a webhook"
	}
	return ""
}

func TestCreateVectorsThroughTheRealWebhook(t *testing.T) {
	sets, vectors := readVectors(t)
	c := ownCluster(t)
	// The namespaces overlap and some are malformed, so they must predate the webhook.
	stageVectors(t, c, vectors)
	server := c.install(t).serve(t)
	_, everyone := rbac.Defaults(0)
	for _, binding := range everyone {
		check(t, c.objects.Delete(t.Context(), binding))
	}

	tally := map[string]int{}
	for _, set := range slices.Sorted(maps.Keys(sets)) {
		c.replaceSCCs(t, server, sets[set])
		for _, v := range vectors {
			if v.Set == set {
				tally[c.replay(t, v)]++
			}
		}
	}
	t.Logf("%d vectors: %v", len(vectors), tally)
	if tally[agrees] < len(vectors)*3/4 {
		t.Errorf("only %d vectors were compared and agree", tally[agrees])
	}
}

const agrees = "the same verdict and SCC"

func (c *cluster) replay(t *testing.T, v *vector) string {
	if why := v.departure(); why != "" {
		return why
	}
	user := v.requester()
	pod, err := c.as(t, user.Username, append(user.Groups, "pod-creators")...).createPod(t.Context(), v.Namespace.Name, &v.Pod, dryRun...)
	refused := err != nil && strings.Contains(err.Error(), "denied the request")
	switch {
	case apierrors.IsInvalid(err):
		return "the API server finds the pod invalid"
	case v.Allowed && err == nil && pod.Annotations[scc.SCCAnnotation] == v.SCC, !v.Allowed && refused:
		return agrees
	}
	t.Errorf("%s: got the SCC %q and the error %v\nwant the SCC %q and the error %q", v.ID, pod.Annotations[scc.SCCAnnotation], err, v.SCC, v.Error)
	return "different"
}

func readVectors(t *testing.T) (sets map[string][]securityv1.SecurityContextConstraints, creates []*vector) {
	text := testenv.Vectors(t, "scc-sets.json")
	check(t, json.Unmarshal(text, &sets))
	text = testenv.Vectors(t, "scc-admission.jsonl")
	for line := range strings.Lines(string(text)) {
		v := &vector{}
		check(t, json.Unmarshal([]byte(line), v))
		if v.Operation == "" {
			creates = append(creates, v)
		}
	}
	if len(creates) == 0 {
		t.Fatal("there are no CREATE vectors")
	}
	return sets, creates
}

// stageVectors gives the vectors namespaces and service accounts with their grants. These are
// renamed so that all can exist at once, except where SCCs name their subjects.
func stageVectors(t *testing.T, c *cluster, vectors []*vector) {
	namespaces, accounts := map[string]client.Object{}, map[string]client.Object{}
	grantees := map[string][]rbacv1.Subject{}
	for _, v := range vectors {
		keepNames := v.Set == "subjects"
		key := fmt.Sprint(v.Namespace.Labels, v.Namespace.Annotations)
		if keepNames {
			key = v.Namespace.Name
		}
		if namespaces[key] == nil {
			if !keepNames {
				v.Namespace.Name = unique("vector")
			}
			namespaces[key] = v.Namespace.DeepCopy()
		}
		v.Namespace.Name, v.Pod.Namespace = namespaces[key].GetName(), ""

		key = fmt.Sprint(v.Namespace.Name, v.Usable, keepNames && v.Pod.Spec.ServiceAccountName != "")
		if accounts[key] == nil {
			account := serviceAccount(v.Namespace.Name, unique("account"))
			if keepNames {
				account.Name = v.Pod.Spec.ServiceAccountName
			}
			account.AutomountServiceAccountToken = new(false) // the vectors' pods have no token volume
			accounts[key] = account
			for _, name := range v.Usable {
				grantees[name] = append(grantees[name], rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name})
			}
		}
		if v.Pod.Spec.ServiceAccountName != "" {
			v.Pod.Spec.ServiceAccountName = accounts[key].GetName()
		}
		for _, name := range v.UserUsable {
			grantees[name] = append(grantees[name], rbacv1.Subject{Kind: rbacv1.GroupKind, Name: mayUse(name)})
		}
	}
	c.createAll(t, slices.Collect(maps.Values(namespaces)))
	c.createAll(t, slices.Collect(maps.Values(accounts)))
	for name, subjects := range grantees {
		c.allow(t, rbac.UseRule(name), subjects...)
	}
	c.allow(t, coreRule("pods", "create"), rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "pod-creators"})
}

func (c *cluster) createAll(t testing.TB, objects []client.Object) {
	t.Helper()
	var writers errgroup.Group
	writers.SetLimit(16)
	for _, obj := range objects {
		writers.Go(func() error { return c.objects.Create(t.Context(), obj) })
	}
	check(t, writers.Wait())
}

// replaceSCCs returns once the server has seen the change: watches are ordered, so it has when it
// has seen a marker that was written last come and go.
func (c *cluster) replaceSCCs(t *testing.T, server *replica, set []securityv1.SecurityContextConstraints) {
	check(t, c.objects.DeleteAllOf(t.Context(), &securityv1.SecurityContextConstraints{}))
	for i := range set {
		check(t, c.objects.Create(t.Context(), &set[i]))
	}
	marker := &securityv1.SecurityContextConstraints{
		ObjectMeta:     metav1.ObjectMeta{Name: "marker"},
		RunAsUser:      securityv1.RunAsUserStrategyOptions{Type: securityv1.RunAsUserStrategyMustRunAs},
		SELinuxContext: securityv1.SELinuxContextStrategyOptions{Type: securityv1.SELinuxStrategyRunAsAny},
	}
	check(t, c.objects.Create(t.Context(), marker))
	server.awaitMetric(t, `vestige_scc_broken{scc="marker"}`, 1)
	check(t, c.objects.Delete(t.Context(), marker))
	server.awaitMetric(t, `vestige_scc_broken{scc="marker"}`, 0)
}
