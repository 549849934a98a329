package audit

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// podAdmission describes how the cluster admits pods.
func (a *auditor) podAdmission() (podsecurity.Options, error) {
	options := podsecurity.Options{ImageUsers: a.options.Replay.ImageUsers, NoSCC: true}
	var err error
	if a.engine != nil {
		options = a.engine.PodAdmission(a.current)
	}
	options.NoSCC = options.NoSCC && a.options.Replay.OpenShift == "" && !a.showsSCCs()
	if platform := a.snapshot.Objects[clusterVersionID()]; platform != nil {
		p := platformPast(platform)
		// A version that is not OpenShift 4's leaves the default.
		options.Release, _ = ocp.Parse(p.Version)
		options.Born, _ = ocp.Parse(p.BornIn)
	}
	if asked := a.options.Replay.OpenShift; asked != "" {
		if options.Release, err = ocp.Parse(asked); err != nil {
			return options, fmt.Errorf("--openshift: %w", err)
		}
	}
	return options, nil
}

// showsSCCs takes any trace of OpenShift as a sign of SCC admission, as a dump may hold
// nothing but namespaces. A range is the weakest: it comes along when a Namespace is copied.
func (a *auditor) showsSCCs() bool {
	objects, ranged, unranged := a.snapshot.Objects, false, ""
	hasRange := func(o object.Object) bool { return o.Annotation(uidrange.UIDRangeAnnotation) != "" }
	for id, o := range objects {
		if podsecurity.IsSCC(id) || id.Group == configGroup || o.Annotation(rule.SCCAnnotation) != "" ||
			id.IsNamespace() && runlevel.ByLabel(o.TextMap("metadata", "labels")) {
			return true
		}
		ranged = ranged || hasRange(o)
		if namespace := objects[object.NamespaceID(id.Namespace)]; id.Is("", "Pod") && o.Text("status", "phase") == "Running" && namespace != nil && !hasRange(namespace) {
			unranged = max(unranged, id.Namespace)
		}
	}
	if ranged && unranged != "" {
		a.notice("Some namespaces have UID ranges, but pods run in " + unranged + " without one, so the cluster is taken to have no SCC admission; --openshift overrides that.")
	}
	return ranged && unranged == ""
}
