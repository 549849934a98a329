package rule

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// labelSelector compiles a LabelSelector. One that is invalid matches nothing.
func labelSelector(raw object.Object) func(map[string]string) bool {
	selector := labels.Nothing()
	if typed, err := object.To[metav1.LabelSelector](raw); err == nil {
		if compiled, err := metav1.LabelSelectorAsSelector(typed); err == nil {
			selector = compiled
		}
	}
	return func(set map[string]string) bool { return selector.Matches(labels.Set(set)) }
}

// selector is a place where one object picks others by label.
type selector struct {
	path object.Path
	raw  object.Object
	// kind is what it picks, with "Pod" for pod templates; "" is any object.
	kind string
	// namespace is where it looks; "" is everywhere.
	namespace string
}

// selectorsOf leaves out a workload's own selector, which picks only pods that it owns.
func selectorsOf(id object.ID, o object.Object) (found []selector) {
	add := func(raw object.Object, kind, namespace string, path ...string) {
		if len(raw) > 0 {
			found = append(found, selector{path, raw, kind, namespace})
		}
	}
	switch {
	case id.Is("", "Service") && len(o.Map("spec", "selector")) > 0:
		add(object.Object{"matchLabels": o.Get("spec", "selector")}, "Pod", id.Namespace, "spec", "selector")
	case id.Is("policy", "PodDisruptionBudget"), id.Is("monitoring.coreos.com", "PodMonitor"):
		add(o.Map("spec", "selector"), "Pod", id.Namespace, "spec", "selector")
	case id.Is("monitoring.coreos.com", "ServiceMonitor"):
		for _, namespace := range monitoredNamespaces(id, o) {
			add(o.Map("spec", "selector"), "Service", namespace, "spec", "selector")
		}
	case id.Is("networking.k8s.io", "NetworkPolicy"):
		add(o.Map("spec", "podSelector"), "Pod", id.Namespace, "spec", "podSelector")
		for direction, peers := range map[string]string{"ingress": "from", "egress": "to"} {
			for _, rule := range o.Items("spec", direction) {
				for _, peer := range rule.Items(peers) {
					namespace := id.Namespace
					if peer["namespaceSelector"] != nil {
						namespace = ""
					}
					add(peer.Map("podSelector"), "Pod", namespace, "spec", direction)
					add(peer.Map("namespaceSelector"), "Namespace", "", "spec", direction)
				}
			}
		}
	case id.Kind == "ClusterRole":
		for _, raw := range o.Items("aggregationRule", "clusterRoleSelectors") {
			add(raw, "ClusterRole", "", "aggregationRule")
		}
	case strings.HasSuffix(id.Kind, "WebhookConfiguration"):
		for _, hook := range o.Items("webhooks") {
			add(hook.Map("namespaceSelector"), "Namespace", "", "webhooks", "name="+hook.Text("name"), "namespaceSelector")
			for _, kind := range interceptedKinds(hook) {
				add(hook.Map("objectSelector"), kind, "", "webhooks", "name="+hook.Text("name"), "objectSelector")
			}
		}
	case id.Kind == "ValidatingAdmissionPolicyBinding":
		add(o.Map("spec", "matchResources", "namespaceSelector"), "Namespace", "", "spec", "matchResources", "namespaceSelector")
	case workload.IsKind(id):
		for _, t := range workload.Templates(o) {
			for _, kind := range [...]string{"podAffinity", "podAntiAffinity"} {
				for _, term := range t.Content.Items("spec", "affinity", kind, "requiredDuringSchedulingIgnoredDuringExecution") {
					add(term.Map("labelSelector"), "Pod", id.Namespace, t.Path.Child("spec", "affinity", kind)...)
				}
			}
		}
	}
	return found
}

func monitoredNamespaces(id object.ID, monitor object.Object) (namespaces []string) {
	if monitor.Get("spec", "namespaceSelector", "any") == true {
		return []string{""}
	}
	for _, name := range monitor.List("spec", "namespaceSelector", "matchNames") {
		if name, ok := name.(string); ok {
			namespaces = append(namespaces, name)
		}
	}
	if namespaces == nil {
		return []string{id.Namespace}
	}
	return namespaces
}

// interceptedKinds names a webhook's resources as selector.picks takes them.
func interceptedKinds(hook object.Object) (kinds []string) {
	for _, rule := range hook.Items("rules") {
		for _, resource := range rule.List("resources") {
			if resource, ok := resource.(string); ok {
				kinds = append(kinds, strings.Trim(resource, "*/"))
			}
		}
	}
	return slices.Compact(kinds)
}

// picks reports whether the selector looks at objects of a kind in a namespace.
func (s selector) picks(kind, namespace string) bool {
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return (s.kind == "" || s.kind == kind || s.kind == plural.Resource) && (s.namespace == "" || s.namespace == namespace)
}
