package rule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

func ingressRouteHeld() Rule {
	ingress := func(name, host string) string {
		return "apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: " + name + "}\nspec:\n  ingressClassName: nginx\n  rules:\n  - host: " + host +
			"\n    http:\n      paths:\n      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80} } } }\n"
	}
	return Rule{
		ID: "ingress-route-held", Type: finding.UpgradeBlocked, Title: "An Ingress takes a host and path that its predecessor still holds",
		Severity: finding.Medium, Scope: LastHop,
		Why: "Most tools write the new Ingress before they delete the old one. The webhook of ingress-nginx refuses an Ingress " +
			"whose host and path another already has, so the upgrade fails each time that it is tried.",
		Fix:   "Keep the old name. Otherwise tell users to delete the old Ingress just before they upgrade.",
		Fresh: ingress("web", "shop.example"), Passing: ingress("storefront", "store.example"), Failing: ingress("storefront", "shop.example"),
		CheckHop: checkIngressRouteHeld,
	}
}

func ingressClass(o object.Object) string {
	return cmp.Or(o.Text("spec", "ingressClassName"), o.Annotation("kubernetes.io/ingress.class"))
}

// nginxRoutes returns the hosts and paths that ingress-nginx would keep for this Ingress alone
// (checkOverlap in its internal/ingress/controller/controller.go). One without a class may be nginx's.
func nginxRoutes(o object.Object) (routes []string) {
	if class := ingressClass(o); class != "" && !strings.Contains(class, "nginx") || o.Annotation("nginx.ingress.kubernetes.io/canary") != "" {
		return nil
	}
	for _, rule := range o.Items("spec", "rules") {
		for _, path := range rule.Items("http", "paths") {
			routes = append(routes, rule.Text("host")+cmp.Or(path.Text("path"), "/"))
		}
	}
	return routes
}

func checkIngressRouteHeld(h *Hop) (hits []Hit) {
	isIngress := func(id object.ID) bool { return id.Is("networking.k8s.io", "Ingress") }
	early, _ := h.Tool.(applier.EarlyPruner)
	dropped := h.Before.ids(func(id object.ID) bool { return isIngress(id) && !h.After.has(id) })
	for _, id := range h.After.ids(isIngress) {
		written, had := h.After.Objects[id], nginxRoutes(h.Before.Objects[id])
		for _, old := range dropped {
			holder := h.Before.Objects[old]
			held := nginxRoutes(holder)
			if ingressClass(holder) != ingressClass(written) || early != nil && h.After.Objects[old] == nil && early.PrunesBefore(holder, written) ||
				!slices.ContainsFunc(nginxRoutes(written), func(route string) bool { return slices.Contains(held, route) && !slices.Contains(had, route) }) {
				continue
			}
			hit := Hit{
				Subject: id, Path: namePath(), Detail: old.String(),
				Message: fmt.Sprintf("it is written while %s still has the same host and path, which ingress-nginx refuses", old),
			}
			if h.Before.Objects[id] == nil {
				hit.Fix.Edit = h.renameBack(id, old)
			}
			hits = append(hits, hit)
			break
		}
	}
	return hits
}
