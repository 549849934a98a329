package rule

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func staleStoredVersion() Rule {
	crd := func(stored string) string {
		return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.shop.example}
spec:
  versions: [{name: v1alpha1, served: true, storage: false}, {name: v1, served: true, storage: true}]
status:
  storedVersions: ` + stored + "\n"
	}
	return Rule{
		ID: StaleStoredVersion, Title: "A CRD still lists an old version in status.storedVersions", Severity: finding.Low, Scope: RealOnly,
		Why:     "Objects may still be stored in the old version, so the server refuses any release that drops it from the CRD.",
		Fix:     "Rewrite every object of the kind, with a storage version migration or an update of each, then remove the old version from status.storedVersions.",
		Passing: crd("[v1]"), Failing: crd("[v1alpha1, v1]"),
		Check: checkStoredVersions,
	}
}

func checkStoredVersions(c *Cluster) []Hit {
	var hits []Hit
	for _, id := range c.OfKind(object.CRDGroup, object.CRDKind) {
		crd, storage := c.Objects[id], ""
		for _, version := range crd.Items("spec", "versions") {
			if version["storage"] == true {
				storage = version.Text("name")
			}
		}
		for _, v := range crd.List("status", "storedVersions") {
			if stored, _ := v.(string); storage != "" && stored != storage {
				hits = append(hits, Hit{
					Subject: id, Path: object.Path{"status", "storedVersions"}, Value: stored, Detail: stored, Certain: true,
					Message: fmt.Sprintf("objects may still be stored as %s, though new ones are stored as %s", stored, storage),
				})
			}
		}
	}
	return hits
}
