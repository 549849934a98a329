package librarygo

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge"
)

const (
	injectTrustedBundle = "config.openshift.io/inject-trusted-cabundle"
	trustedBundleKey    = "ca-bundle.crt"
	serviceCAKey        = "service-ca.crt"
)

func defaultClassPath() object.Path {
	return object.Path{"metadata", "annotations", "storageclass.kubernetes.io/is-default-class"}
}

func volumeProfilePath() object.Path {
	return object.Path{"metadata", "labels", "security.openshift.io/csi-ephemeral-volume-profile"}
}

// existingWins leaves a field to administrators once the object has it.
func existingWins(path object.Path) func(existing, required object.Object) object.Object {
	return func(existing, required object.Object) object.Object {
		if value, ok := existing.At(path); ok {
			return required.WithAt(path, value)
		}
		return required
	}
}

func inheritTrustedBundle(existing, required object.Object) object.Object {
	bundle := existing.Get("data", trustedBundleKey)
	if bundle == nil || required.Label(injectTrustedBundle) != "true" || required.Get("data", trustedBundleKey) != nil {
		return required
	}
	return required.With(bundle, "data", trustedBundleKey)
}

func onlyServiceCADiffers(existing, merged object.Object) bool {
	return merged.Annotation(merge.InjectCABundle) == "true" &&
		object.Equal(object.Prune(existing.Without("data", serviceCAKey)), object.Prune(merged))
}

func secretType(secret object.Object) string { return cmp.Or(secret.Text("type"), "Opaque") }

func foldStringData(secret object.Object) (object.Object, error) {
	values := secret.TextMap("stringData")
	for _, key := range slices.Sorted(maps.Keys(values)) {
		encoded := base64.StdEncoding.EncodeToString([]byte(values[key]))
		if other := secret.Get("data", key); other != nil && other != encoded {
			return nil, fmt.Errorf("the Secret has different values for %q in data and stringData, which library-go refuses; remove one", key)
		}
		secret = secret.With(encoded, "data", key)
	}
	return secret.Without("stringData"), nil
}

func withRBACGroups(binding object.Object) object.Object {
	if binding.Text("roleRef", "apiGroup") != rbacGroup {
		binding = binding.With(rbacGroup, "roleRef", "apiGroup")
	}
	for i, subject := range binding.Items("subjects") {
		if subject["kind"] == "User" && subject["apiGroup"] != rbacGroup {
			binding = binding.WithAt(object.Path{"subjects", fmt.Sprint(i), "apiGroup"}, rbacGroup)
		}
	}
	return binding
}

func inheritWebhookBundles(existing, required any) any {
	return merge.MapItems(required, func(webhook object.Object) object.Object {
		if bundle := merge.AsMap(merge.ItemAt(existing, "name="+webhook.Text("name"))).Text("clientConfig", "caBundle"); bundle != "" {
			return merge.Default(webhook, bundle, "clientConfig", "caBundle")
		}
		return webhook
	})
}

func crdDefaults(_, required any) any {
	return map[string]any(merge.CRDDefaults(merge.AsMap(required)))
}

func sameAPIServiceRouting(existing, merged object.Object) bool {
	for _, field := range [...]string{"service", "groupPriorityMinimum", "versionPriority"} {
		if !object.Equal(existing.Get("spec", field), merged.Get("spec", field)) {
			return false
		}
	}
	return (existing.Get("spec", "insecureSkipTLSVerify") == true) == (merged.Get("spec", "insecureSkipTLSVerify") == true)
}
