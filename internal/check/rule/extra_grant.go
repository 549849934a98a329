package rule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

// ExtraGrant is the ID of the rule about permissions that a fresh install lacks.
const ExtraGrant = "extra-grant"

func extraGrant() Rule {
	const role = `apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: secrets, namespace: shop}
rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]
`
	return Rule{
		ID: ExtraGrant, Title: "An orphan or stale grant adds permissions", Severity: finding.High, Scope: AgainstFresh,
		Why: "A binding or role that a release dropped or narrowed still gives someone what a fresh install does not. " +
			"A grant that adds nothing to the subject's other grants is not reported. It is rated by what it grants: critical for cluster-admin, " +
			"high for what leads to more, such as reading Secrets or creating pods, else medium.",
		Fix:     "Delete the binding, or bring the role's rules in line.",
		Fresh:   role,
		Passing: role,
		Failing: documents(role, `apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: secrets, namespace: shop}
roleRef: {kind: Role, name: secrets}
subjects: [{kind: Group, name: support}]
`),
		Check: checkExtraGrant,
	}
}

func checkExtraGrant(c *Cluster) (hits []Hit) {
	for id, o := range c.Subjects() {
		switch {
		case podsecurity.IsBinding(id):
			hits = append(hits, c.extraThroughBinding(id, o)...)
		case podsecurity.IsRole(id) && id.Kind == "ClusterRole":
			hits = append(hits, c.extraThroughAggregation(id, o)...)
		}
	}
	return hits
}

func (c *Cluster) extraThroughBinding(id object.ID, o object.Object) (hits []Hit) {
	roleID := roleOf(id, o)
	same := func(id object.ID, field string) bool {
		return object.Equal(c.Objects[id][field], c.Fresh.Objects[id][field])
	}
	if same(id, "subjects") && same(id, "roleRef") && same(roleID, "rules") && c.Objects[roleID]["aggregationRule"] == nil || c.gone(roleID) {
		return nil
	}
	rules, defined, parts := c.rulesOf(roleID)
	for _, subject := range subjectsOf(id, o) {
		held, bound := c.Fresh.permissions(subject, id.Namespace)
		_, extra := validation.Covers(held, rules)
		hit := Hit{Subject: id, Detail: subject.String(), Involves: append(parts, roleID), Certain: true, Severity: rateRules(extra, id.Namespace == "")}
		what := describeRules(extra)
		if !defined && !slices.Contains(bound, roleID) && !slices.Contains(bound, clusterAdmin()) {
			what, hit.Certain = "whatever "+roleID.String()+" allows", isBuiltinRole(roleID)
			hit.Severity = rateRole(roleID)
			hit.Unknown = []finding.Unknown{{What: "what " + roleID.String() + " allows", Why: "it is bound, but no manifest defines it"}}
		}
		if what == "" {
			continue
		}
		hit.Message = fmt.Sprintf("%s may still, %s: %s", subject, scopeText(id.Namespace), what)
		if c.gone(subject) {
			hit.Severity = finding.Low
			hit.Message = fmt.Sprintf("%s is gone, but whoever creates it may, %s: %s", subject, scopeText(id.Namespace), what)
		}
		hits = append(hits, hit)
	}
	return hits
}

// extraThroughAggregation covers the built-in roles, which no manifest binds or defines.
func (c *Cluster) extraThroughAggregation(id object.ID, o object.Object) (hits []Hit) {
	for _, builtin := range [...]string{"admin", "edit", "view"} {
		label := "rbac.authorization.k8s.io/aggregate-to-" + builtin
		if o.Label(label) != "true" || object.Same(o, c.Fresh.Objects[id]) {
			continue
		}
		var held []rbacv1.PolicyRule
		for freshID, fresh := range c.Fresh.Objects {
			if freshID.Kind == "ClusterRole" && fresh.Label(label) == "true" {
				held = append(held, c.ownRules(fresh)...)
			}
		}
		if covered, extra := validation.Covers(held, c.ownRules(o)); !covered {
			hits = append(hits, Hit{Subject: id, Detail: builtin, Certain: true, Severity: rateRules(extra, false),
				Message: fmt.Sprintf("everyone with the role %s may still: %s", builtin, describeRules(extra))})
		}
	}
	return hits
}

func scopeText(namespace string) string {
	if namespace == "" {
		return "in the whole cluster"
	}
	return "in namespace " + namespace
}

// describeRules words single-verb rules like "get, list secrets; create deployments.apps".
func describeRules(rules []rbacv1.PolicyRule) string {
	const shown = 6
	if slices.ContainsFunc(rules, allowsEverything) {
		return "do anything, as cluster-admin"
	}
	verbs, grave := map[string][]string{}, map[string]bool{}
	for _, r := range rules {
		target := strings.Join(slices.Concat(r.Resources, r.NonResourceURLs), ",")
		switch group := strings.Join(r.APIGroups, ","); {
		case target == "*" && len(r.Resources) == 0:
			target = "every URL"
		case target == "*" && group == "*":
			target = "every resource"
		case target == "*":
			target = "every resource of " + cmp.Or(group, "the core group")
		case group == "*":
			target += " of any group"
		case group != "":
			target += "." + group
		}
		if len(r.ResourceNames) > 0 {
			target += " named " + strings.Join(r.ResourceNames, ",")
		}
		verbs[target] = append(verbs[target], r.Verbs...)
		grave[target] = grave[target] || leadsToMore(r)
	}
	// The gravest come first, since the list may be cut.
	rank := func(target string) int {
		if grave[target] {
			return 0
		}
		return 1
	}
	var parts []string
	for _, target := range slices.SortedFunc(maps.Keys(verbs), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) }) {
		does := strings.Join(slices.Compact(slices.Sorted(slices.Values(verbs[target]))), ", ")
		if slices.Contains(verbs[target], "*") {
			does = "do anything to"
		}
		parts = append(parts, does+" "+target)
	}
	return strings.Join(words.Shorten(parts, shown), "; ")
}
