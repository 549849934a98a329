package admit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/rbac"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// trialCluster is a cluster in which to try a remedy.
type trialCluster struct {
	cluster   object.Set
	options   podsecurity.Options
	evaluator *podsecurity.Evaluator
}

func newTrialCluster(cluster object.Set, options podsecurity.Options) *trialCluster {
	return &trialCluster{cluster, options, podsecurity.NewEvaluator(cluster, options)}
}

// trialClusters gives each namespace a cluster of only what concerns it. Trying a remedy copies
// the cluster, which would otherwise make a run quadratic in the size of its input.
type trialClusters struct {
	options     podsecurity.Options
	byNamespace map[string]object.Set // "" holds what is cluster-scoped

	// Subjects come sorted by namespace, so only the latest cluster is kept.
	latest    *trialCluster
	namespace string
}

func newTrialClusters(cluster object.Set, options podsecurity.Options) *trialClusters {
	ws := &trialClusters{options: options, byNamespace: map[string]object.Set{}}
	for id, o := range cluster {
		namespace := id.Namespace
		if id.IsNamespace() {
			namespace = id.Name
		}
		if ws.byNamespace[namespace] == nil {
			ws.byNamespace[namespace] = object.Set{}
		}
		ws.byNamespace[namespace][id] = o
	}
	return ws
}

func (ws *trialClusters) of(namespace string) *trialCluster {
	if ws.latest == nil || ws.namespace != namespace {
		cluster := object.Set{}
		maps.Copy(cluster, ws.byNamespace[""])
		maps.Copy(cluster, ws.byNamespace[namespace])
		ws.latest, ws.namespace = newTrialCluster(cluster, ws.options), namespace
	}
	return ws.latest
}

// with returns the cluster with objects added or replaced.
func (w *trialCluster) with(objects ...object.Object) *trialCluster {
	cluster := maps.Clone(w.cluster)
	for _, o := range objects {
		cluster[o.ID()] = o
	}
	return newTrialCluster(cluster, w.options)
}

// run makes the edits and judges the subject again, from its manifest.
func (w *trialCluster) run(s subject, edits []Edit) (podsecurity.Verdict, error) {
	edited := s.doc.Object
	for _, edit := range edits {
		if edit.IsNamespace() {
			w = w.with(w.cluster[edit.ID].WithAt(edit.Path, edit.Value))
		} else {
			edited = edited.WithAt(edit.Path, edit.Value)
		}
	}
	for _, template := range workload.Templates(edited) {
		if slices.Equal(template.Path, s.template.Path) {
			return w.evaluator.EvaluateTemplate(template)
		}
	}
	return podsecurity.Verdict{}, fmt.Errorf("the edits leave %s without its pod template", s.template.Owner)
}

// granting returns the cluster in which a service account may use one more SCC, and how it came to.
func (w *trialCluster) granting(sccName, namespace, account string) (*trialCluster, *Grant, error) {
	objects, err := w.grantObjects(sccName, namespace, account)
	if err != nil {
		return nil, nil, err
	}
	documents := make([]string, len(objects))
	for i, o := range objects {
		text, err := yaml.Marshal(o)
		if err != nil {
			return nil, nil, err
		}
		documents[i] = string(text)
	}
	base := *w
	if w.options.OnlySCCs != nil {
		base.options.OnlySCCs = append(slices.Clone(w.options.OnlySCCs), sccName)
	}
	return base.with(objects...), &Grant{SCC: sccName, Manifest: strings.Join(documents, "---\n")}, nil
}

func (w *trialCluster) grantObjects(sccName, namespace, account string) ([]object.Object, error) {
	meta := metav1.ObjectMeta{Name: account + "-scc-" + sccName, Namespace: namespace}
	typeOf := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
	}
	var objects []object.Object
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: rbac.RoleName(sccName)}
	if !w.hasClusterRole(ref.Name) {
		ref.Kind, ref.Name = "Role", meta.Name
		role, err := object.From(&rbacv1.Role{TypeMeta: typeOf("Role"), ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rbac.UseRule(sccName)}})
		if err != nil {
			return nil, err
		}
		objects = append(objects, role)
	}
	binding, err := object.From(&rbacv1.RoleBinding{
		TypeMeta: typeOf("RoleBinding"), ObjectMeta: meta, RoleRef: ref,
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account}},
	})
	return append(objects, binding), err
}

func (w *trialCluster) hasClusterRole(name string) bool {
	if w.cluster[object.ID{Group: rbacv1.GroupName, Kind: "ClusterRole", Name: name}] != nil {
		return true
	}
	roles, _ := rbac.Defaults(w.options.Release)
	return !w.options.NoDefaults && slices.ContainsFunc(roles, func(r *rbacv1.ClusterRole) bool { return r.Name == name })
}
