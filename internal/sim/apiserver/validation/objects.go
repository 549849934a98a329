package validation

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
)

func service(n node) {
	spec := n.at("spec")
	kind, headless, ports := spec.o.Text("type"), spec.o["clusterIP"] == "None", spec.items("ports")
	if len(ports) == 0 && !headless && kind != "ExternalName" {
		spec.required("ports", "")
	}
	switch {
	case headless && (kind == "NodePort" || kind == "LoadBalancer"):
		spec.invalid("clusterIPs.0", "None", "may not be set to 'None' for "+kind+" services")
	case kind == "ExternalName" && spec.has("clusterIP"):
		spec.forbidden("clusterIPs", "may not be set for ExternalName services")
	}
	servicePorts(ports, kind)
	if kind != "LoadBalancer" {
		if spec.has("loadBalancerSourceRanges") {
			spec.forbidden("LoadBalancerSourceRanges", "may only be used when `type` is 'LoadBalancer'").At = spec.path.Child("loadBalancerSourceRanges")
		}
		for _, name := range [...]string{"allocateLoadBalancerNodePorts", "loadBalancerClass"} {
			if spec.has(name) {
				spec.forbidden(name, "may only be used when `type` is 'LoadBalancer'")
			}
		}
	}
	if spec.has("externalTrafficPolicy") && !builtin.ExternallyAccessible(spec.o) {
		spec.invalid("externalTrafficPolicy", spec.o["externalTrafficPolicy"], "may only be set for externally-accessible services")
	}
}

func servicePorts(ports []node, kind string) {
	for _, port := range ports {
		if len(ports) > 1 && !port.has("name") {
			port.required("name", "")
		}
	}
	unique(ports, "name")
	seen := map[string]bool{}
	for _, port := range ports {
		if !port.has("nodePort") {
			continue
		}
		key := object.ItemSegment(port.o, []string{"nodePort", "protocol"})
		if kind == "ClusterIP" {
			port.forbidden("nodePort", "may not be used when `type` is 'ClusterIP'")
		} else if seen[key] {
			port.add("nodePort", field.ErrorTypeDuplicate, port.o["nodePort"], "")
		}
		seen[key] = true
	}
	for _, port := range ports {
		key := object.ItemSegment(port.o, []string{"port", "protocol"})
		if seen[key] {
			port.add("", field.ErrorTypeDuplicate, port.o, "")
		}
		seen[key] = true
	}
}

func configMap(n node) {
	for _, key := range slices.Sorted(maps.Keys(n.o.Map("binaryData"))) {
		if n.o.Get("data", key) != nil {
			fault := n.invalid("data", key, "duplicate of key present in binaryData")
			fault.Field, fault.At = "data["+key+"]", object.Path{"data", key}
		}
	}
}

func limitRange(n node) {
	for _, item := range n.at("spec").items("limits") {
		for _, name := range slices.Sorted(maps.Keys(item.o.Map("min"))) {
			if low, high := item.o.Text("min", name), item.o.Text("max", name); exceeds(low, high) {
				item.invalid("min", low, fmt.Sprintf("min value %s is greater than max value %s", low, high))
			}
		}
	}
}

// ingress checks the default backend alone: rules are replaced whole, never merged.
func ingress(n node) {
	backend := n.at("spec", "defaultBackend")
	if port := backend.o.Map("service", "port"); backend.has("service") && backend.has("resource") {
		backend.invalid("", "", "cannot set both resource and service backends")
	} else if port["name"] != nil && port["number"] != nil {
		backend.invalid("", "", "cannot set both port name & port number")
	}
}

func disruptionBudget(n node) {
	if spec := n.at("spec"); spec.has("minAvailable") && spec.has("maxUnavailable") {
		spec.invalid("", spec.o, "minAvailable and maxUnavailable cannot be both set")
	}
}

