package ownership

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// ArgoCDManager is the field manager that Argo CD syncs as.
const ArgoCDManager = "argocd-controller"

// Mark is the trace by which a tool knows an object as part of one install.
type Mark struct {
	Tool finding.Tool
	// Namespace is "" where the mark names none.
	Namespace, Name string
	// Managers are those that the tool writes the object as.
	Managers []string
}

// holders names the managers of a label or an annotation.
func holders(o object.Object, field, key string) (managers []string) {
	for _, e := range Entries(o) {
		if object.Object(e).Get("fieldsV1", "f:metadata", "f:"+field, "f:"+key) != nil {
			managers = append(managers, e.Manager())
		}
	}
	return managers
}

// HelmManagers names the managers that Helm may have written an object as. A program that embeds Helm has its own.
func HelmManagers(o object.Object) []string {
	embedded := slices.DeleteFunc(holders(o, "annotations", object.HelmReleaseName), func(manager string) bool { return !strings.Contains(manager, "helm") && IsPerson(manager) })
	return append(embedded, "helm", "helm-controller")
}

// isCopy reports an object that a controller made, and that may carry another object's marks.
func isCopy(o object.Object) bool {
	return o.Kind() == "Endpoints" && !Tracked(o) || slices.ContainsFunc(o.Items("metadata", "ownerReferences"), func(ref object.Object) bool { return ref["controller"] == true })
}

// HelmMark returns the Helm release that an object is stamped for.
func HelmMark(o object.Object) (Mark, bool) {
	name := o.Annotation(object.HelmReleaseName)
	if name == "" || isCopy(o) {
		return Mark{}, false
	}
	m := Mark{Tool: finding.Helm, Namespace: o.Annotation(object.HelmReleaseNamespace), Name: name, Managers: HelmManagers(o)}
	if FluxNamespace(o) != "" {
		m.Tool = finding.Flux
	}
	return m, true
}

// FluxNamespace returns the namespace of the HelmRelease that an object belongs to, where Flux keeps its records by default.
func FluxNamespace(o object.Object) string { return o.Label("helm.toolkit.fluxcd.io/namespace") }

// SyncMark returns the Argo CD Application, Flux Kustomization or release of vestige apply
// that writes an object now. It is false if there is none, or if Helm has written since.
func SyncMark(o object.Object) (Mark, bool) {
	var newest Mark
	for _, m := range syncMarks(o) {
		if newest.Tool == "" || lastWrite(o, m.Managers) > lastWrite(o, newest.Managers) {
			newest = m
		}
	}
	if newest.Tool == "" || isCopy(o) {
		return Mark{}, false
	}
	// An apply that changed no value has no time.
	synced := lastWrite(o, newest.Managers)
	byHelm := slices.DeleteFunc(HelmManagers(o), func(manager string) bool { return slices.Contains(newest.Managers, manager) })
	return newest, synced == "" || synced >= lastWrite(o, byHelm)
}

func syncMarks(o object.Object) (marks []Mark) {
	const trackingID, kustomization = "argocd.argoproj.io/tracking-id", "kustomize.toolkit.fluxcd.io/"
	app, target, _ := strings.Cut(o.Annotation(trackingID), ":")
	switch instance := o.Label("app.kubernetes.io/instance"); {
	case strings.Contains(target, "/"+o.Kind()+":") && strings.HasSuffix(target, "/"+o.Name()):
		marks = append(marks, Mark{Tool: finding.ArgoCD, Name: app, Managers: append(holders(o, "annotations", trackingID), ArgoCDManager)})
	// Argo CD 2 tracks by this label.
	case instance != "" && !o.ID().IsCRD() && HasManager(o, ArgoCDManager):
		marks = append(marks, Mark{Tool: finding.ArgoCD, Name: instance, Managers: []string{ArgoCDManager}})
	}
	if name := o.Label(kustomization + "name"); name != "" && (!Tracked(o) || HasManager(o, "kustomize-controller")) {
		marks = append(marks, Mark{Tool: finding.Flux, Namespace: o.Label(kustomization + "namespace"), Name: name, Managers: []string{"kustomize-controller"}})
	}
	for _, e := range Entries(o) {
		release, isOurs := strings.CutPrefix(e.Manager(), "vestige:")
		if namespace, name, named := strings.Cut(release, "/"); isOurs && named && e.Operation() == Apply {
			marks = append(marks, Mark{Tool: finding.VestigeApply, Namespace: namespace, Name: name, Managers: []string{e.Manager()}})
		}
	}
	return marks
}

func lastWrite(o object.Object, managers []string) (time string) {
	for _, e := range Entries(o) {
		if slices.Contains(managers, e.Manager()) && e.Subresource() == "" {
			time = max(time, e.Writer().Time)
		}
	}
	return time
}

// IsPerson reports whether a manager is a client that people change objects with.
func IsPerson(manager string) bool {
	name, _, _ := strings.Cut(strings.ToLower(manager), "-")
	return slices.Contains([]string{"kubectl", "kubectl.exe", "oc", "oc.exe", "k9s", "mozilla", "dashboard", "headlamp", "curl"}, name) || manager == "node-fetch"
}

// IsController reports whether a manager's name shows it to be a controller, an injector or an autoscaler.
func IsController(manager string) bool {
	name := strings.ToLower(manager)
	return name == "manager" || !IsPerson(manager) && slices.ContainsFunc([]string{
		"controller", "operator", "inject", "webhook", "admission", "scaler", "scheduler", "provisioner", "resizer", "reconciler", "kube-", "openshift",
		"cert-manager", "service-ca", "keda", "vpa", "reloader", "istio", "pilot-discovery", "linkerd", "kyverno", "gatekeeper", "flagger", "rollouts", "k3s",
	}, func(word string) bool { return strings.Contains(name, word) })
}

// Retired reports whether an entry's manager no longer writes. That is so of client-side apply once a
// server-side apply has taken up its manifest: one that is no older, and does more than add a label.
func (e Entry) Retired(all []Entry) bool {
	if e.Manager() != ClientSideApply {
		return e.Manager() == BeforeFirstApply
	}
	return slices.ContainsFunc(all, func(other Entry) bool {
		// An apply that changed no value has no time.
		applied := other.Writer().Time
		return other.Operation() == Apply && other.Subresource() == "" && (applied == "" || applied >= e.Writer().Time) && (other.Shares(e) || other.WritesBody())
	})
}
