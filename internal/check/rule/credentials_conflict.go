package rule

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

const credentialsGroup, credentialsKind = "cloudcredential.openshift.io", "CredentialsRequest"

func credentialsConflict() Rule {
	request := func(name, provider string) string {
		return fmt.Sprintf(`apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata: {name: %s, namespace: openshift-cloud-credential-operator}
spec:
  secretRef: {name: cloud-credentials, namespace: shop}
  providerSpec: {kind: %s}
`, name, provider)
	}
	return Rule{
		ID: "credentials-conflict", Title: "Two CredentialsRequests write one Secret", Severity: finding.Medium, Scope: Anywhere,
		Why: "The cloud credential operator serves both, so the Secret holds the credentials of whichever came last, with that request's permissions. " +
			"Requests for different clouds do not conflict.",
		Fix:     "Delete the request that is no longer shipped. Its Secret goes with it, and the other request then writes it again.",
		Passing: documents(request("shop-aws", "AWSProviderSpec"), request("shop-gcp", "GCPProviderSpec")),
		Failing: documents(request("shop-aws", "AWSProviderSpec"), request("shop", "AWSProviderSpec")),
		Check:   checkCredentialsConflict,
	}
}

func checkCredentialsConflict(c *Cluster) (hits []Hit) {
	type target struct {
		secret   object.ID
		provider string
	}
	writers := map[target][]object.ID{}
	for _, id := range c.OfKind(credentialsGroup, credentialsKind) {
		spec := c.Objects[id].Map("spec")
		secret := object.ID{Kind: "Secret", Namespace: spec.Text("secretRef", "namespace"), Name: spec.Text("secretRef", "name")}
		if to := (target{secret, spec.Text("providerSpec", "kind")}); secret.Name != "" {
			writers[to] = append(writers[to], id)
		}
	}
	for to, ids := range writers {
		// The one to keep is the one that a fresh install has, else the newest.
		keep := slices.MaxFunc(ids, func(a, b object.ID) int { return slices.Compare(c.standing(a), c.standing(b)) })
		for _, id := range ids {
			if id != keep && (len(c.Only) == 0 || slices.Contains(c.Only, id)) {
				hits = append(hits, Hit{
					Subject: id, Path: object.Path{"spec", "secretRef"}, Detail: to.secret.String(), Involves: []object.ID{keep}, Certain: true,
					Message: fmt.Sprintf("it writes %s, and so does %s", to.secret, keep),
				})
			}
		}
	}
	return hits
}

// standing orders objects by their claim to stay.
func (c *Cluster) standing(id object.ID) []string {
	shipped := ""
	if c.Fresh != nil && !c.orphan(id) {
		shipped = "shipped"
	}
	return []string{shipped, c.Objects[id].Text("metadata", "creationTimestamp"), id.Name}
}
