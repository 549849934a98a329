package rule

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/kubeapi"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

func removedAPIManager() Rule {
	budget := func(version string) string {
		return `apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
  namespace: shop
  managedFields: [{manager: operator, operation: Update, apiVersion: ` + version + `, fieldsV1: {f:spec: {f:minAvailable: {}}}}]
spec: {minAvailable: 1}
`
	}
	return Rule{
		ID: RemovedAPIManager, Title: "Fields are held under an API version that is gone", Severity: finding.Low, Scope: RealOnly,
		Why: "managedFields name each field in the API version it was written in. Its manager now writes in another version, and so " +
			"is another owner: the old entry keeps the fields, and for a custom resource it can make server-side apply fail.",
		Fix:     "Check that the fields are still wanted, then remove the old entry from metadata.managedFields.",
		Passing: budget("policy/v1"), Failing: budget("policy/v1beta1"),
		Check: checkRemovedAPI,
	}
}

func checkRemovedAPI(c *Cluster) []Hit {
	served := servedVersions(c)
	var hits []Hit
	for id, o := range c.Objects {
		for _, entry := range ownership.Entries(o) {
			version := entry.APIVersion()
			if version == o.APIVersion() || version == "" || entry.Subresource() != "" {
				continue
			}
			versions, known := served[schema.GroupKind{Group: id.Group, Kind: id.Kind}]
			removed := kubeapi.RemovedIn(version, id.Kind)
			if known && slices.Contains(versions, version) || !known && (removed == 0 || c.Pods.Release != 0 && c.Pods.Release.KubernetesMinor() < removed) {
				continue
			}
			var fields []string
			for _, path := range entry.SolePaths(o) {
				fields = append(fields, path.String())
			}
			if len(fields) > 0 {
				hits = append(hits, Hit{
					Subject: id, Detail: entry.Manager() + " " + version, Certain: known || c.Pods.Release != 0,
					Message: fmt.Sprintf("%s holds %s under %s, which is no longer served", entry.Manager(), words.List(fields, fewNames), version),
				})
			}
		}
	}
	return hits
}

// servedVersions goes by the server's own list or, in a dump, by the CRDs.
func servedVersions(c *Cluster) map[schema.GroupKind][]string {
	if served := c.source().Served; served != nil {
		return served
	}
	served := map[schema.GroupKind][]string{}
	for _, id := range c.OfKind(object.CRDGroup, object.CRDKind) {
		spec := c.Objects[id].Map("spec")
		kind := schema.GroupKind{Group: spec.Text("group"), Kind: spec.Text("names", "kind")}
		for _, version := range spec.Items("versions") {
			if version["served"] == true {
				served[kind] = append(served[kind], kind.Group+"/"+version.Text("name"))
			}
		}
	}
	return served
}
