package cvo

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge"
)

// The operator copies some of the API server's defaults into a manifest before
// merging, so that it does not see a difference on every pass.

func defaultProtocol(port object.Object) object.Object { return merge.Default(port, "TCP", "protocol") }

func servicePortDefaults(port object.Object) object.Object {
	return defaultFrom(defaultProtocol(port), "targetPort", "port")
}

func hostPortDefaults(port object.Object) object.Object {
	return defaultFrom(defaultProtocol(port), "hostPort", "containerPort")
}

func defaultFrom(o object.Object, field, source string) object.Object {
	if o[source] == nil {
		return o
	}
	return merge.Default(o, o[source], field)
}

// defaultPointer is for fields where 0 and "" are values.
func defaultPointer(o object.Object, value any, keys ...string) object.Object {
	if o.Get(keys...) != nil {
		return o
	}
	return o.With(value, keys...)
}

func roleRefDefaults(ref object.Object) object.Object {
	return merge.Default(ref, "rbac.authorization.k8s.io", "apiGroup")
}

func httpGetDefaults(get object.Object) object.Object { return merge.Default(get, "HTTP", "scheme") }

func importPolicyDefaults(policy object.Object) object.Object {
	return merge.Default(policy, "Legacy", "importMode")
}

func strategyDefaults(strategy object.Object) object.Object {
	strategy = merge.Default(strategy, "RollingUpdate", "type")
	if strategy["type"] != "RollingUpdate" {
		return strategy
	}
	strategy = defaultPointer(strategy, "25%", "rollingUpdate", "maxSurge")
	return defaultPointer(strategy, "25%", "rollingUpdate", "maxUnavailable")
}

func envDefaults(variable object.Object) object.Object {
	return merge.DefaultInside(variable, "v1", "valueFrom", "fieldRef", "apiVersion")
}

const serviceHost = "KUBERNETES_SERVICE_HOST"

// keepServiceHost is the defect by which an old API server address outlived its manifest.
func keepServiceHost(existing, required any) any {
	return merge.MapItems(required, func(variable object.Object) object.Object {
		variable = envDefaults(variable)
		if variable["name"] != serviceHost {
			return variable
		}
		if item := merge.ItemAt(existing, "name="+serviceHost); item != nil {
			return variable.WithAt(object.Path{"value"}, merge.AsMap(item)["value"])
		}
		return variable
	})
}

// typedToleration drops what decoding would. Tolerations are matched whole, so
// one written with `value: ""` must still find the stored one that has none.
func typedToleration(toleration object.Object) object.Object {
	for field, value := range toleration {
		known := slices.Contains([]string{"key", "operator", "value", "effect", "tolerationSeconds"}, field)
		if !known || value == nil || value == "" {
			toleration = toleration.Without(field)
		}
	}
	return toleration
}

const defaultFileMode = int64(0o644)

func volumeDefaults(volume object.Object) object.Object {
	hasSource := false
	for source, value := range volume {
		if settings := merge.AsMap(value); settings != nil {
			hasSource = true
			if filled := volumeSourceDefaults(source, settings); !object.Same(filled, settings) {
				volume = volume.With(filled, source)
			}
		}
	}
	if !hasSource {
		return volume.With(map[string]any{}, "emptyDir")
	}
	return volume
}

func volumeSourceDefaults(source string, s object.Object) object.Object {
	switch source {
	case "secret", "configMap", "downwardAPI":
		return defaultPointer(s, defaultFileMode, "defaultMode")
	case "projected":
		if s["defaultMode"] == nil {
			s = s.MapItems(tokenDefaults, "sources")
		}
		return defaultPointer(s, defaultFileMode, "defaultMode")
	case "hostPath":
		return defaultPointer(s, "", "type")
	case "iscsi":
		return merge.Default(s, "default", "iscsiInterface")
	case "rbd":
		return merge.Default(merge.Default(merge.Default(s, "rbd", "pool"), "admin", "user"), "/etc/ceph/keyring", "keyring")
	case "azureDisk":
		s = defaultPointer(defaultPointer(s, "ReadWrite", "cachingMode"), "Shared", "kind")
		return defaultPointer(defaultPointer(s, "ext4", "fsType"), false, "readOnly")
	case "scaleIO":
		return merge.Default(merge.Default(s, "ThinProvisioned", "storageMode"), "xfs", "fsType")
	}
	return s
}

func tokenDefaults(source object.Object) object.Object {
	return merge.DefaultInside(source, int64(3600), "serviceAccountToken", "expirationSeconds")
}

func (m Minor) betaCRDDefaults(spec object.Object) object.Object {
	spec = merge.Default(merge.CRDDefaults(spec), "Namespaced", "scope")
	spec = merge.DefaultInside(spec, int64(443), "conversion", "webhookClientConfig", "service", "port")
	if versions := spec.List("versions"); len(versions) > 0 {
		spec = merge.Default(spec, merge.AsMap(versions[0]).Text("name"), "version")
	} else if version := spec.Text("version"); version != "" {
		spec = spec.With([]any{map[string]any{"name": version, "served": true, "storage": true}}, "versions")
	}
	if m < 3 {
		return spec
	}
	if spec.Text("conversion", "strategy") == "Webhook" && len(spec.List("conversion", "conversionReviewVersions")) == 0 {
		spec = spec.With([]any{"v1beta1"}, "conversion", "conversionReviewVersions")
	}
	return defaultPointer(spec, true, "preserveUnknownFields")
}

func (m Minor) apiServiceDefaults(spec object.Object) object.Object {
	if m < 3 {
		return spec
	}
	return merge.DefaultInside(spec, int64(443), "service", "port")
}

func webhookDefaults(webhook object.Object) object.Object {
	webhook = merge.Default(webhook, "Fail", "failurePolicy")
	webhook = merge.Default(webhook, "Equivalent", "matchPolicy")
	webhook = defaultPointer(webhook, int64(10), "timeoutSeconds")
	webhook = defaultPointer(webhook, map[string]any{}, "namespaceSelector")
	webhook = defaultPointer(webhook, map[string]any{}, "objectSelector")
	anyScope := func(rule object.Object) object.Object { return merge.Default(rule, "*", "scope") }
	return webhook.MapItems(anyScope, "rules")
}

// injected reports whether the object asks for a CA bundle once its metadata is merged.
func injected(existing, required object.Object) bool {
	if value, given := required.Map("metadata", "annotations")[merge.InjectCABundle]; given {
		return value == "true"
	}
	return existing.Annotation(merge.InjectCABundle) == "true"
}

func keepConversionBundle(existing, required any) any {
	spec := merge.CRDDefaults(merge.AsMap(required))
	config := object.Path{"conversion", "webhook", "clientConfig"}
	if have := merge.AsMap(existing).Map(config...); have != nil && spec.Map(config...) != nil {
		spec = spec.WithAt(config.Child("caBundle"), have["caBundle"])
	}
	return map[string]any(spec)
}

func keepWebhookBundle(existing, required any) any {
	return merge.MapItems(required, func(webhook object.Object) object.Object {
		webhook = webhookDefaults(webhook)
		if have := merge.AsList(existing); len(have) > 0 {
			return webhook.WithAt(object.Path{"clientConfig", "caBundle"}, merge.AsMap(have[0]).Get("clientConfig", "caBundle"))
		}
		return webhook
	})
}
