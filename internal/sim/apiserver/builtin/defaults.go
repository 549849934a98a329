package builtin

import (
	"maps"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// allDefaults follows the defaults.go files under pkg/apis in Kubernetes 1.34,
// and for a version since removed, those of the last release that served it.
func allDefaults() defaultsByType {
	all := defaultsByType{}
	for _, part := range []defaultsByType{podDefaults(), coreDefaults(), workloadDefaults(), policyDefaults(), extensionDefaults()} {
		maps.Copy(all, part)
	}
	return all
}

// fill returns o with value under the keys, unless it has one there.
func fill(o object.Object, value any, keys ...string) object.Object {
	if value == nil || o.Get(keys...) != nil {
		return o
	}
	return o.With(value, keys...)
}

// set returns o with value under the keys; o itself if that changes nothing.
func set(o object.Object, value any, keys ...string) object.Object {
	if object.Equal(o.Get(keys...), value) {
		return o
	}
	return o.With(value, keys...)
}

// policyDefaults are for the kinds that grant, restrict, scale and store.
func policyDefaults() defaultsByType {
	networkPolicy := defaults{derive: func(spec object.Object) object.Object {
		if spec["egress"] != nil {
			return fill(spec, []any{"Ingress", "Egress"}, "policyTypes")
		}
		return fill(spec, []any{"Ingress"}, "policyTypes")
	}}
	tcp := defaults{values: values{"protocol": "TCP"}}
	anyPathType := defaults{values: values{"pathType": "ImplementationSpecific"}}
	return defaultsByType{
		"rbac.RoleRef": {values: values{"apiGroup": rbacGroup}},
		"rbac.Subject": {derive: subjectGroup},
		// This version names a subject's API version and not its group.
		"rbac/v1alpha1.Subject": {},

		"networking.NetworkPolicySpec":               networkPolicy,
		"extensions.NetworkPolicySpec":               networkPolicy,
		"networking.NetworkPolicyPort":               tcp,
		"extensions.NetworkPolicyPort":               tcp,
		"networking/v1beta1.HTTPIngressPath":         anyPathType,
		"extensions.HTTPIngressPath":                 anyPathType,
		"networking.IngressClassParametersReference": {values: values{"scope": "Cluster"}},
		"discovery.EndpointPort":                     {values: values{"name": "", "protocol": "TCP"}},

		"autoscaling/v1.HorizontalPodAutoscalerSpec": {values: values{"minReplicas": int64(1)}},
		"autoscaling/v1.HorizontalPodAutoscaler":     {derive: cpuTarget},
		"autoscaling.HorizontalPodAutoscalerSpec": {values: values{"minReplicas": int64(1), "metrics": []any{values{
			"type": "Resource", "resource": values{"name": "cpu", "target": values{"type": "Utilization", "averageUtilization": int64(80)}},
		}}}},
		"apiserver.autoscalerSpecV2beta1": {values: values{"minReplicas": int64(1), "metrics": []any{values{
			"type": "Resource", "resource": values{"name": "cpu", "targetAverageUtilization": int64(80)},
		}}}},
		"autoscaling.HorizontalPodAutoscalerBehavior": {derive: scalingRules},

		"storage.StorageClass": {values: values{"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"}},
		"storage.CSIDriverSpec": {values: values{
			"attachRequired": true, "podInfoOnMount": false, "storageCapacity": false, "requiresRepublish": false, "seLinuxMount": false,
			"fsGroupPolicy": "ReadWriteOnceWithFSType", "volumeLifecycleModes": []any{"Persistent"},
		}},
		"scheduling.PriorityClass": {values: values{"preemptionPolicy": "PreemptLowerPriority"}},

		"flowcontrol.FlowSchemaSpec": {values: values{"matchingPrecedence": int64(1000)}},
		"flowcontrol.LimitedPriorityLevelConfiguration": {values: values{
			"nominalConcurrencyShares": int64(30), "assuredConcurrencyShares": int64(30), "lendablePercent": int64(0),
		}},
		"flowcontrol.ExemptPriorityLevelConfiguration": {values: values{"nominalConcurrencyShares": int64(0), "lendablePercent": int64(0)}},
		"flowcontrol.QueuingConfiguration":             {values: values{"handSize": int64(8), "queues": int64(64), "queueLengthLimit": int64(50)}},
	}
}

const rbacGroup = "rbac.authorization.k8s.io"

func subjectGroup(subject object.Object) object.Object {
	if kind := subject.Kind(); kind == "User" || kind == "Group" {
		return fill(subject, rbacGroup, "apiGroup")
	}
	return subject
}

// cpuTarget is the default of autoscaling/v2, the version in which autoscalers are stored.
func cpuTarget(hpa object.Object) object.Object {
	if hpa.Annotation("autoscaling.alpha.kubernetes.io/metrics") != "" {
		return hpa
	}
	return fill(hpa, int64(80), "spec", "targetCPUUtilizationPercentage")
}

func scalingRules(behavior object.Object) object.Object {
	policy := func(kind string, value int64) any {
		return values{"type": kind, "value": value, "periodSeconds": int64(15)}
	}
	behavior = fill(behavior, int64(0), "scaleUp", "stabilizationWindowSeconds")
	behavior = fill(behavior, "Max", "scaleUp", "selectPolicy")
	behavior = fill(behavior, []any{policy("Pods", 4), policy("Percent", 100)}, "scaleUp", "policies")
	behavior = fill(behavior, "Max", "scaleDown", "selectPolicy")
	return fill(behavior, []any{policy("Percent", 100)}, "scaleDown", "policies")
}

// extensionDefaults are for the kinds that extend the API server.
func extensionDefaults() defaultsByType {
	webhook := values{
		"failurePolicy": "Fail", "matchPolicy": "Equivalent", "timeoutSeconds": int64(10),
		"namespaceSelector": values{}, "objectSelector": values{}, "reinvocationPolicy": "Never",
	}
	betaWebhook := maps.Clone(webhook)
	maps.Copy(betaWebhook, values{
		"failurePolicy": "Ignore", "matchPolicy": "Exact", "timeoutSeconds": int64(30),
		"sideEffects": "Unknown", "admissionReviewVersions": []any{"v1beta1"},
	})
	https := defaults{values: values{"port": int64(443)}}
	noConversion := values{"strategy": "None"}
	return defaultsByType{
		"admissionregistration.ValidatingWebhook":             {values: webhook},
		"admissionregistration.MutatingWebhook":               {values: webhook},
		"admissionregistration/v1beta1.ValidatingWebhook":     {values: betaWebhook},
		"admissionregistration/v1beta1.MutatingWebhook":       {values: betaWebhook},
		"admissionregistration.Rule":                          {values: values{"scope": "*"}},
		"admissionregistration.ServiceReference":              https,
		"admissionregistration.ValidatingAdmissionPolicySpec": {values: values{"failurePolicy": "Fail"}},
		"admissionregistration.MutatingAdmissionPolicySpec":   {values: values{"failurePolicy": "Fail"}},
		"admissionregistration.MatchResources": {values: values{
			"matchPolicy": "Equivalent", "namespaceSelector": values{}, "objectSelector": values{},
		}},
		"apiserver.apiServiceReference": https,

		"apiextensions.ServiceReference":              https,
		"apiextensions.CustomResourceDefinitionNames": {derive: crdNames},
		"apiextensions.CustomResourceDefinitionSpec":  {values: values{"conversion": noConversion}},
		"apiextensions/v1beta1.CustomResourceDefinitionSpec": {
			values: values{"conversion": noConversion, "scope": "Namespaced", "preserveUnknownFields": true},
			derive: betaCRDVersions,
		},
	}
}

func crdNames(names object.Object) object.Object {
	if kind := names.Kind(); kind != "" {
		return fill(fill(names, strings.ToLower(kind), "singular"), kind+"List", "listKind")
	}
	return names
}

func betaCRDVersions(spec object.Object) object.Object {
	if name := spec["version"]; name != nil {
		spec = fill(spec, []any{values{"name": name, "served": true, "storage": true}}, "versions")
	} else if versions := spec.Items("versions"); len(versions) > 0 {
		spec = fill(spec, versions[0]["name"], "version")
	}
	if spec.Text("conversion", "strategy") == "Webhook" {
		spec = fill(spec, []any{"v1beta1"}, "conversion", "conversionReviewVersions")
	}
	return spec
}
