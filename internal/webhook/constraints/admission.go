// Package constraints looks after the SecurityContextConstraints objects: it defaults and validates
// them as they are written, and keeps the set that pods are admitted against.
package constraints

import (
	"context"
	"encoding/json"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	"gomodules.xyz/jsonpatch/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

type constraints = securityv1.SecurityContextConstraints

// Mutate gives an SCC OpenShift's defaults.
func Mutate(_ context.Context, req admission.Request) admission.Response {
	given, err := review.Decode[constraints](req.Object)
	if err != nil {
		return review.Fail(err)
	}
	fields, err := review.Decode[map[string]json.RawMessage](req.Object)
	if err != nil {
		return review.Fail(err)
	}
	resp := review.Allow()
	resp.Patches = defaultingPatch(given, *fields)
	return resp
}

func defaultingPatch(given *constraints, fields map[string]json.RawMessage) []jsonpatch.Operation {
	defaulted := given.DeepCopy()
	scc.Default(defaulted)

	var ops []jsonpatch.Operation
	setIf := func(needed bool, path string, value any) {
		if needed {
			ops = append(ops, jsonpatch.NewOperation("add", "/"+path, value))
		}
	}
	strategy := func(name string, before, after string) {
		if raw := string(fields[name]); raw == "" || raw == "null" {
			setIf(true, name, map[string]string{"type": after})
		} else {
			setIf(before != after, name+"/type", after)
		}
	}
	strategy("fsGroup", string(given.FSGroup.Type), string(defaulted.FSGroup.Type))
	strategy("supplementalGroups", string(given.SupplementalGroups.Type), string(defaulted.SupplementalGroups.Type))
	setIf(given.AllowPrivilegeEscalation == nil, "allowPrivilegeEscalation", defaulted.AllowPrivilegeEscalation)
	setIf(given.UserNamespaceLevel != defaulted.UserNamespaceLevel, "userNamespaceLevel", defaulted.UserNamespaceLevel)
	setIf(!slices.Equal(given.Volumes, defaulted.Volumes), "volumes", defaulted.Volumes)

	// The CRD requires these, yet SCCs written for OpenShift often leave them out.
	absent := func(name string) bool { _, ok := fields[name]; return !ok }
	for _, name := range []string{"allowedCapabilities", "defaultAddCapabilities", "priority", "requiredDropCapabilities"} {
		setIf(absent(name), name, nil)
	}
	for _, name := range []string{
		"allowHostDirVolumePlugin", "allowHostIPC", "allowHostNetwork", "allowHostPID", "allowHostPorts",
		"allowPrivilegedContainer", "readOnlyRootFilesystem",
	} {
		setIf(absent(name), name, false)
	}
	return ops
}

// Validate refuses an SCC that OpenShift would refuse, and warns of one that it would store but
// that can admit no pod.
func Validate(_ context.Context, req admission.Request) admission.Response {
	c, err := review.Decode[constraints](req.Object)
	if err != nil {
		return review.Fail(err)
	}
	// An invalid SCC from before the installation must still be able to lose its finalizers.
	if c.DeletionTimestamp != nil {
		return review.Allow()
	}
	scc.Default(c)
	if errs := scc.Validate(c); len(errs) > 0 {
		kind := schema.GroupKind{Group: securityv1.GroupName, Kind: "SecurityContextConstraints"}
		return review.Fail(review.Refusal(apierrors.NewInvalid(kind, c.Name, errs)))
	}
	resp := review.Allow()
	if err := unusable(c); err != nil {
		review.Warn(&resp, "SCC %q can admit no pod and will be skipped: %v", c.Name, err)
	}
	return resp
}
