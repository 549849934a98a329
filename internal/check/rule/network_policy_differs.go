package rule

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func networkPolicyDiffers() Rule {
	policy := func(types string) string {
		return `apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web, namespace: shop}
spec:
  podSelector: {}
  policyTypes: [` + types + `]
  egress: [{ports: [{port: 53}]}]
`
	}
	return Rule{
		ID: "network-policy-differs", Title: "A NetworkPolicy acts differently than on a fresh install", Severity: finding.Medium, Scope: AgainstFresh,
		Why: "The API server fills in policyTypes once, when a policy is created. Egress rules that a later release adds then do not count, " +
			"which is critical, and egress rules that it removes leave all egress denied. An orphan or missing policy changes traffic too.",
		Fix:     "Write policyTypes in the manifest, and delete the policies that a release drops.",
		Fresh:   policy("Ingress, Egress"),
		Passing: policy("Egress, Ingress"),
		Failing: policy("Ingress"),
		Check:   checkNetworkPolicies,
	}
}

func checkNetworkPolicies(c *Cluster) (hits []Hit) {
	for _, objects := range [...]object.Set{c.Objects, c.Fresh.Objects} {
		for id := range objects {
			if !id.Is("networking.k8s.io", "NetworkPolicy") || len(c.Only) > 0 && !slices.Contains(c.Only, id) {
				continue
			}
			for _, direction := range [...]direction{{"Ingress", "ingress"}, {"Egress", "egress"}} {
				if severity, message := c.trafficChange(id, direction); message != "" {
					hits = append(hits, Hit{Subject: id, Detail: direction.field, Severity: severity, Message: message, Certain: true})
				}
			}
		}
	}
	return hits
}

type direction struct{ policyType, field string }

func (d direction) isolatedBy(policy object.Object) bool {
	return slices.Contains(policy.List("spec", "policyTypes"), any(d.policyType))
}

// enforces reports whether the cluster's policies isolate all the pods that one selects, and allow all that it allows.
func (c *Cluster) enforces(namespace string, policy object.Object, d direction) (isolated, allowed bool) {
	missing := slices.Clone(policy.List("spec", d.field))
	for id, peer := range c.Objects {
		if !id.Is("networking.k8s.io", "NetworkPolicy") || id.Namespace != namespace || !d.isolatedBy(peer) || !selectsAllOf(peer, policy) {
			continue
		}
		isolated = true
		missing = slices.DeleteFunc(missing, func(rule any) bool {
			return slices.ContainsFunc(peer.Items("spec", d.field), func(held object.Object) bool {
				return len(held) == 0 || object.Equal(map[string]any(held), rule)
			})
		})
	}
	return isolated, len(missing) == 0
}

// selectsAllOf reports whether one policy asks nothing of a pod that another does not ask too.
func selectsAllOf(wider, policy object.Object) bool {
	a, b := wider.Map("spec", "podSelector"), policy.Map("spec", "podSelector")
	for key, value := range a.Map("matchLabels") {
		if !object.Equal(value, b.Get("matchLabels", key)) {
			return false
		}
	}
	return len(a.List("matchExpressions")) == 0 || object.Equal(a["matchExpressions"], b["matchExpressions"])
}

func (c *Cluster) trafficChange(id object.ID, d direction) (finding.Severity, string) {
	here, fresh := c.Objects[id], c.Fresh.Objects[id]
	differs := func(field string) bool {
		return !object.Equal(object.Prune(here.Get("spec", field)), object.Prune(fresh.Get("spec", field)))
	}
	now, wanted := d.isolatedBy(here), d.isolatedBy(fresh)
	// Policies add up, so one that only one cluster enforces counts for what it adds to the other's.
	if now != wanted {
		policy, other := here, c.Fresh
		if wanted {
			policy, other = fresh, c
		}
		if isolated, allowed := other.enforces(id.Namespace, policy, d); isolated && allowed {
			return "", ""
		} else if isolated && wanted {
			return finding.Medium, fmt.Sprintf("its %s rules do not apply, so traffic that a fresh install allows is denied", d.field)
		}
	}
	switch {
	case wanted && here == nil:
		return finding.Critical, fmt.Sprintf("it is missing, so its limits on %s do not apply", d.field)
	case wanted && !now:
		return finding.Critical, fmt.Sprintf("policyTypes lacks %s, so its limits on %s do not apply", d.policyType, d.field)
	case now && !wanted && len(here.List("spec", d.field)) == 0:
		return finding.High, fmt.Sprintf("it denies its pods all %s that no other policy allows, which it does not on a fresh install", d.field)
	case now && !wanted:
		return finding.Medium, fmt.Sprintf("its %s rules apply, which they do not on a fresh install", d.field)
	case now && (differs("podSelector") || differs(d.field)):
		return finding.Medium, fmt.Sprintf("it allows other %s, or for other pods, than on a fresh install", d.field)
	}
	return "", ""
}
