package rule

import (
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/kubeapi"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// RefusedAtInstall starts the message of install-blocked for an object that the API server refuses.
const RefusedAtInstall = "even a fresh install is refused: "

func installBlocked() Rule {
	mounting := exampleWeb()
	mounting.container = "volumeMounts: [{name: cache, mountPath: /cache}]"
	mended := mounting
	mended.pod = []string{"volumes: [{name: cache, emptyDir: {} }]"}
	return Rule{
		ID: "install-blocked", Title: "A fresh install of the release fails", Severity: finding.High, Scope: LastHop, Alone: true,
		Why: "The release has an object that the API server refuses or a hook that cannot start, or it renders nothing. " +
			"This happens on every cluster, whatever its history.",
		Fix:   "Correct the manifest before the release is published.",
		Fresh: exampleWeb().String(), Passing: mended.String(), Failing: mounting.String(),
		CheckHop: checkInstallBlocked,
	}
}

// onlyHooks reports whether nothing of a release is meant to stay.
func onlyHooks(shipped map[object.ID][]history.Manifest) bool {
	for _, manifests := range shipped {
		if history.Last(manifests).Role != history.Hook {
			return false
		}
	}
	return true
}

func checkInstallBlocked(h *Hop) (hits []Hit) {
	if onlyHooks(h.Fresh) && !onlyHooks(h.Before.Shipped) {
		return []Hit{{
			Subject: h.Release, Certain: true,
			Message: "with these values it renders no objects, so an install does nothing and an upgrade drops the whole application",
			Fix:     finding.Fix{Summary: "Check the conditions around the templates, and the names of the values that they read."},
		}}
	}
	for id, manifests := range h.Fresh {
		// An operator completes its operands before it applies them.
		if history.Last(manifests).Role != history.Operand {
			hits = append(hits, h.installFault(id)...)
		}
	}
	for _, hit := range earlyHooks(h.Tool, applier.Install, h.Fresh, nil) {
		hit.Message = "even in a fresh install, " + hit.Message
		hits = append(hits, hit)
	}
	return hits
}

func (h *Hop) installFault(id object.ID) []Hit {
	o, err := h.Install(id)
	hit := Hit{Subject: id, Certain: true}
	var why string
	switch refusal, faults := apiserver.AsRefusal(err), validation.Create(o); {
	case refusal != nil:
		hit.Path, hit.Detail, why = refusal.Path, refusal.Path.String(), refusal.Message
	case kubeapi.IsRemoved(o.APIVersion(), o.Kind(), h.KubeMinor):
		hit.Path, hit.Detail = object.Path{"apiVersion"}, o.APIVersion()
		why, hit.Fix.Summary = fmt.Sprintf("Kubernetes 1.%d does not serve it as %s", h.KubeMinor, o.APIVersion()), "Move it to an API version that is served."
	case len(faults) > 0:
		hit.Path, hit.Detail, why = faults[0].At, faults[0].Field+" "+string(faults[0].Type), faults[0].Error.Error()
	default:
		return nil
	}
	hit.Message = RefusedAtInstall + strings.TrimSuffix(why, ".")
	return []Hit{hit}
}
