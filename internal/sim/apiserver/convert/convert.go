// Package convert moves an object between the API versions of its kind. It adds
// no defaults, so what an old version filled in shows in the new one.
package convert

import (
	"maps"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// conversion links an old version with the current one.
type conversion struct {
	up, down func(object.Object) object.Object
}

// To returns o in another API version. Most versions, and those of every custom
// resource, differ only in name.
func To(o object.Object, apiVersion string) object.Object {
	if o == nil || apiVersion == "" || o.APIVersion() == apiVersion {
		return o
	}
	if c, ok := conversionOf(o.Kind(), o.APIVersion()); ok {
		o = c.up(o)
	}
	if c, ok := conversionOf(o.Kind(), apiVersion); ok {
		o = c.down(o)
	}
	return o.With(apiVersion, "apiVersion")
}

func conversionOf(kind, apiVersion string) (conversion, bool) {
	switch kind + " " + apiVersion {
	case "CustomResourceDefinition apiextensions.k8s.io/v1beta1":
		return conversion{crdUp, crdDown}, true
	case "Ingress extensions/v1beta1", "Ingress networking.k8s.io/v1beta1":
		return conversion{ingressUp, ingressDown}, true
	case "HorizontalPodAutoscaler autoscaling/v1":
		return conversion{autoscalerV1Up, autoscalerV1Down}, true
	case "HorizontalPodAutoscaler autoscaling/v2beta1":
		return conversion{autoscalerBetaUp, autoscalerBetaDown}, true
	case "DaemonSet extensions/v1beta1":
		return dropped("templateGeneration"), true
	case "Deployment extensions/v1beta1", "Deployment apps/v1beta1":
		return dropped("rollbackTo"), true
	case "PriorityLevelConfiguration flowcontrol.apiserver.k8s.io/v1alpha1",
		"PriorityLevelConfiguration flowcontrol.apiserver.k8s.io/v1beta1",
		"PriorityLevelConfiguration flowcontrol.apiserver.k8s.io/v1beta2":
		shares := moves{{"spec.limited.assuredConcurrencyShares", "spec.limited.nominalConcurrencyShares"}}
		return conversion{shares.up, shares.down}, true
	}
	return conversion{}, false
}

// dropped is the conversion of a version with one more field, which only controllers used.
func dropped(field string) conversion {
	return conversion{
		up:   func(o object.Object) object.Object { return o.Without("spec", field) },
		down: func(o object.Object) object.Object { return o },
	}
}

func ingressUp(o object.Object) object.Object {
	o = moves{{"spec.backend", "spec.defaultBackend"}}.up(o)
	return eachBackend(o, func(backend object.Object) object.Object {
		port := "service.port.number"
		if _, named := backend["servicePort"].(string); named {
			port = "service.port.name"
		} else if backend["servicePort"] == int64(0) {
			backend = backend.Without("servicePort")
		}
		return moves{{"serviceName", "service.name"}, {"servicePort", port}}.up(backend)
	})
}

func ingressDown(o object.Object) object.Object {
	o = eachBackend(o, moves{
		{"serviceName", "service.name"}, {"servicePort", "service.port.number"}, {"servicePort", "service.port.name"},
	}.down)
	return moves{{"spec.backend", "spec.defaultBackend"}}.down(o)
}

func eachBackend(o object.Object, change func(object.Object) object.Object) object.Object {
	at := func(holder object.Object, keys ...string) object.Object {
		if backend := holder.Map(keys...); backend != nil {
			return holder.With(change(backend), keys...)
		}
		return holder
	}
	return at(o, "spec", "defaultBackend").MapItems(func(rule object.Object) object.Object {
		return rule.MapItems(func(path object.Object) object.Object { return at(path, "backend") }, "http", "paths")
	}, "spec", "rules")
}

// perVersion are the fields that v1beta1 can state once for all of a CRD's versions.
func perVersion() map[string]string {
	return map[string]string{"validation": "schema", "subresources": "subresources", "additionalPrinterColumns": "additionalPrinterColumns"}
}

func crdWebhook() moves {
	return moves{
		{"conversion.webhookClientConfig", "conversion.webhook.clientConfig"},
		{"conversion.conversionReviewVersions", "conversion.webhook.conversionReviewVersions"},
	}
}

func crdUp(o object.Object) object.Object {
	spec := crdWebhook().up(o.Map("spec")).Without("version")
	for shared, own := range perVersion() {
		if value := spec[shared]; value != nil {
			spec = spec.Without(shared).MapItems(func(v object.Object) object.Object { return v.With(value, own) }, "versions")
		}
	}
	spec = eachColumn(spec, moves{{"JSONPath", "jsonPath"}}.up)
	if spec["preserveUnknownFields"] == false {
		spec = spec.Without("preserveUnknownFields")
	}
	return o.With(spec, "spec")
}

func crdDown(o object.Object) object.Object {
	spec := eachColumn(crdWebhook().down(o.Map("spec")), moves{{"JSONPath", "jsonPath"}}.down)
	spec = spec.With(spec["preserveUnknownFields"] == true, "preserveUnknownFields")
	versions := spec.Items("versions")
	if len(versions) == 0 {
		return o.With(spec, "spec")
	}
	common := maps.Clone(versions[0])
	for _, version := range versions[1:] {
		maps.DeleteFunc(common, func(key string, value any) bool { return !object.Equal(value, version[key]) })
	}
	for shared, own := range perVersion() {
		if common[own] != nil {
			spec = spec.With(common[own], shared).MapItems(func(v object.Object) object.Object { return v.Without(own) }, "versions")
		}
	}
	return o.With(spec.With(versions[0]["name"], "version"), "spec")
}

func eachColumn(spec object.Object, change func(object.Object) object.Object) object.Object {
	return spec.MapItems(func(v object.Object) object.Object { return v.MapItems(change, "additionalPrinterColumns") }, "versions")
}
