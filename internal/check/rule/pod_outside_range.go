package rule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

func podOutsideRange() Rule {
	pod := func(uid int) string {
		return shopNamespace() + fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  annotations: {openshift.io/scc: restricted-v2}
spec:
  containers: [{name: web, image: "web:1", securityContext: {runAsUser: %d}}]
`, uid)
	}
	return Rule{
		ID: PodOutsideRange, Title: "A pod runs with IDs that its namespace no longer has", Severity: finding.Medium, Scope: RealOnly,
		Why: "The pod took its UID and SELinux level from the namespace, whose annotations have changed since. It may share them with " +
			"another namespace, and its replacement will get other IDs than those that own its files.",
		Fix:     "Put the old range back if the change was a mistake. Otherwise change the ownership of the pod's volumes, and restart it.",
		Passing: pod(1000570000), Failing: pod(1000600000),
		Check: checkPodRange,
	}
}

func checkPodRange(c *Cluster) []Hit {
	var hits []Hit
	for _, id := range c.OfKind("", "Pod") {
		pod, namespace := c.Objects[id], c.Objects[object.NamespaceID(id.Namespace)]
		block, ok := rangeOf(namespace)
		if !ok || snapshot.Finished(pod) {
			continue
		}
		takesUID, takesLevel := takesFromNamespace(c, pod.Annotation(SCCAnnotation))
		hit := Hit{Subject: id, Certain: true, Involves: []object.ID{namespace.ID()}}
		level, want := pod.Text("spec", "securityContext", "seLinuxOptions", "level"), namespace.Annotation(uidrange.MCSAnnotation)
		if path, uid := uidOutside(pod, block); takesUID && path != nil {
			hit.Path, hit.Value, hit.Message = path, uid, fmt.Sprintf("it runs as %d, outside the namespace's range %s", uid, block)
		} else if takesLevel && level != "" && want != "" && !uidrange.SameLevel(level, want) {
			hit.Path, hit.Value = object.Path{"spec", "securityContext", "seLinuxOptions", "level"}, level
			hit.Message = fmt.Sprintf("it runs at the level %s, and the namespace has %s", level, want)
		} else {
			continue
		}
		hits = append(hits, hit)
	}
	return hits
}

func uidOutside(pod object.Object, block uidrange.Block) (object.Path, int64) {
	for _, list := range [...]string{"initContainers", "containers"} {
		for _, container := range pod.Items("spec", list) {
			path := object.Path{"spec", list, "name=" + container.Text("name"), "securityContext", "runAsUser"}
			if container.Get("securityContext", "runAsUser") == nil {
				path = object.Path{"spec", "securityContext", "runAsUser"}
			}
			value, _ := pod.At(path)
			if uid, set := value.(int64); set && !block.Contains(uid) {
				return path, uid
			}
		}
	}
	return nil, 0
}

// takesFromNamespace says what an SCC leaves to the namespace. A dump may lack the SCC; the usual ones are known.
func takesFromNamespace(c *Cluster, name string) (uid, level bool) {
	scc := c.Objects[object.ID{Group: "security.openshift.io", Kind: "SecurityContextConstraints", Name: name}]
	if scc == nil {
		usual := slices.Contains([]string{"restricted", "restricted-v2", "hostnetwork", "hostnetwork-v2", "hostaccess"}, name)
		return usual, usual
	}
	return scc.Text("runAsUser", "type") == "MustRunAsRange" && cmp.Or(scc.Get("runAsUser", "uidRangeMin"), scc.Get("runAsUser", "uidRangeMax")) == nil,
		scc.Text("seLinuxContext", "type") == "MustRunAs" && scc.Text("seLinuxContext", "seLinuxOptions", "level") == ""
}
