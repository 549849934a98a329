package rule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// ReferenceGone is the ID of the rule about what pods need and lack.
const ReferenceGone = "reference-gone"

func referenceGone() Rule {
	named := exampleDeployment("serviceAccountName: web")
	return Rule{
		ID: ReferenceGone, Title: "A pod refers to an object that is gone", Severity: finding.High,
		Why: "A pod whose service account is missing is refused. One whose volume or environment needs a missing ConfigMap, Secret " +
			"or claim never starts. References marked optional are not reported.",
		Fix:     "Remove the reference, or ship the object for as long as anything refers to it.",
		Passing: documents(named, "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: web, namespace: shop}\n"),
		Failing: named,
		Check:   checkReferenceGone,
	}
}

func checkReferenceGone(c *Cluster) (hits []Hit) {
	for t := range c.templates() {
		for _, r := range references(t.Content.Map("spec")) {
			target := object.ID{Kind: r.kind, Namespace: t.Owner.Namespace, Name: r.name}
			if !c.gone(target) {
				continue
			}
			outcome := "its pods cannot start"
			if r.kind == "ServiceAccount" {
				outcome = "its pods are refused"
			}
			hits = append(hits, Hit{
				Subject: t.Owner, Path: slices.Concat(t.Path, object.Path{"spec"}, r.path), Value: r.name, Certain: true,
				Detail: t.Deployment + " " + target.String(), Involves: []object.ID{target},
				Message: fmt.Sprintf("%s needs %s, which is gone, so %s", r.path, target, outcome),
			})
		}
	}
	return hits
}

// reference is an object that a pod cannot do without.
type reference struct {
	kind, name string
	path       object.Path
}

func references(spec object.Object) (found []reference) {
	add := func(kind string, from object.Object, key string, path object.Path) {
		if name := from.Text(key); name != "" && from["optional"] != true {
			found = append(found, reference{kind, name, path})
		}
	}
	// Every namespace gets its default account from a controller.
	if account := cmp.Or(spec.Text("serviceAccountName"), spec.Text("serviceAccount")); account != "" && account != "default" {
		found = append(found, reference{"ServiceAccount", account, object.Path{"serviceAccountName"}})
	}
	containers := slices.Concat(spec.Items("initContainers"), spec.Items("containers"))
	for _, volume := range spec.Items("volumes") {
		path := object.Path{"volumes", "name=" + volume.Text("name")}
		// The scheduler needs every claim, but the kubelet sets up only the volumes that a container uses.
		add("PersistentVolumeClaim", volume.Map("persistentVolumeClaim"), "claimName", path)
		if !slices.ContainsFunc(containers, func(c object.Object) bool { return object.FindItem(c.List("volumeMounts"), path[1]) >= 0 }) {
			continue
		}
		add("ConfigMap", volume.Map("configMap"), "name", path)
		add("Secret", volume.Map("secret"), "secretName", path)
		for _, source := range volume.Items("projected", "sources") {
			add("ConfigMap", source.Map("configMap"), "name", path)
			add("Secret", source.Map("secret"), "name", path)
		}
	}
	for _, list := range [...]string{"initContainers", "containers"} {
		for _, container := range spec.Items(list) {
			path := object.Path{list, "name=" + container.Text("name")}
			for _, env := range container.Items("env") {
				add("ConfigMap", env.Map("valueFrom", "configMapKeyRef"), "name", path.Child("env", "name="+env.Text("name")))
				add("Secret", env.Map("valueFrom", "secretKeyRef"), "name", path.Child("env", "name="+env.Text("name")))
			}
			for _, from := range container.Items("envFrom") {
				add("ConfigMap", from.Map("configMapRef"), "name", path.Child("envFrom"))
				add("Secret", from.Map("secretRef"), "name", path.Child("envFrom"))
			}
		}
	}
	return found
}
