package validation

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

const immutable = "field is immutable"

func changeCheck(id object.ID) func(node) {
	inSpec := func(fields ...string) func(node) { return func(n node) { n.at("spec").frozen(fields...) } }
	switch id.Group + "/" + id.Kind {
	case "apps/Deployment", "apps/DaemonSet", "apps/ReplicaSet":
		return selectorChange
	case "apps/StatefulSet":
		return statefulSetChange
	case "batch/Job":
		return jobChange
	case "/Pod":
		return podChange
	case "/Service":
		return serviceChange
	case "/ConfigMap", "/Secret":
		return dataChange
	case "/PersistentVolumeClaim":
		return claimChange
	case "/PersistentVolume":
		return volumeChange
	case "/ResourceQuota":
		return inSpec("scopes")
	case "rbac.authorization.k8s.io/RoleBinding", "rbac.authorization.k8s.io/ClusterRoleBinding":
		return func(n node) { n.frozenSaying("cannot change roleRef", "roleRef") }
	case "storage.k8s.io/StorageClass":
		return storageClassChange
	case "storage.k8s.io/CSIDriver":
		return csiDriverChange
	case "scheduling.k8s.io/PriorityClass":
		return priorityClassChange
	case "networking.k8s.io/IngressClass":
		return inSpec("controller")
	case "node.k8s.io/RuntimeClass":
		return func(n node) { n.frozen("handler") }
	case "discovery.k8s.io/EndpointSlice":
		return func(n node) { n.frozen("addressType") }
	case object.CRDGroup + "/" + object.CRDKind:
		return crdChange
	}
	return nil
}

func (n node) frozen(fields ...string) { n.frozenSaying(immutable, fields...) }

func (n node) frozenSaying(detail string, fields ...string) {
	for _, name := range fields {
		if n.changed(name) {
			n.invalid(name, n.o[name], detail).Immutable = true
		}
	}
}

func (n node) forbidChange(name, detail string) {
	if n.changed(name) {
		n.forbidden(name, detail).Immutable = true
	}
}

// changedBesides lists the changed fields other than the mutable ones.
func (n node) changedBesides(mutable ...string) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(n.o)), maps.Keys(n.old))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return slices.Contains(mutable, name) || !n.changed(name) })
}

// frozenBesides gives one error that names only n, once for each field that causes it.
func (n node) frozenBesides(detail string, mutable ...string) {
	for _, name := range n.changedBesides(mutable...) {
		fault := n.forbidden("", detail)
		fault.Immutable, fault.At = true, n.path.Child(name)
	}
}

// selectorChange lets the first API versions change a selector, as they always did.
func selectorChange(n node) {
	if n.o.GVK().Version != "v1beta1" {
		n.at("spec").frozen("selector")
	}
}

func statefulSetChange(n node) {
	n.at("spec").frozenBesides("updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', "+
		"'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden",
		"replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit", "persistentVolumeClaimRetentionPolicy", "minReadySeconds")
}

func jobChange(n node) {
	spec := n.at("spec")
	const generated = "batch.kubernetes.io/job-name"
	if spec.old.Get("template", "metadata", "labels", generated) != nil && spec.o.Get("template", "metadata", "labels", generated) == nil && !spec.has("selector") {
		// A whole-object update has dropped the generated selector along with the labels.
		spec.add("selector", field.ErrorTypeRequired, "", "").Immutable = true
	}
	if spec.o["completionMode"] != "Indexed" {
		spec.frozen("completions")
	} else if differs(spec.o["completions"], spec.o["parallelism"]) {
		spec.frozenSaying("can only be modified in tandem with spec.parallelism", "completions")
	}
	spec.frozen("selector")
	before, after := spec.old.Map("template"), spec.o.Map("template")
	if spec.old["suspend"] == true {
		before, after = withoutScheduling(before), withoutScheduling(after)
	}
	if differs(map[string]any(before), map[string]any(after)) {
		spec.invalid("template", field.OmitValueType{}, immutable).Immutable = true
	}
	spec.frozen("completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy")
}

// withoutScheduling drops what may change in a Job that has not started.
func withoutScheduling(template object.Object) object.Object {
	template = template.Without("metadata").Without("spec", "affinity", "nodeAffinity")
	if len(template.Map("spec", "affinity")) == 0 {
		template = template.Without("spec", "affinity")
	}
	return template.Without("spec", "nodeSelector").Without("spec", "tolerations").Without("spec", "schedulingGates")
}

func podChange(n node) {
	spec := n.at("spec")
	lists := [...]string{"containers", "initContainers"}
	for _, list := range lists {
		if len(spec.o.List(list)) != len(spec.old.List(list)) {
			spec.forbidden(list, "pod updates may not add or remove containers").Immutable = true
			return
		}
	}
	for _, before := range spec.old.Items("tolerations") {
		if !slices.ContainsFunc(spec.o.Items("tolerations"), func(after object.Object) bool {
			return object.Equal(before.Without("tolerationSeconds"), after.Without("tolerationSeconds"))
		}) {
			spec.forbidden("tolerations", "existing toleration can not be modified except its tolerationSeconds").Immutable = true
			break
		}
	}
	withoutImage := func(c object.Object) object.Object { return c.Without("image") }
	for _, list := range lists {
		spec.o, spec.old = spec.o.MapItems(withoutImage, list), spec.old.MapItems(withoutImage, list)
	}
	spec.frozenBesides("pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"+
		"`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"+
		"`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)",
		"activeDeadlineSeconds", "tolerations", "schedulingGates")
}

