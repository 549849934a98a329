package rule

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

const helmHook = "helm.sh/hook"

func objectRecreated() Rule {
	web := exampleWeb()
	web.pod = []string{"serviceAccountName: web"}
	at := func(events string) string {
		return documents(exampleAccount("name: web, annotations: {"+helmHook+": \""+events+"\"}"), web.String())
	}
	return Rule{
		ID: "object-recreated", Title: "The upgrade deletes and creates something that is in use", Severity: finding.Medium, Scope: LastHop,
		Why: "A hook is deleted and created again each time that it runs. A workload then loses all its pods at once, " +
			"and the tokens of a service account's running pods are refused.",
		Fix: "Run the hook only at install, or make it an ordinary object. " +
			"Helm adopts an earlier hook only if that has the release's ownership label and annotations, so ship those first.",
		Fresh: at("pre-install"), Passing: at("pre-install"), Failing: at("pre-install,pre-upgrade"),
		CheckHop: checkObjectRecreated,
	}
}

func checkObjectRecreated(h *Hop) (hits []Hit) {
	isHook := func(id object.ID) bool {
		return h.phase(id) != applier.Main && !h.After.manifest(id).NamedAnew() && h.recreates(id)
	}
	path := func(id object.ID) object.Path {
		if h.After.Objects[id].Annotation(helmHook) == "" {
			return object.Path{"metadata", "annotations"}
		}
		return annotationPath(helmHook)
	}
	for _, w := range h.carried() {
		if isHook(w.id) {
			hits = append(hits, Hit{
				Subject: w.id, Path: path(w.id), Certain: true,
				Message: "it is a hook, so the upgrade deletes it, and all its pods end before a new one is ready",
				Fix: finding.Fix{Summary: "Make it an ordinary object, so that it rolls. " +
					"Helm adopts an earlier hook only if that has the release's ownership label and annotations, so ship those first."},
			})
		}
	}
	for _, id := range h.After.ofKind("ServiceAccount") {
		if !isHook(id) {
			continue
		}
		users := slices.DeleteFunc(h.Before.running(), func(t workload.Template) bool {
			const automount = "automountServiceAccountToken"
			projected := strings.Contains(finding.Text(t.Content.Get("spec", "volumes")), `"serviceAccountToken"`)
			return accountOf(t) != id || cmp.Or(t.Content.Get("spec", automount), h.Before.Objects[id][automount]) == false && !projected
		})
		if len(users) > 0 {
			hits = append(hits, Hit{
				Subject: id, Path: path(id), Certain: true, Fix: finding.Fix{Edit: setField(annotationPath(helmHook), "pre-install")},
				Message: "it is a hook, so the upgrade deletes and creates it, and the API server refuses the tokens of the running pods of " + strings.Join(ownerNames(users), ", "),
			})
		}
	}
	return hits
}
