package rule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func identityLost() Rule {
	service := func(name, port string) string {
		return "apiVersion: v1\nkind: Service\nmetadata: {name: " + name + "}\nspec:\n  type: LoadBalancer\n  selector: {app: shop}\n  ports: [{port: " + port + "}]\n"
	}
	return Rule{
		ID: "identity-lost", Title: "A load balancer or a cloud-bound service account is renamed", Severity: finding.Medium, Scope: LastHop,
		Why: "A cloud gives each load balancer its own address, and grants a role to a service account by its name. " +
			"Under a new name, DNS records, allow lists and trust policies point at nothing.",
		Fix:   "Keep the old name. Otherwise ship both for one release, and tell users what to point at the new one.",
		Fresh: service("web", "80"), Passing: service("web", "443"), Failing: service("storefront", "80"),
		CheckHop: func(h *Hop) []Hit { return append(lostAddresses(h), lostRoles(h)...) },
	}
}

// hasOwnAddress reports whether a cloud makes a load balancer for this very object.
func hasOwnAddress(o object.Object) bool {
	switch id := o.ID(); {
	case id.Is("", "Service"):
		return o.Text("spec", "type") == "LoadBalancer"
	case id.Is("networking.k8s.io", "Ingress"):
		class := ingressClass(o)
		return class == "gce" || class == "alb" && o.Annotation("alb.ingress.kubernetes.io/group.name") == ""
	default:
		return id.Is("gateway.networking.k8s.io", "Gateway")
	}
}

// fixedAddress returns what asks for a reserved address, or "".
func fixedAddress(o object.Object) string {
	var asked []string
	for key, value := range o.TextMap("metadata", "annotations") {
		if slices.ContainsFunc([]string{"loadBalancerIPs", "eip-allocations", "-pip-name", "load-balancer-ipv4", "load-balancer-ip-addresses", "static-ip-name", "/ips", "-ips"},
			func(ending string) bool { return strings.HasSuffix(key, ending) }) {
			asked = append(asked, value)
		}
	}
	for _, address := range o.Items("spec", "addresses") {
		asked = append(asked, address.Text("value"))
	}
	slices.Sort(asked)
	return o.Text("spec", "loadBalancerIP") + strings.Join(asked, " ")
}

// servesTheSame reports whether two objects of one kind stand in front of the same thing.
func servesTheSame(a, b object.Object) bool {
	if a.Kind() != "Service" || len(a.Map("spec", "selector")) > 0 && object.Equal(a.Get("spec", "selector"), b.Get("spec", "selector")) {
		return true
	}
	return slices.ContainsFunc(a.Items("spec", "ports"), func(port object.Object) bool {
		return object.FindItem(b.List("spec", "ports"), fmt.Sprint("port=", port["port"])) >= 0
	})
}

func lostAddresses(h *Hop) (hits []Hit) {
	added := h.After.ids(func(id object.ID) bool { return h.Before.Objects[id] == nil && hasOwnAddress(h.After.Objects[id]) })
	for _, old := range h.Before.ids(func(id object.ID) bool { return !h.After.has(id) && hasOwnAddress(h.Before.Objects[id]) }) {
		was := h.Before.Objects[old]
		i := slices.IndexFunc(added, func(id object.ID) bool { return id.Kind == old.Kind && servesTheSame(was, h.After.Objects[id]) })
		if i < 0 {
			continue
		}
		id := added[i]
		added = slices.Delete(added, i, i+1)
		if fixed := fixedAddress(was); fixed != "" && fixed == fixedAddress(h.After.Objects[id]) {
			continue
		}
		fate := "which is deleted with the address that clients know"
		if h.After.Objects[old] != nil {
			fate = "which clients know and no release updates any more"
		}
		hits = append(hits, Hit{
			Subject: id, Path: namePath(), Detail: old.String(), Certain: true, Fix: finding.Fix{Edit: h.renameBack(id, old)},
			Message: fmt.Sprintf("it gets a new load balancer and address in place of %s, %s", old, fate),
		})
	}
	return hits
}

// cloudRole returns the role outside the cluster that an account is bound to, or "".
func cloudRole(account object.Object) string {
	return cmp.Or(account.Annotation("eks.amazonaws.com/role-arn"), account.Annotation("iam.gke.io/gcp-service-account"),
		account.Annotation("azure.workload.identity/client-id"))
}

func lostRoles(h *Hop) (hits []Hit) {
	lost := func(old, id object.ID) {
		role := cloudRole(h.Before.Objects[old])
		// Another role is a binding that was made for the new name.
		if now := cloudRole(h.After.Objects[id]); role == "" || id == old || !h.After.has(id) || h.Before.Objects[id] != nil || now != "" && now != role {
			return
		}
		hits = append(hits, Hit{
			Subject: id, Path: namePath(), Detail: old.String(), Certain: true,
			Message: fmt.Sprintf("it takes the place of %s, which a cloud role trusts by that name, so the pods lose their access", old),
		})
	}
	for _, after := range h.After.templates(workload.IsKind) {
		if before, ok := h.Before.template(after.Owner); ok {
			lost(accountOf(before), accountOf(after))
		}
	}
	for _, old := range h.Before.ofKind("ServiceAccount") {
		for _, id := range h.After.ofKind("ServiceAccount") {
			if !h.After.has(old) && cloudRole(h.After.Objects[id]) != "" {
				lost(old, id)
			}
		}
	}
	return hits
}
