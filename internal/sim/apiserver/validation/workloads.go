package validation

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

func workload(spec node) {
	labels := spec.o.Map("template", "metadata", "labels")
	for key, want := range spec.o.Map("selector", "matchLabels") {
		if differs(want, labels[key]) {
			spec.invalid("template.metadata.labels", labels, "`selector` does not match template `labels`")
			break
		}
	}
	podSpec(spec.at("template", "spec"))
}

func isZero(amount any) bool { return amount == int64(0) || amount == "0%" }

func deployment(n node) {
	spec := n.at("spec")
	workload(spec)
	strategy := spec.at("strategy")
	rolling := strategy.at("rollingUpdate")
	if strategy.o["type"] == "Recreate" && rolling.o != nil {
		strategy.forbidden("rollingUpdate", "may not be specified when strategy `type` is 'Recreate'")
	} else if isZero(rolling.o["maxUnavailable"]) && isZero(rolling.o["maxSurge"]) {
		rolling.invalid("maxUnavailable", rolling.o["maxUnavailable"], "may not be 0 when `maxSurge` is 0")
	}
	minReady, _ := spec.o["minReadySeconds"].(int64)
	if deadline, ok := spec.o["progressDeadlineSeconds"].(int64); ok && deadline <= minReady {
		spec.invalid("progressDeadlineSeconds", deadline, "must be greater than minReadySeconds")
	}
}

func daemonSet(n node) {
	workload(n.at("spec"))
	if n.o.Text("spec", "updateStrategy", "type") != "RollingUpdate" {
		return
	}
	rolling := n.at("spec", "updateStrategy", "rollingUpdate")
	switch noneUnavailable, noSurge := isZero(rolling.o["maxUnavailable"]), isZero(rolling.o["maxSurge"]); {
	case !noneUnavailable && !noSurge:
		rolling.invalid("maxSurge", rolling.o["maxSurge"], "may not be set when maxUnavailable is non-zero")
	case noneUnavailable && noSurge:
		rolling.required("maxUnavailable", "cannot be 0 when maxSurge is 0")
	}
}

func statefulSet(n node) {
	spec := n.at("spec")
	if strategy := spec.at("updateStrategy"); strategy.o["type"] == "OnDelete" && strategy.has("rollingUpdate") {
		strategy.invalid("rollingUpdate", strategy.o["rollingUpdate"], "only allowed for updateStrategy 'RollingUpdate'")
	}
	// The server checks the pod template with the claims as volumes.
	volumes := slices.Clip(spec.o.List("template", "spec", "volumes"))
	for _, claim := range spec.o.Items("volumeClaimTemplates") {
		volumes = append(volumes, map[string]any{"name": claim.Name()})
	}
	spec.o = spec.o.With(volumes, "template", "spec", "volumes")
	workload(spec)
}

// volumeSources are in the order in which the server counts them.
func volumeSources() []string {
	return []string{
		"emptyDir", "hostPath", "gitRepo", "gcePersistentDisk", "awsElasticBlockStore", "secret", "nfs", "iscsi", "glusterfs",
		"flocker", "persistentVolumeClaim", "rbd", "cinder", "cephfs", "quobyte", "downwardAPI", "fc", "flexVolume", "configMap",
		"azureFile", "vsphereVolume", "photonPersistentDisk", "portworxVolume", "azureDisk", "storageos", "projected", "scaleIO",
		"csi", "ephemeral", "image",
	}
}

func podSpec(spec node) {
	volumes := map[string]bool{}
	for _, volume := range spec.items("volumes") {
		before := len(*spec.faults)
		volume.oneOf("may not specify more than 1 volume type", volumeSources()...)
		volumes[volume.o.Text("name")] = volumes[volume.o.Text("name")] || len(*spec.faults) == before
	}
	containers := slices.Concat(spec.items("containers"), spec.items("initContainers"))
	if !spec.has("containers") {
		spec.required("containers", "")
	}
	for _, c := range containers {
		container(c, volumes, spec.o["terminationGracePeriodSeconds"])
	}
	unique(containers, "name")
	hostPorts(spec.items("containers"))
	if spec.o["dnsPolicy"] == "None" && !spec.has("dnsConfig") {
		spec.required("dnsConfig", "must provide `dnsConfig` when `dnsPolicy` is None")
	}
	seccomp(spec.at("securityContext", "seccompProfile"))
}

