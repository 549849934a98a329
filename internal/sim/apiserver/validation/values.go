package validation

import (
	"maps"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	names "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Values returns the faults that a slip in a chart's values brings to an object in its stored form: a name, a label, a number
// or a word that the server never takes. No merge brings these about, and a replay's stand-ins would, so only a look-ahead asks.
func Values(o object.Object) []Fault {
	var faults []Fault
	n, id := node{o: o, faults: &faults}, o.ID()
	spec := n.at("spec")
	n.at("metadata").labelsAndAnnotations()
	switch id.Group + "/" + id.Kind {
	case "/Service":
		n.at("metadata").text("name", names.IsDNS1035Label)
		spec.among("type", "ClusterIP", "ExternalName", "LoadBalancer", "NodePort")
		spec.among("externalTrafficPolicy", "Cluster", "Local")
		spec.labels("selector")
		for _, port := range spec.items("ports") {
			port.text("name", names.IsDNS1123Label)
			port.ports("port", "targetPort", "nodePort")
		}
	case "/PersistentVolumeClaim":
		n.at("metadata").text("name", names.IsDNS1123Subdomain)
		claimValues(spec)
	case "/ConfigMap", "/Secret", "/ServiceAccount", "networking.k8s.io/Ingress":
		n.at("metadata").text("name", names.IsDNS1123Subdomain)
	case "batch/CronJob":
		n.at("metadata").text("name", names.IsDNS1123Subdomain)
		spec.requiredText("schedule")
		podValues(spec.at("jobTemplate", "spec", "template"))
	case "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "batch/Job":
		n.at("metadata").text("name", names.IsDNS1123Subdomain)
		if replicas, _ := spec.o["replicas"].(int64); replicas < 0 {
			spec.invalid("replicas", replicas, "must be greater than or equal to 0")
		}
		podValues(spec.at("template"))
	}
	return faults
}

func claimValues(spec node) {
	if !spec.has("accessModes") {
		spec.required("accessModes", "at least 1 access mode is required")
	}
	if !spec.at("resources", "requests").has("storage") {
		spec.required("resources.requests.storage", "")
	}
}

func podValues(template node) {
	template.at("metadata").labelsAndAnnotations()
	spec := template.at("spec")
	spec.labels("nodeSelector")
	spec.among("dnsPolicy", "ClusterFirstWithHostNet", "ClusterFirst", "Default", "None")
	spec.among("restartPolicy", "Always", "OnFailure", "Never")
	spec.text("serviceAccountName", names.IsDNS1123Subdomain)
	for _, toleration := range spec.items("tolerations") {
		toleration.among("effect", "NoSchedule", "PreferNoSchedule", "NoExecute")
	}
	for _, volume := range spec.items("volumes") {
		volume.text("name", names.IsDNS1123Label)
	}
	for _, c := range slices.Concat(spec.items("containers"), spec.items("initContainers")) {
		c.requiredText("name")
		c.text("name", names.IsDNS1123Label)
		c.among("imagePullPolicy", "Always", "IfNotPresent", "Never")
		for _, port := range c.items("ports") {
			port.text("name", names.IsValidPortName)
			port.ports("containerPort", "hostPort")
		}
		for _, env := range c.items("env") {
			env.requiredText("name")
		}
	}
}

func (n node) labelsAndAnnotations() {
	n.labels("labels")
	for _, err := range apivalidation.ValidateAnnotations(n.o.TextMap("annotations"), field.NewPath("annotations")) {
		n.add("annotations", err.Type, err.BadValue, err.Detail)
	}
}

func (n node) labels(key string) {
	labels := n.o.TextMap(key)
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		for _, fault := range names.IsQualifiedName(name) {
			n.invalid(key, name, fault)
		}
		for _, fault := range names.IsValidLabelValue(labels[name]) {
			n.invalid(key, labels[name], fault)
		}
	}
}

// text checks a field only if it is set.
func (n node) text(key string, check func(string) []string) {
	if value := n.o.Text(key); value != "" {
		for _, fault := range check(value) {
			n.invalid(key, value, fault)
		}
	}
}

func (n node) among(key string, allowed ...string) {
	if value := n.o.Text(key); value != "" && !slices.Contains(allowed, value) {
		n.add(key, field.ErrorTypeNotSupported, value, field.NotSupported(nil, value, allowed).Detail)
	}
}

// ports checks one port's numbers, of which the first is required.
func (n node) ports(keys ...string) {
	n.among("protocol", "SCTP", "TCP", "UDP")
	for i, key := range keys {
		if number, _ := n.o[key].(int64); number != 0 || i == 0 {
			for _, fault := range names.IsValidPortNum(int(number)) {
				n.invalid(key, number, fault)
			}
		}
	}
}
