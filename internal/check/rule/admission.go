package rule

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/kubelet"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// admissionHit is a hit about a workload's verdict.
func (c *Cluster) admissionHit(v *podsecurity.Verdict, message string) Hit {
	first := slices.IndexFunc(v.Kubelet, func(f kubelet.Fault) bool { return f.Certain })
	return Hit{
		Subject: v.Template.Owner, Detail: v.Template.Deployment, Message: message,
		StoppedBy: v.StoppedBy, RootUID: first >= 0 && v.Kubelet[first].Message == kubelet.MessageRootUID,
		Certain: v.Starts != podsecurity.StartsUnknown, Unknown: v.Unknown, Involves: c.admissionInputs(v),
	}
}

// admissionInputs lists what a verdict can depend on and the fresh install has otherwise.
func (c *Cluster) admissionInputs(v *podsecurity.Verdict) []object.ID {
	namespace := v.Template.Owner.Namespace
	inputs := []object.ID{object.NamespaceID(namespace), {Kind: "ServiceAccount", Namespace: namespace, Name: v.Sent.Spec.ServiceAccountName}}
	if c.Fresh == nil || v.Bypassed {
		return inputs
	}
	for _, objects := range [...]object.Set{c.Objects, c.Fresh.Objects} {
		for id := range objects {
			grants := (podsecurity.IsRole(id) || podsecurity.IsBinding(id)) && (id.Namespace == "" || id.Namespace == namespace)
			if (grants || podsecurity.IsSCC(id)) && !object.Same(c.Objects[id], c.Fresh.Objects[id]) {
				inputs = append(inputs, id)
			}
		}
	}
	slices.SortFunc(inputs, object.ID.Compare)
	return slices.Compact(inputs)
}
