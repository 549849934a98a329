// Package runlevel decides in which namespaces OpenShift skips SCC admission.
package runlevel

// Label is the namespace label that switches SCC admission off when it is 0 or 1.
const Label = "openshift.io/run-level"

// Bypassed reports whether pods of the namespace are stored as sent, with no SCC.
func Bypassed(name string, labels map[string]string) bool {
	return ByName(name) || ByLabel(labels)
}

// ByName reports whether the namespace is skipped whatever its labels are.
func ByName(name string) bool {
	switch name {
	case "default", "kube-system", "kube-public", "openshift", "openshift-infra", "openshift-node":
		return true
	}
	return false
}

// ByLabel reports whether the labels switch SCC admission off. Any other value
// of [Label], the empty one included, acts as if the label were absent.
func ByLabel(labels map[string]string) bool {
	level := labels[Label]
	return level == "0" || level == "1"
}