func hostPorts(containers []node) {
	seen := map[string]bool{}
	for _, c := range containers {
		for _, port := range c.items("ports") {
			key := fmt.Sprintf("%s/%s/%v", port.o.Text("protocol"), port.o.Text("hostIP"), port.o["hostPort"])
			if port.has("hostPort") && seen[key] {
				port.add("hostPort", field.ErrorTypeDuplicate, key, "")
			}
			seen[key] = true
		}
	}
}

func container(c node, volumes map[string]bool, gracePeriod any) {
	c.requiredText("image")
	unique(c.items("ports"), "name")
	for _, env := range c.items("env") {
		switch source := env.o.Map("valueFrom"); {
		case source == nil:
		case len(source) == 0:
			env.invalid("valueFrom", "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`")
		case env.has("value"):
			env.invalid("valueFrom", "", "may not be specified when `value` is not empty")
		case len(source) > 1:
			env.invalid("valueFrom", "", "may not have more than one field specified at a time")
		}
	}
	for _, mount := range c.items("volumeMounts") {
		if name := mount.o.Text("name"); !volumes[name] {
			mount.add("name", field.ErrorTypeNotFound, name, "")
		}
		if mount.has("subPath") && mount.has("subPathExpr") {
			mount.invalid("subPathExpr", mount.o["subPathExpr"], "subPathExpr and subPath are mutually exclusive")
		}
	}
	resources(c.at("resources"))
	securityContext(c.at("securityContext"))
	for _, path := range [...]object.Path{{"lifecycle", "postStart"}, {"lifecycle", "preStop"}, {"livenessProbe"}, {"readinessProbe"}, {"startupProbe"}} {
		handler := c.at(path...)
		if handler.o != nil && !handler.oneOf("may not specify more than 1 handler type", "exec", "httpGet", "tcpSocket", "grpc", "sleep") {
			handler.required("", "must specify a handler type")
		}
		seconds, _ := handler.o.Get("sleep", "seconds").(int64)
		if limit, ok := gracePeriod.(int64); ok && seconds > limit {
			handler.invalid("sleep", seconds, fmt.Sprintf("must be non-negative and less than terminationGracePeriodSeconds (%d)", limit))
		}
	}
}

// exceeds reports whether a and b are both quantities, and a is the greater.
func exceeds(a, b string) bool {
	order, ok := compareAmounts(a, b)
	return ok && order > 0
}

func resources(n node) {
	for _, name := range slices.Sorted(maps.Keys(n.o.Map("limits"))) {
		if request, limit := n.o.Text("requests", name), n.o.Text("limits", name); exceeds(request, limit) {
			n.invalid("requests", request, fmt.Sprintf("must be less than or equal to %s limit of %s", name, limit))
		}
	}
}

func securityContext(n node) {
	seccomp(n.at("seccompProfile"))
	if n.o["allowPrivilegeEscalation"] != false {
		return
	}
	if n.o["privileged"] == true {
		n.invalid("", n.o, "cannot set `allowPrivilegeEscalation` to false and `privileged` to true")
	}
	if slices.Contains(n.o.List("capabilities", "add"), "CAP_SYS_ADMIN") {
		n.invalid("", n.o, "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN")
	}
}

func seccomp(profile node) {
	if profile.has("localhostProfile") && profile.o["type"] != "Localhost" {
		profile.invalid("localhostProfile", profile.o, "can only be set when seccomp type is Localhost")
	}
}
