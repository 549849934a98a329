package bundle

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

const rbacGroup = "rbac.authorization.k8s.io"

// expander adds the objects that OLM derives from a ClusterServiceVersion's install strategy.
type expander struct {
	csv                 manifest.Doc
	release             *history.Release
	operator, namespace string
}

func (e expander) expand() error {
	for _, grant := range [...]struct{ field, kind string }{{"permissions", "Role"}, {"clusterPermissions", "ClusterRole"}} {
		uses := map[string]int{}
		err := e.each(grant.field, "serviceAccountName", func(at object.Path, item object.Object, account string) {
			// OLM's own names hold the version and a hash. The objects are replaced
			// whole at each release, so a steady name shows the same cluster.
			name := e.operator + "-" + account
			if uses[account]++; uses[account] > 1 {
				name += "-" + strconv.Itoa(uses[account])
			}
			e.addAccount(at, account)
			e.addGrant(at, item, grant.kind, name, account)
		})
		if err != nil {
			return err
		}
	}
	return e.each("deployments", "name", func(at object.Path, item object.Object, name string) {
		deployment := newObject("apps/v1", "Deployment", name).With(item.Get("spec"), "spec")
		if labels := item.Map("label"); len(labels) > 0 {
			deployment = deployment.With(labels, "metadata", "labels")
		}
		e.add(at, deployment)
	})
}

// each visits the items of a list in the install strategy, with the text of the key that each must have.
func (e expander) each(field, key string, visit func(at object.Path, item object.Object, name string)) error {
	list := object.Path{"spec", "install", "spec", field}
	value := e.csv.Object.Get(list...)
	items, isList := value.([]any)
	if value != nil && !isList {
		return fault(e.csv, list, "%s must be a list", list)
	}
	for i, v := range items {
		at := list.Child(strconv.Itoa(i))
		item, _ := v.(map[string]any)
		name := object.Object(item).Text(key)
		if name == "" {
			return fault(e.csv, at, "each item of %s needs a %s", list, key)
		}
		visit(at, item, name)
	}
	return nil
}

// addAccount prefers the bundle's own manifest for the account, which the operator then owns.
func (e expander) addAccount(at object.Path, name string) {
	i := slices.IndexFunc(e.release.Manifests, func(m history.Manifest) bool {
		return m.Object.ID() == object.ID{Kind: "ServiceAccount", Name: name}
	})
	switch {
	case i >= 0:
		e.release.Manifests[i].Role = history.Embedded
	case name != "default":
		e.add(at, newObject("v1", "ServiceAccount", name))
	}
}

func (e expander) addGrant(at object.Path, item object.Object, kind, name, account string) {
	role := newObject(rbacGroup+"/v1", kind, name)
	if rules := item.List("rules"); rules != nil {
		role = role.With(rules, "rules")
	}
	e.add(at, role)
	e.add(at, newObject(rbacGroup+"/v1", kind+"Binding", name).
		With(object.Object{"apiGroup": rbacGroup, "kind": kind, "name": name}, "roleRef").
		With([]any{map[string]any{"kind": "ServiceAccount", "name": account, "namespace": e.namespace}}, "subjects"))
}

func (e expander) add(at object.Path, o object.Object) {
	e.release.Manifests = append(e.release.Manifests, history.Manifest{Doc: e.csv.Part(at, o), Role: history.Embedded})
}

func newObject(apiVersion, kind, name string) object.Object {
	return object.Object{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}}
}

func fault(doc manifest.Doc, at object.Path, format string, args ...any) error {
	position, _ := doc.Locate(at)
	return &manifest.Error{Position: position, Cause: fmt.Sprintf(format, args...)}
}
