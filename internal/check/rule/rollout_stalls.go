package rule

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func rolloutStalls() Rule {
	with := func(tag string, spec ...string) string {
		web := exampleWeb()
		web.image, web.spec = "images.example/web:"+tag, spec
		web.container, web.pod = "volumeMounts: [{name: data, mountPath: /data}]", []string{"volumes: [{name: data, persistentVolumeClaim: {claimName: uploads}}]"}
		return documents(exampleClaim("uploads", "ReadWriteOncePod"), web.String())
	}
	return Rule{
		ID: "rollout-stalls", Title: "The new pod waits for something that the old one holds", Severity: finding.Low, Scope: LastHop,
		Why: "A rolling update of up to three replicas stops no old pod until a new one is ready. A ReadWriteOnce claim stalls it if the new pod " +
			"lands on another node, and a host port or a required anti-affinity if there is no spare node. " +
			"A ReadWriteOncePod claim always does, which is high.",
		Fix:   "Stop the old pod first, with maxSurge: 0 and maxUnavailable: 1. Unlike a change to Recreate, every applier can make that change.",
		Fresh: with("2.0"), Failing: with("2.1"), Passing: with("2.1", "strategy:", "  rollingUpdate: {maxSurge: 0, maxUnavailable: 1}"),
		CheckHop: checkRolloutStalls,
	}
}

// surgesFirst reports whether a Deployment stops no pod before a new one is ready, as ResolveFenceposts in its controller decides.
func surgesFirst(deployment object.Object) bool {
	replicas, _ := deployment.Get("spec", "replicas").(int64)
	amount := func(field string, roundUp bool) int {
		written := intstr.Parse(fmt.Sprint(deployment.Get("spec", "strategy", "rollingUpdate", field)))
		n, _ := intstr.GetScaledValueFromIntOrPercent(&written, int(replicas), roundUp)
		return n
	}
	return deployment.Text("spec", "strategy", "type") == "RollingUpdate" && deployment.Get("spec", "paused") != true &&
		amount("maxSurge", true) > 0 && amount("maxUnavailable", false) == 0
}

// hostPorts lists the node's ports that a pod takes, as "80/TCP".
func hostPorts(t workload.Template) (ports []string) {
	field := "hostPort"
	if t.Content.Get("spec", "hostNetwork") == true {
		field = "containerPort"
	}
	for _, c := range containersOf(t) {
		for _, port := range c.Items("ports") {
			if number, _ := port[field].(int64); number > 0 && !c.init {
				ports = append(ports, fmt.Sprint(number, "/", port["protocol"]))
			}
		}
	}
	return ports
}

// staysOnOneNode reports whether old and new pods are sure to share a node.
func staysOnOneNode(t workload.Template) bool {
	const hostname = "kubernetes.io/hostname"
	spec := t.Content.Map("spec")
	return spec["nodeName"] != nil || spec.Get("nodeSelector", hostname) != nil ||
		slices.ContainsFunc(spec.Items("affinity", "podAffinity", "requiredDuringSchedulingIgnoredDuringExecution"), func(term object.Object) bool {
			return term["topologyKey"] == hostname
		})
}

// repels reports whether a pod must not run beside one of another revision.
func repels(pod, other workload.Template) bool {
	terms := pod.Content.Items("spec", "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
	return slices.ContainsFunc(terms, func(term object.Object) bool {
		return term["labelSelector"] != nil && !slices.Contains(term.List("matchLabelKeys"), "pod-template-hash") &&
			labelSelector(term.Map("labelSelector"))(other.Content.TextMap("metadata", "labels"))
	})
}

func checkRolloutStalls(h *Hop) (hits []Hit) {
	for _, w := range h.carried() {
		if !w.id.Is("apps", "Deployment") || !surgesFirst(h.After.Objects[w.id]) || !h.rolls(w) {
			continue
		}
		held := h.heldClaims(w)
		taken := hostPorts(w.before)
		if ports := slices.DeleteFunc(hostPorts(w.after), func(port string) bool { return !slices.Contains(taken, port) }); len(ports) > 0 {
			held = append(held, Hit{
				Detail:  "host port",
				Message: fmt.Sprintf("its new pod needs the host port %s, which the old one holds, so the rollout stalls unless a spare node is free", ports[0]),
			})
		}
		if repels(w.before, w.after) || repels(w.after, w.before) {
			held = append(held, Hit{
				Detail:  "anti-affinity",
				Message: "a required anti-affinity keeps its new pod away from the old ones, so the rollout stalls unless a spare node is free",
			})
		}
		if len(held) == 0 || h.Refused(w.id) || h.recreates(w.id) {
			continue
		}
		for _, hit := range held {
			hit.Subject, hit.Path = w.id, object.Path{"spec", "strategy"}
			hit.Fix.Edit = setField(hit.Path.Child("rollingUpdate"), map[string]any{"maxSurge": int64(0), "maxUnavailable": int64(1)})
			hits = append(hits, hit)
		}
	}
	return hits
}

// heldClaims words a hit for each claim that old and new pods both need, and may not be able to share.
func (h *Hop) heldClaims(w carried) (hits []Hit) {
	before := h.Before.claimMounts(w.before)
	for _, m := range h.After.claimMounts(w.after) {
		modes := h.After.Objects[m.claim].List("spec", "accessModes")
		if len(modes) != 1 || !slices.ContainsFunc(before, func(old mount) bool { return old.claim == m.claim }) {
			continue
		}
		hit := Hit{Detail: fmt.Sprint(m.claim, modes), Message: fmt.Sprintf("its new pod needs the %s claim %s, which the old one holds, so the rollout ", modes[0], m.claim.Name)}
		switch {
		case modes[0] == "ReadWriteOncePod":
			hit.Severity, hit.Certain, hit.Message = finding.High, true, hit.Message+"never ends"
		case modes[0] == "ReadWriteOnce" && !staysOnOneNode(w.after):
			hit.Message += "stalls if the pod lands on another node"
		default:
			continue
		}
		hits = append(hits, hit)
	}
	return hits
}