func serviceChange(n node) {
	spec := n.at("spec")
	both := func(key, value string) bool { return spec.o[key] == value && spec.old[key] == value }
	if spec.o["type"] != "ExternalName" && spec.old["type"] != "ExternalName" {
		// An absent address is an allocated one, which no manifest can know.
		if spec.changed("clusterIP") {
			fault := spec.invalid("clusterIPs.0", spec.o["clusterIPs"], "may not change once set")
			fault.Immutable, fault.At = true, spec.path.Child("clusterIP")
		}
		if before, after := spec.old.List("ipFamilies"), spec.o.List("ipFamilies"); spec.o["clusterIP"] != "None" &&
			len(before) > 0 && len(after) > 0 && differs(before[0], after[0]) {
			fault := spec.invalid("ipFamilies.0", after, "may not change once set")
			fault.Immutable, fault.At = true, spec.path.Child("ipFamilies")
		}
	}
	if both("type", "LoadBalancer") {
		spec.frozenSaying("may not change once set", "loadBalancerClass")
		if both("externalTrafficPolicy", "Local") {
			spec.forbidChange("healthCheckNodePort", immutable)
		}
	}
}

func dataChange(n node) {
	if n.o.Kind() == "Secret" {
		n.frozen("type")
	}
	if n.old["immutable"] == true {
		for _, name := range [...]string{"immutable", "data", "binaryData"} {
			n.forbidChange(name, "field is immutable when `immutable` is set")
		}
	}
}

// claimChange takes the claim to be bound, as on a cluster in use, so it may grow.
func claimChange(n node) {
	spec := n.at("spec")
	mutable := []string{"resources", "volumeAttributesClassName"}
	if spec.old["volumeName"] == nil {
		mutable = append(mutable, "volumeName")
	}
	if classChange(n) {
		mutable = append(mutable, "storageClassName")
	}
	spec.frozenBesides("spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims", mutable...)
	if requests := spec.at("resources", "requests"); exceeds(requests.old.Text("storage"), requests.o.Text("storage")) {
		requests.forbidden("storage", "field can not be less than status.capacity").Immutable = true
	}
	spec.frozen("volumeMode")
}

// classChange checks the annotation that named a claim's class before there was a field, and
// reports whether the field may be set: to the annotation's class, or to any if neither named one.
func classChange(n node) bool {
	const key = "volume.beta.kubernetes.io/storage-class"
	annotations, spec := n.at("metadata", "annotations"), n.at("spec")
	before, unset := annotations.old[key], spec.old["storageClassName"] == nil
	moves := unset && before != nil && before == spec.o["storageClassName"]
	if annotations.changed(key) && (!moves || annotations.has(key)) {
		fault := annotations.invalid(key, annotations.o.Text(key), immutable)
		fault.Immutable, fault.Field, fault.At = true, "metadata.annotations."+key, annotations.path.Child(key)
	}
	return moves || unset && before == nil
}

func volumeChange(n node) {
	spec := n.at("spec")
	for _, source := range spec.changedBesides("capacity", "accessModes", "claimRef", "persistentVolumeReclaimPolicy", "storageClassName",
		"mountOptions", "volumeMode", "nodeAffinity", "volumeAttributesClassName") {
		fault := spec.forbidden("persistentvolumesource", "spec.persistentvolumesource is immutable after creation")
		fault.Immutable, fault.At = true, spec.path.Child(source)
	}
	// The server names these two without "spec".
	for _, name := range [...]string{"volumeMode", "nodeAffinity"} {
		if spec.old[name] != nil && spec.changed(name) {
			fault := n.invalid(name, spec.o[name], immutable)
			fault.Immutable, fault.At = true, spec.path.Child(name)
		}
	}
}

func storageClassChange(n node) {
	for _, name := range [...]string{"parameters", "provisioner", "reclaimPolicy"} {
		n.forbidChange(name, "updates to "+name+" are forbidden.")
	}
	n.frozen("volumeBindingMode")
}

func csiDriverChange(n node) {
	spec := n.at("spec")
	if spec.changed("attachRequired") {
		fault := spec.invalid("attachedRequired", spec.o["attachRequired"], immutable)
		fault.Immutable, fault.At = true, spec.path.Child("attachRequired")
	}
	spec.frozen("volumeLifecycleModes")
}

func priorityClassChange(n node) {
	n.forbidChange("value", "may not be changed in an update.")
	n.frozen("preemptionPolicy")
}

func crdChange(n node) {
	spec := n.at("spec")
	// An empty scope is not valid, so it was never stored and cannot be sent.
	if spec.o["scope"] != "" && spec.old["scope"] != "" {
		spec.frozen("scope")
	}
	spec.at("names").frozen("kind")
}
