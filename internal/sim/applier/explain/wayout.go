package explain

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Recreate returns the least harmful way for one cluster to get past an immutable field. The advice,
// which is for whoever ships the release, comes first.
func Recreate(c applier.Case, advice string) finding.Fix {
	id := c.Finding.ID
	if id.HoldsData() {
		return finding.Fix{Summary: "Keep the old value: the object cannot be replaced without losing its data."}
	}
	const byOrphaning = " Otherwise each cluster must delete it with --cascade=orphan before the upgrade"
	orphan := finding.Kubectl("delete", id, "--cascade=orphan")
	isStatefulSet := id.Is("apps", "StatefulSet")
	if isStatefulSet {
		advice = "Keep the old value; a new name would lose the claims."
	}
	switch relabel := relabelPods(c); {
	case id.Group != "apps":
	case adoptsOldPods(c):
		summary := advice + byOrphaning + ": its pods keep running, and the new object adopts them."
		if slices.ContainsFunc(c.Refusal.Fields, func(p object.Path) bool { return p.HasPrefix("spec", "volumeClaimTemplates") }) {
			summary += " The claims that exist stay as they are."
		}
		return finding.Fix{Summary: summary, Command: orphan}
	case id.Kind == "Deployment" && !holdsClaimOrPort(c.Upgraded):
		return finding.Fix{Summary: advice + byOrphaning + ", so that its pods keep running, and delete its old ReplicaSets once the new pods are ready.", Command: orphan}
	case id.Kind != "Deployment" && relabel != "":
		return finding.Fix{Summary: advice + byOrphaning + ", and give its running pods the labels of the new selector.", Command: orphan + " && " + relabel}
	}
	fix := finding.Fix{Summary: advice + " Otherwise each cluster must delete it before the upgrade.", Command: finding.Kubectl("delete", id)}
	if id.Is("", "Service") && c.Upgraded.Text("spec", "type") == "LoadBalancer" {
		fix.Summary += " It then gets a new external address."
	}
	return fix
}

// selectorOf returns a workload's selector; nil if it has none that is valid.
func selectorOf(workload object.Object) labels.Selector {
	written, err := object.To[metav1.LabelSelector](workload.Map("spec", "selector"))
	if err != nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil || selector.Empty() {
		return nil
	}
	return selector
}

func podLabels(workload object.Object) labels.Set {
	return workload.TextMap("spec", "template", "metadata", "labels")
}

func adoptsOldPods(c applier.Case) bool {
	selector := selectorOf(c.Fresh)
	return selector != nil && selector.Matches(podLabels(c.Upgraded))
}

// relabelPods returns the command after which the new selector matches the old pods, or "".
func relabelPods(c applier.Case) string {
	old, next, wanted := selectorOf(c.Upgraded), selectorOf(c.Fresh), c.Fresh.TextMap("spec", "selector", "matchLabels")
	if old == nil || next == nil || !next.Matches(labels.Merge(podLabels(c.Upgraded), wanted)) {
		return ""
	}
	// All the pods' labels, since a selector that had to change may match other workloads' pods too.
	args := []string{"kubectl", "label", "pods", "--namespace=" + c.Finding.Namespace, "--selector=" + podLabels(c.Upgraded).String(), "--overwrite"}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		args = append(args, key+"="+wanted[key])
	}
	return finding.Command(args...)
}

// holdsClaimOrPort reports whether old pods that keep running could keep new ones from starting.
func holdsClaimOrPort(workload object.Object) bool {
	pod := workload.Map("spec", "template", "spec")
	return pod["hostNetwork"] == true ||
		slices.ContainsFunc(pod.Items("volumes"), func(volume object.Object) bool { return volume["persistentVolumeClaim"] != nil }) ||
		slices.ContainsFunc(pod.Items("containers"), func(container object.Object) bool {
			return slices.ContainsFunc(container.Items("ports"), func(port object.Object) bool { return port["hostPort"] != nil })
		})
}

// AnyTool explains the refusals that have one cause and one way out under every tool, and reports whether c is one.
func AnyTool(c applier.Case) (e applier.Explanation, ok bool) {
	switch r := c.Refusal; {
	case r == nil:
		return e, false
	case r.Reason == apiserver.Allocated:
		e = applier.Explained("A Service that the release drops still holds the node port or address when this one is written.",
			"Keep the old Service's name, or choose another port or address. Otherwise each cluster must delete "+r.Holder.String()+" before the upgrade.")
		e.Fix.Command = finding.Kubectl("delete", r.Holder)
	case r.Reason == apiserver.TooLarge && r.Path.Last() == "annotations" && c.Fresh.Annotation(object.LastApplied) != "":
		e = applier.Explained("Client-side apply copies the whole manifest into an annotation, and an object's annotations may hold 256 KiB.",
			"Have users apply it with kubectl apply --server-side --force-conflicts, or in Argo CD with the sync option ServerSideApply=true. "+
				"Or make it smaller; most of a CRD is usually descriptions.")
	case r.Reason == apiserver.TooLarge:
		e = applier.Explained("The API server stores at most 256 KiB of annotations, and 1 MiB in a ConfigMap or Secret.", "Make the object smaller, or split it.")
	case r.Reason == apiserver.DroppedVersion:
		e = applier.Explained("Server-side apply converts an object to each API version that its managedFields name, and the CRD no longer has this one.",
			"Keep the version in the CRD, with served: false. Otherwise each cluster must move the entry in managedFields to a version that is left.")
		e.Fix.Command = moveManagedFields(c)
	case r.Reason == apiserver.Invalid && keepsCABundle(c):
		e = applier.Explained("Server-side apply keeps the caBundle that a CA injector wrote, and a CRD without a conversion webhook may not have one.",
			"Keep the conversion webhook in the CRD. Otherwise each cluster must remove it with a patch just before the upgrade; do not delete the CRD.")
		e.Fix.Command = finding.Kubectl("patch", c.Finding.ID, "--type=merge", `--patch={"spec":{"conversion":{"strategy":"None","webhook":null}}}`)
	default:
		return e, false
	}
	return e, true
}

func keepsCABundle(c applier.Case) bool {
	return c.Finding.IsCRD() && c.Refusal.Path.HasPrefix("spec", "conversion") && c.Upgraded.Has(apiserver.CABundlePath()) &&
		c.Fresh != nil && c.Fresh.Get("spec", "conversion", "webhook") == nil
}

// moveManagedFields tests each entry first, so that the patch fails on a cluster that lists them in another order.
func moveManagedFields(c applier.Case) string {
	var operations []object.PatchOperation
	entries := ownership.Entries(c.Upgraded)
	for _, i := range apiserver.DroppedVersions(c.CRD, c.Upgraded) {
		pointer := fmt.Sprintf("/metadata/managedFields/%d/apiVersion", i)
		operations = append(operations,
			object.PatchOperation{Op: "test", Path: pointer, Value: entries[i].APIVersion()},
			object.PatchOperation{Op: "replace", Path: pointer, Value: c.Fresh.APIVersion()})
	}
	if operations == nil || c.Fresh == nil {
		return ""
	}
	return finding.Kubectl("patch", c.Finding.ID, "--type=json", "--patch="+finding.Text(operations))
}
