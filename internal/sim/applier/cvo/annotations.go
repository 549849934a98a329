package cvo

import (
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// The annotations with which a manifest says how it is to be applied.
const (
	CreateOnlyAnnotation = "release.openshift.io/create-only"
	DeleteAnnotation     = "release.openshift.io/delete"
)

// firstDelete is the first release that reads DeleteAnnotation.
const firstDelete Minor = 9

// CreateOnly reports whether a manifest is to be created and never updated.
func CreateOnly(manifest object.Object) bool {
	return strings.EqualFold(manifest.Annotation(CreateOnlyAnnotation), "true")
}

// Deletes reports whether a manifest asks for its object to be deleted.
func (v Version) Deletes(manifest object.Object) (bool, error) {
	value, annotated := manifest.Map("metadata", "annotations")[DeleteAnnotation]
	if !annotated || v.Select < firstDelete {
		return false, nil
	}
	if value != "true" {
		return false, fmt.Errorf("%s is %q, but only \"true\" is allowed; correct or remove it", DeleteAnnotation, manifest.Annotation(DeleteAnnotation))
	}
	return true, nil
}

// IsGate reports whether a manifest is a ClusterOperator, which says what to wait for and is not applied.
func IsGate(id object.ID) bool { return id.Is("config.openshift.io", "ClusterOperator") }
