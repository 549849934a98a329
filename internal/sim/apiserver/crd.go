package apiserver

import (
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
)

// Serves reports whether a CRD serves a version. One that lists no versions is taken to.
func Serves(crd object.Object, version string) bool {
	return crd.List("spec", "versions") == nil || crdVersion(crd, version)["served"] == true
}

// DroppedVersions returns the indexes of a custom resource's managedFields that name a version which its CRD does not list.
// The server cannot convert to such a version, so it can track no more owners.
func DroppedVersions(crd, o object.Object) (indexes []int) {
	if crd.List("spec", "versions") == nil {
		return nil
	}
	for i, entry := range ownership.Entries(o) {
		if version, _ := schema.ParseGroupVersion(entry.APIVersion()); version.Version != "" && crdVersion(crd, version.Version) == nil {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Misfits returns the fields that a CRD prunes from a custom resource, and the faults of what is left.
func (s *Server) Misfits(crd, o object.Object) (pruned []object.Path, faults []validation.Fault) {
	custom := s.customSchema(crd, o.GVK().Version)
	if custom == nil {
		return nil, nil
	}
	o = o.Content()
	if !custom.keepsUnknown {
		options := structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
		for _, name := range pruning.PruneWithOptions(map[string]any(o.DeepCopy()), custom.structural, true, options) {
			pruned = append(pruned, validation.ParsePath(name))
		}
	}
	return pruned, custom.checks.Faults(nil, custom.coerceAnew(o))
}

// CABundlePath is where a CRD has the CA of its conversion webhook.
func CABundlePath() object.Path {
	return object.Path{"spec", "conversion", "webhook", "clientConfig", "caBundle"}
}

// AwaitsCA reports whether a CRD leaves the CA of its conversion webhook for a controller to write.
// No public CA signs for a Service, so a webhook behind one cannot work without.
func AwaitsCA(crd object.Object) bool {
	config := crd.Map("spec", "conversion", "webhook", "clientConfig")
	if !crd.ID().IsCRD() || config["service"] == nil {
		return false
	}
	for key := range crd.Map("metadata", "annotations") {
		if strings.HasPrefix(key, "cert-manager.io/inject-") || key == "service.beta.openshift.io/inject-cabundle" {
			return true
		}
	}
	// Kubebuilder used to write a newline as a placeholder.
	return slices.Contains([]string{"", "Cg=="}, config.Text("caBundle"))
}

// InjectCA is the request of the controller that writes a CRD's caBundle, which is in base64.
func InjectCA(crd object.ID, bundle string) Request {
	return Request{Verb: Patch, PatchType: types.MergePatchType, ID: crd, Manager: "ca-injector", Body: object.Object{}.With(bundle, CABundlePath()...)}
}
