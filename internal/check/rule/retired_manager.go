package rule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/words"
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
			"No apply will ever remove it. Labels, annotations and data keys are each a finding; other fields, most of which are " +
			"the server's defaults, share one that is info.",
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
			if !isRetired(entry, entries) {
				continue
			}
			var others []string
			for _, path := range entry.SolePaths(o) {
				switch value, _ := o.At(path); {
				case isToolsOwn(path):
				case isMapEntry(path):
					hits = append(hits, Hit{Subject: id, Path: path, Value: value, Detail: path.String(), Certain: true, Message: "only " + entry.Manager() + " holds it"})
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

// isRetired takes client-side apply as retired once a server-side apply has
// taken up its manifest: one that is no older, and does more than add a label.
func isRetired(entry ownership.Entry, all []ownership.Entry) bool {
	if entry.Manager() != ownership.ClientSideApply {
		return entry.Manager() == ownership.BeforeFirstApply
	}
	return slices.ContainsFunc(all, func(other ownership.Entry) bool {
		// An apply that changed no value has no time.
		applied := other.Writer().Time
		return other.Operation() == ownership.Apply && other.Subresource() == "" &&
			(applied == "" || applied >= entry.Writer().Time) && (other.Shares(entry) || other.WritesBody())
	})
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
