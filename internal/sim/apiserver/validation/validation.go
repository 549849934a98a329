// Package validation holds the API server's checks that an upgrade can fail though
// a fresh install passes: immutable fields, and combinations that a merge can
// produce. Words and order follow pkg/apis/*/validation in Kubernetes 1.34.
package validation

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
)

// Object returns the faults of an object in its stored form.
func Object(o object.Object) []Fault {
	var faults []Fault
	if check := objectCheck(o.ID()); check != nil {
		check(node{o: o, faults: &faults})
	}
	return faults
}

// Create returns the faults of a new object: those of Object, and a missing selector, which no merge brings about.
func Create(o object.Object) []Fault {
	faults := Object(o)
	if spec := (node{o: o, faults: &faults}).at("spec"); o.ID().Group == "apps" && spec.has("template") && !spec.has("selector") {
		spec.required("selector", "")
	}
	return faults
}

// Change returns the faults of replacing old with next, both in one API version.
func Change(old, next object.Object) []Fault {
	var faults []Fault
	if check := changeCheck(next.ID()); check != nil {
		check(node{o: next, old: old, faults: &faults})
	}
	return faults
}

func objectCheck(id object.ID) func(node) {
	switch id.Group + "/" + id.Kind {
	case "apps/Deployment":
		return deployment
	case "apps/DaemonSet":
		return daemonSet
	case "apps/StatefulSet":
		return statefulSet
	case "apps/ReplicaSet", "batch/Job", "/ReplicationController":
		return func(n node) { workload(n.at("spec")) }
	case "batch/CronJob":
		return func(n node) { workload(n.at("spec", "jobTemplate", "spec")) }
	case "/Pod":
		return func(n node) { podSpec(n.at("spec")) }
	case "/Service":
		return service
	case "/ConfigMap":
		return configMap
	case "/LimitRange":
		return limitRange
	case "networking.k8s.io/Ingress":
		return ingress
	case "rbac.authorization.k8s.io/RoleBinding", "rbac.authorization.k8s.io/ClusterRoleBinding":
		return func(n node) { n.at("roleRef").requiredText("name") }
	case "policy/PodDisruptionBudget":
		return disruptionBudget
	case "autoscaling/HorizontalPodAutoscaler":
		return autoscaler
	case "admissionregistration.k8s.io/ValidatingWebhookConfiguration", "admissionregistration.k8s.io/MutatingWebhookConfiguration":
		return webhooks
	case "apiregistration.k8s.io/APIService":
		return apiService
	case "flowcontrol.apiserver.k8s.io/PriorityLevelConfiguration":
		return priorityLevel
	case object.CRDGroup + "/" + object.CRDKind:
		return crd
	}
	return nil
}

// node is a map within the object under check, beside the same map of the old object.
type node struct {
	o, old object.Object
	path   object.Path
	faults *[]Fault
}

func (n node) at(keys ...string) node {
	return node{n.o.Map(keys...), n.old.Map(keys...), n.path.Child(keys...), n.faults}
}

func (n node) items(key string) []node {
	items := n.o.Items(key)
	nodes := make([]node, len(items))
	for i, item := range items {
		nodes[i] = node{o: item, path: n.path.Child(key, strconv.Itoa(i)), faults: n.faults}
	}
	return nodes
}

func (n node) has(key string) bool { return n.o[key] != nil }

// add records an error at a dotted path below n; "" is n itself.
func (n node) add(below string, kind field.ErrorType, value any, detail string) *Fault {
	at := n.path
	if below != "" {
		at = at.Child(strings.Split(below, ".")...)
	}
	*n.faults = append(*n.faults, Fault{Error: &field.Error{Type: kind, Field: at.String(), BadValue: value, Detail: detail}, At: at})
	return &(*n.faults)[len(*n.faults)-1]
}

func (n node) invalid(below string, value any, detail string) *Fault {
	return n.add(below, field.ErrorTypeInvalid, value, detail)
}

func (n node) forbidden(below, detail string) *Fault {
	return n.add(below, field.ErrorTypeForbidden, "", detail)
}

func (n node) required(below, detail string) { n.add(below, field.ErrorTypeRequired, "", detail) }

func (n node) requiredText(key string) {
	if n.o.Text(key) == "" {
		n.required(key, "")
	}
}

// oneOf forbids each of the fields after the first that is set, and reports whether any is.
func (n node) oneOf(detail string, fields ...string) bool {
	found := false
	for _, name := range fields {
		if n.has(name) && found {
			n.forbidden(name, detail)
		}
		found = found || n.has(name)
	}
	return found
}

// unique reports each item that repeats an earlier one's text in a field.
func unique(items []node, key string) {
	seen := map[string]bool{}
	for _, item := range items {
		value := item.o.Text(key)
		if seen[value] && value != "" {
			item.add(key, field.ErrorTypeDuplicate, value, "")
		}
		seen[value] = true
	}
}

// changed reports whether any of the fields differs from the old object's.
func (n node) changed(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return differs(n.old[key], n.o[key]) })
}

// sameAmounts reports whether two resource lists differ at most in their units.
func sameAmounts(a, b any) bool {
	left, _ := a.(map[string]any)
	right, _ := b.(map[string]any)
	return maps.EqualFunc(left, right, func(x, y any) bool {
		order, ok := compareAmounts(fmt.Sprint(x), fmt.Sprint(y))
		return ok && order == 0
	})
}

// compareAmounts orders two quantities, if that is what both are.
func compareAmounts(a, b string) (order int, ok bool) {
	left, errLeft := resource.ParseQuantity(a)
	right, errRight := resource.ParseQuantity(b)
	return left.Cmp(right), errLeft == nil && errRight == nil
}

// differs is not Equal, except that a placeholder may stand for anything, and units do not count.
func differs(a, b any) bool {
	if object.Equal(a, b) || builtin.IsPlaceholder(a) && b != nil || builtin.IsPlaceholder(b) && a != nil {
		return false
	}
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		if !ok || len(a) != len(b) {
			return true
		}
		for key := range a {
			if differs(a[key], b[key]) && (key != "requests" && key != "limits" || !sameAmounts(a[key], b[key])) {
				return true
			}
		}
		return false
	case []any:
		b, _ := b.([]any)
		return !slices.EqualFunc(a, b, func(x, y any) bool { return !differs(x, y) })
	}
	return true
}
