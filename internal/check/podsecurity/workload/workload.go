// Package workload finds the pod templates in an object and turns each into the
// pod that its controller would send and the API server would default.
package workload

import (
	"strconv"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// The group and kind of an operator bundle's ClusterServiceVersion.
const (
	CSVGroup = "operators.coreos.com"
	CSVKind  = "ClusterServiceVersion"
)

// Template is one pod template in an object.
type Template struct {
	// Owner is the object that holds the template.
	Owner object.ID
	// Deployment names the template among those of a ClusterServiceVersion; otherwise it is empty.
	Deployment string
	// Path leads from the owner's root to Content, the map with the pod's metadata
	// and spec. For a Pod it is empty.
	Path    object.Path
	Content object.Object

	claims []string
}

// Templates returns the pod templates that an object holds, if any. A custom
// resource counts if it has containers where a Deployment has them.
func Templates(o object.Object) []Template {
	if o["spec"] == nil && o["template"] == nil {
		return nil
	}
	id := o.ID()
	if id.Is(CSVGroup, CSVKind) {
		return operatorTemplates(id, o)
	}
	path, known := templatePath(id)
	content := o.Map(path...)
	if content == nil || !known && content.List("spec", "containers") == nil {
		return nil
	}
	t := Template{Owner: id, Path: path, Content: content}
	if id.Is("apps", "StatefulSet") {
		for _, claim := range o.Items("spec", "volumeClaimTemplates") {
			t.claims = append(t.claims, claim.Name())
		}
	}
	return []Template{t}
}

// IsKind reports whether objects of this kind exist to hold a pod template.
func IsKind(id object.ID) bool {
	_, known := templatePath(id)
	return known
}

func templatePath(id object.ID) (path object.Path, known bool) {
	switch {
	case id.Is("", "Pod"):
		return nil, true
	case id.Is("", "PodTemplate"):
		return object.Path{"template"}, true
	case id.Is("batch", "CronJob"):
		return object.Path{"spec", "jobTemplate", "spec", "template"}, true
	}
	return object.Path{"spec", "template"}, controller(id) != ""
}

// IsCopy reports whether OLM copied a ClusterServiceVersion into a namespace
// that its operator watches. Nothing runs there.
func IsCopy(csv object.Object) bool { return csv.Label("olm.copiedFrom") != "" }

func operatorTemplates(id object.ID, csv object.Object) []Template {
	if IsCopy(csv) {
		return nil
	}
	var templates []Template
	for i, item := range csv.List("spec", "install", "spec", "deployments") {
		deployment, _ := item.(map[string]any)
		if content := object.Object(deployment).Map("spec", "template"); content != nil {
			path := object.Path{"spec", "install", "spec", "deployments", strconv.Itoa(i), "spec", "template"}
			templates = append(templates, Template{Owner: id, Deployment: object.Object(deployment).Text("name"), Path: path, Content: content})
		}
	}
	return templates
}

// controller returns the service account in kube-system that creates the kind's pods, or "".
func controller(id object.ID) string {
	switch {
	case id.Is("apps", "Deployment"), id.Is("apps", "ReplicaSet"), id.Is(CSVGroup, CSVKind):
		return "replicaset-controller"
	case id.Is("apps", "DaemonSet"):
		return "daemon-set-controller"
	case id.Is("apps", "StatefulSet"):
		return "statefulset-controller"
	case id.Is("batch", "Job"), id.Is("batch", "CronJob"):
		return "job-controller"
	case id.Is("", "ReplicationController"), id.Is("apps.openshift.io", "DeploymentConfig"):
		return "replication-controller"
	}
	return ""
}

// Controller returns the requester of the template's pods. It returns false where that
// is a person or an unknown program, as for a Pod.
func (t Template) Controller() (scc.Subject, bool) {
	name := controller(t.Owner)
	if name == "" {
		return scc.Subject{}, false
	}
	subject := scc.ServiceAccount("kube-system", name)
	subject.Groups = append(subject.Groups, scc.GroupAuthenticated)
	return subject, true
}