func autoscaler(n node) {
	low, _ := n.o.Get("spec", "minReplicas").(int64)
	if high, ok := n.o.Get("spec", "maxReplicas").(int64); ok && high < low {
		n.invalid("spec.maxReplicas", high, "must be greater than or equal to `minReplicas`")
	}
}

func clientConfig(n node) {
	if n.o != nil && n.has("url") == n.has("service") {
		n.required("", "exactly one of url or service is required")
	}
}

func webhooks(n node) {
	for _, webhook := range n.items("webhooks") {
		clientConfig(webhook.at("clientConfig"))
	}
}

func apiService(n node) {
	spec := n.at("spec")
	switch skips := spec.has("insecureSkipTLSVerify"); {
	case !spec.has("service") && spec.has("caBundle"):
		spec.invalid("caBundle", field.OmitValueType{}, "local APIs may not have a caBundle")
	case !spec.has("service") && skips:
		spec.invalid("insecureSkipTLSVerify", true, "local APIs may not have insecureSkipTLSVerify")
	case skips && spec.has("caBundle"):
		spec.invalid("insecureSkipTLSVerify", true, "may not be true if caBundle is present")
	}
}

func priorityLevel(n node) {
	if response := n.at("spec", "limited", "limitResponse"); response.o["type"] == "Reject" && response.has("queuing") {
		response.forbidden("queuing", "must be nil if limited.limitResponse.type is not Limited")
	}
}

// crd names the conversion fields as the server does: by their internal, v1beta1 names.
func crd(n node) {
	spec := n.at("spec")
	spec.at("names").requiredText("kind")
	conversion := spec.at("conversion")
	if spec.o["preserveUnknownFields"] == true {
		if n.o.GVK().Version == "v1" && slices.ContainsFunc(spec.o.Items("versions"), hasDefault) {
			spec.invalid("preserveUnknownFields", true, "must be false in order to use defaults in the schema")
		}
		if conversion.o["strategy"] == "Webhook" {
			conversion.invalid("strategy", "Webhook", "must be None if spec.preserveUnknownFields is true").At = spec.path.Child("preserveUnknownFields")
		}
	}
	config := conversion.at("webhookClientConfig")
	if webhook := conversion.o.Map("webhook"); webhook != nil {
		config.o, conversion.o = webhook.Map("clientConfig"), conversion.o.With(webhook["conversionReviewVersions"], "conversionReviewVersions")
	}
	if conversion.o["strategy"] == "Webhook" {
		clientConfig(config)
		return
	}
	const detail = "should not be set when strategy is not set to Webhook"
	if config.o != nil {
		// The default fills in only a conversion that is absent as a whole.
		if conversion.o.Text("strategy") == "" {
			conversion.add("strategy", field.ErrorTypeRequired, "", "").At = conversion.path.Child("webhook")
		}
		config.forbidden("", detail).At = conversion.path.Child("webhook")
	}
	if conversion.has("conversionReviewVersions") {
		conversion.forbidden("conversionReviewVersions", detail).At = conversion.path.Child("webhook")
	}
}

func hasDefault(version object.Object) bool {
	return anySchema(version.Map("schema", "openAPIV3Schema"), func(schema object.Object) bool { return schema["default"] != nil })
}

// StoredVersions returns a fault for each version that a CRD has stored objects in and no longer lists.
func StoredVersions(crd object.Object) []Fault {
	var faults []Fault
	n := node{faults: &faults}
	for i, name := range crd.List("status", "storedVersions") {
		if !slices.ContainsFunc(crd.Items("spec", "versions"), func(v object.Object) bool { return v["name"] == name }) {
			n.invalid(fmt.Sprint("status.storedVersions.", i), name, fmt.Sprintf("missing from spec.versions; %[1]s was previously a storage "+
				"version, and must remain in spec.versions until a storage migration ensures no data remains persisted in %[1]s and removes %[1]s "+
				"from status.storedVersions", name)).At = object.Path{"spec", "versions"}
		}
	}
	return faults
}
