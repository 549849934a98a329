package apiserver

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
)

// In a stored Service, an address or node port that its type needs and that is
// absent stands for one that the server allocated. The cluster is single-stack IPv4.

func needsClusterIP(spec object.Object) bool { return spec != nil && spec["type"] != "ExternalName" }

func needsNodePorts(spec object.Object) bool {
	return spec["type"] == "NodePort" || spec["type"] == "LoadBalancer"
}

func needsHealthCheckPort(spec object.Object) bool {
	return spec["type"] == "LoadBalancer" && spec["externalTrafficPolicy"] == "Local"
}

// prepareService follows pkg/registry/core/service in Kubernetes 1.34. It takes and returns specs.
func prepareService(old, spec object.Object) object.Object {
	if old != nil {
		spec = dropTypeDependent(old, keepAllocated(old, spec))
	}
	if !needsClusterIP(spec) {
		return spec
	}
	if ip := spec["clusterIP"]; ip != nil && (spec["clusterIPs"] == nil || !object.Equal(ip, old["clusterIP"]) && object.Equal(spec["clusterIPs"], old["clusterIPs"])) {
		spec = spec.With([]any{ip}, "clusterIPs")
	}
	return withIPFamilies(old, spec)
}

func inherit(old, spec object.Object, fields ...string) object.Object {
	for _, field := range fields {
		if spec[field] == nil && old[field] != nil {
			spec = spec.With(old[field], field)
		}
	}
	return spec
}

// keepAllocated restores the addresses and ports that an update leaves out.
func keepAllocated(old, spec object.Object) object.Object {
	if needsClusterIP(old) && needsClusterIP(spec) {
		spec = inherit(old, spec, "clusterIP", "clusterIPs")
	}
	if needsHealthCheckPort(old) && needsHealthCheckPort(spec) {
		spec = inherit(old, spec, "healthCheckNodePort")
	}
	allocates := func(s object.Object) bool { return needsNodePorts(s) && s["allocateLoadBalancerNodePorts"] != false }
	if !allocates(old) || !allocates(spec) {
		return spec
	}
	taken := nodePorts(spec)
	return spec.MapItems(func(port object.Object) object.Object {
		for _, before := range old.Items("ports") {
			if before["name"] == port["name"] && !slices.Contains(taken, before["nodePort"]) {
				return inherit(before, port, "nodePort")
			}
		}
		return port
	}, "ports")
}

func nodePorts(spec object.Object) []any {
	var numbers []any
	for _, port := range spec.Items("ports") {
		if number := port["nodePort"]; number != nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// dropTypeDependent removes what the new type has no use for, unless the update changed it.
func dropTypeDependent(old, spec object.Object) object.Object {
	drop := func(needs func(object.Object) bool, fields ...string) {
		for _, field := range fields {
			if needs(old) && !needs(spec) && object.Equal(old[field], spec[field]) {
				spec = spec.Without(field)
			}
		}
	}
	drop(needsClusterIP, "clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")
	drop(needsHealthCheckPort, "healthCheckNodePort")
	drop(func(s object.Object) bool { return s["type"] == "LoadBalancer" }, "allocateLoadBalancerNodePorts", "loadBalancerClass")
	drop(builtin.ExternallyAccessible, "externalTrafficPolicy")
	if !needsClusterIP(spec) {
		spec = spec.Without("internalTrafficPolicy")
	}
	before := nodePorts(old)
	addsPort := slices.ContainsFunc(nodePorts(spec), func(number any) bool { return !slices.Contains(before, number) })
	if needsNodePorts(old) && !needsNodePorts(spec) && !addsPort {
		spec = spec.MapItems(func(port object.Object) object.Object { return port.Without("nodePort") }, "ports")
	}
	return spec
}

func withIPFamilies(old, spec object.Object) object.Object {
	manual := spec["clusterIP"] == "None" && spec["selector"] == nil
	policy, family := "SingleStack", "IPv4"
	if manual {
		policy = "RequireDualStack"
	}
	if strings.Contains(spec.Text("clusterIP"), ":") {
		family = "IPv6"
	}
	spec = inherit(object.Object{"ipFamilyPolicy": policy, "ipFamilies": []any{family}}, inherit(old, spec, "ipFamilyPolicy"), "ipFamilyPolicy", "ipFamilies")
	families := spec.List("ipFamilies")
	switch single := spec["ipFamilyPolicy"] == "SingleStack"; {
	case single && len(families) > 1 && object.Equal(families, old["ipFamilies"]):
		return spec.With(families[:1], "ipFamilies")
	case !single && manual && len(families) == 1 && families[0] == "IPv6":
		return spec.With([]any{"IPv6", "IPv4"}, "ipFamilies")
	case !single && manual && len(families) == 1:
		return spec.With([]any{families[0], "IPv6"}, "ipFamilies")
	}
	return spec
}

// WithoutAllocated returns an upgraded Service without the addresses and node
// ports that a fresh install leaves to the server: there, one value is as good
// as another. Objects of other kinds are returned as they are.
func WithoutAllocated(upgraded, fresh object.Object) object.Object {
	if fresh.Kind() != "Service" || fresh.APIVersion() != "v1" || upgraded == nil {
		return upgraded
	}
	spec, want := upgraded.Map("spec"), fresh.Map("spec")
	if needsClusterIP(want) && want["clusterIP"] == nil && spec["clusterIP"] != "None" {
		spec = spec.Without("clusterIP").Without("clusterIPs")
	}
	if needsHealthCheckPort(want) && want["healthCheckNodePort"] == nil {
		spec = spec.Without("healthCheckNodePort")
	}
	if needsNodePorts(want) {
		spec = spec.MapItems(func(port object.Object) object.Object {
			if _, chosen := want.At(object.Path{"ports", object.ItemSegment(port, []string{"port", "protocol"}), "nodePort"}); chosen {
				return port
			}
			return port.Without("nodePort")
		}, "ports")
	}
	return upgraded.With(spec, "spec")
}
