package rule

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func trafficDropped() Rule {
	service := func(selector string) string {
		return "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  selector: {" + selector + "}\n  ports: [{port: 80}]\n"
	}
	labelled := exampleWeb()
	labelled.labels = "role: front"
	return Rule{
		ID: "traffic-dropped", Title: "A Service leaves the running pods before new ones are ready", Severity: finding.Medium, Scope: LastHop,
		Why: "A Service changes at once, and pods only as they are replaced. Until a new pod is ready the Service has no backend, " +
			"and if the rollout fails it stays so.",
		Fix:     "Change the pods in one release and the Service in a later one.",
		Fresh:   documents(service("app: shop"), exampleWeb().String()),
		Passing: documents(service("app: shop"), labelled.String()),
		Failing: documents(service("app: shop, role: front"), labelled.String()),
		CheckHop: func(h *Hop) (hits []Hit) {
			for _, id := range h.After.ofKind("Service") {
				hits = append(hits, h.droppedTraffic(id)...)
			}
			return hits
		},
	}
}

// backends returns the running workloads that a Service selects.
func (s Side) backends(service object.Object) []workload.Template {
	selector := service.TextMap("spec", "selector")
	return slices.DeleteFunc(s.running(), func(t workload.Template) bool {
		return len(selector) == 0 || t.Owner.Namespace != service.Namespace() ||
			!labels.SelectorFromValidatedSet(selector).Matches(labels.Set(t.Content.TextMap("metadata", "labels")))
	})
}

func ownerNames(templates []workload.Template) (names []string) {
	for _, t := range templates {
		names = append(names, t.Owner.Kind+" "+t.Owner.Name)
	}
	return names
}

func (h *Hop) droppedTraffic(id object.ID) []Hit {
	was, is, path := h.Before.Objects[id], h.After.Objects[id], object.Path{"spec", "selector"}
	redrawn := h.redraws(id, path...)
	if object.Equal(was["spec"], is["spec"]) && !redrawn || len(is.Map(path...)) == 0 {
		return nil
	}
	served, staying, next := h.Before.backends(was), h.Before.backends(is), h.After.backends(is)
	// A workload that is recreated stops its pods first in any case.
	if !slices.ContainsFunc(served, func(t workload.Template) bool {
		return h.After.Objects[t.Owner].Text("spec", "strategy", "type") != "Recreate"
	}) && len(next) > 0 {
		return nil
	}
	if len(served) == 0 || len(staying) > 0 && !redrawn {
		return h.droppedPorts(id, staying)
	}
	hit := Hit{Subject: id, Path: path, Detail: h.After.withoutVersions(finding.Text(is.Get(path...))), Certain: true}
	hit.Message = fmt.Sprintf("its new selector matches no running pod of %s, so it has no backend until a new pod is ready", strings.Join(ownerNames(served), ", "))
	if len(next) == 0 {
		hit.Certain = false
		hit.Message = fmt.Sprintf("its new selector matches neither the running pods of %s nor any that the release ships", strings.Join(ownerNames(served), ", "))
		hit.Fix.Summary = "Make the selector match the pods' labels."
	}
	if old := h.After.backends(was); len(old) > 0 && (len(next) == 0 || slices.Equal(ownerNames(old), ownerNames(next))) {
		hit.Fix.Edit = setField(path, was.Get(path...))
	}
	return []Hit{hit}
}

// declares reports whether any of the pods has a port of that name or number.
func declares(pods []workload.Template, target any) bool {
	return slices.ContainsFunc(pods, func(t workload.Template) bool {
		return slices.ContainsFunc(containersOf(t), func(c container) bool {
			return slices.ContainsFunc(c.Items("ports"), func(port object.Object) bool { return port["name"] == target || port["containerPort"] == target })
		})
	})
}

// droppedPorts finds a port of the Service whose target the running pods had, and now lack. A gap in metrics harms nobody.
func (h *Hop) droppedPorts(id object.ID, running []workload.Template) (hits []Hit) {
	for _, port := range h.After.Objects[id].Items("spec", "ports") {
		path := object.Path{"spec", "ports", object.ItemSegment(port, []string{"port", "protocol"}), "targetPort"}
		was, existed := h.Before.Objects[id].At(path)
		is := port["targetPort"]
		if !existed || !declares(running, was) || declares(running, is) || strings.Contains(port.Text("name")+id.Name, "metrics") {
			continue
		}
		_, named := is.(string)
		hits = append(hits, Hit{
			Subject: id, Path: path, Detail: fmt.Sprint(path, was, is), Certain: named,
			Message: fmt.Sprintf("port %v now leads to the port %v, and the running pods of %s have only %v", port["port"], is, strings.Join(ownerNames(running), ", "), was),
			Fix:     finding.Fix{Summary: "Refer to the pods' port by a name that the old and the new pods both have."},
		})
	}
	return hits
}
