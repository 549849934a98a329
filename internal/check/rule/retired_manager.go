package rule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/check/severity"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
)

func retiredManager() Rule {
	configMap := func(applied string) string {
		return `apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
  labels: {app: web, tier: old}
  managedFields:
  - {manager: before-first-apply, operation: Update, fieldsV1: {f:metadata: {f:labels: {f:app: {}, f:tier: {}}}}}
  - {manager: deployer, operation: Apply, fieldsV1: {f:metadata: {f:labels: ` + applied + "}}}\n"
	}
	return Rule{
		ID: RetiredManager, Title: "A field is held only by a manager that no longer writes", Severity: finding.Low, Scope: RealOnly,
		Why: "The object moved to server-side apply, and the field stayed with before-first-apply or with client-side kubectl apply. " +
			"No apply will ever remove it. Labels, annotations, data keys and the settings of a workload or Service are each a finding, rated by " +
			"what it does. Other fields, most of which are the server's defaults, share one that is info.",
		Fix:     "If the field is not wanted, remove it with vestige fix cluster ID. If it is, add it to the manifest.",
		Passing: configMap("{f:app: {}, f:tier: {}}"), Failing: configMap("{f:app: {}}"),
		Check: checkRetired,
	}
}

func checkRetired(c *Cluster) []Hit {
	var hits []Hit
	for id, o := range c.Objects {
		entries := ownership.Entries(o)
		for _, entry := range entries {
			if !entry.Retired(entries) {
				continue
			}
			var others []string
			sole := entry.SolePaths(o)
			acting := c.inEffect(o, entry, sole)
			hits = append(hits, acting...)
			for _, path := range sole {
				switch {
				case isToolsOwn(path), slices.ContainsFunc(acting, func(hit Hit) bool { return path.HasPrefix(hit.Path...) }):
				case isMapEntry(path):
					hits = append(hits, retiredHit(o, entry, path))
				case len(path) > 1:
					others = append(others, path.String())
				}
			}
			if len(others) > 0 {
				hits = append(hits, Hit{
					Subject: id, Detail: entry.Manager(), Severity: finding.Info, Certain: true,
					Message: fmt.Sprintf("only %s holds %s", entry.Manager(), words.List(others, fewNames)),
				})
			}
		}
	}
	return hits
}

// inEffect returns a hit for each field of a workload or Service that would be otherwise without a retired
// manager's. It returns none unless the others hold a valid object, and so a whole manifest.
func (c *Cluster) inEffect(o object.Object, entry ownership.Entry, sole []object.Path) (hits []Hit) {
	id, kind := o.ID(), builtin.Lookup(o.GVK())
	isCut := c.Snapshot != nil && !c.Snapshot.Whole(id)
	if kind == nil || isCut || !workload.IsKind(id) && !id.Is("", "Service") || !slices.ContainsFunc(ownership.Entries(o), func(e ownership.Entry) bool {
		return e.Operation() == ownership.Apply && e.Subresource() == "" && e.WritesBody()
	}) {
		return nil
	}
	rest := o.Content()
	for _, path := range sole {
		if item := path[:len(path)-1]; object.IsItem(item.Last()) && strings.HasPrefix(item.Last(), path.Last()+"=") {
			path = item
		}
		if path.HasPrefix("spec") && rest.Has(path) {
			rest = rest.WithAt(path, nil)
		}
	}
	rest, err := kind.Stored(rest, nil)
	if err != nil || len(validation.Create(rest)) > 0 {
		return nil
	}
	for _, d := range object.Diff(apiserver.WithoutAllocated(o.Content(), rest), rest.Content(), schema.ShapeOf(o, nil)) {
		// Those who leave replicas to an autoscaler drop them from the manifest on purpose.
		if d.Left != nil && d.Path.HasPrefix("spec") && d.Path.Last() != "replicas" {
			hits = append(hits, retiredHit(o, entry, d.Path))
		}
	}
	return hits
}

func retiredHit(o object.Object, entry ownership.Entry, path object.Path) Hit {
	value, _ := o.At(path)
	hit := Hit{Subject: o.ID(), Path: path, Value: value, Detail: path.String(), Certain: true, Message: "only " + entry.Manager() + " holds it"}
	// What is older than managedFields may as well be a controller's own label or key.
	if isMapEntry(path) && entry.Manager() == ownership.BeforeFirstApply {
		return hit
	}
	f := finding.Finding{Type: finding.LeftoverField, ID: hit.Subject, Path: path}
	hit.Severity = finding.Worse(finding.Low, severity.Of(severity.Difference{Finding: &f, Kept: value, Object: o}))
	return hit
}

func isMapEntry(path object.Path) bool {
	return len(path) == 3 && (path.HasPrefix("metadata", "labels") || path.HasPrefix("metadata", "annotations")) ||
		len(path) == 2 && (path[0] == "data" || path[0] == "binaryData")
}

// isToolsOwn reports whether the server or a controller, and no manifest, sets the field.
func isToolsOwn(path object.Path) bool {
	probe := object.Object{}.WithAt(path, "")
	_, isContent := probe.Content().At(path)
	return !isContent || path.Last() == "kubernetes.io/metadata.name" || strings.HasPrefix(path.Last(), "openshift.io/sa.scc.")
}
