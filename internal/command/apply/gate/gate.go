// Package gate says whether an object is ready for a rollout to go on, in the object's own words.
package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
)

// State is how an object stands.
type State int

// The states. Only what can never recover has Failed.
const (
	Ready State = iota
	Waiting
	Failed
)

// Verdict is a state, and its cause unless it is Ready.
type Verdict struct {
	State   State
	Message string
}

func waiting(format string, args ...any) Verdict {
	return Verdict{Waiting, fmt.Sprintf(format, args...)}
}

// Covers reports whether objects of this kind are waited for.
func Covers(id object.ID) bool {
	return id.IsCRD() || cvo.IsGate(id) || id.Is("batch", "Job") || id.Is("", "Pod") ||
		id.Group == "apps" && slices.Contains([]string{"Deployment", "DaemonSet", "StatefulSet", "ReplicaSet"}, id.Kind)
}

// Expires reports whether an object is a Job that is deleted once it has finished.
func Expires(o object.Object) bool {
	return o.ID().Is("batch", "Job") && o.Get("spec", "ttlSecondsAfterFinished") != nil
}

// Check judges the live object of a manifest; nil if there is none.
func Check(live, manifest object.Object) Verdict {
	id := manifest.ID()
	switch {
	case live == nil && Expires(manifest):
		return Verdict{}
	case live == nil:
		return waiting("it does not exist yet")
	case cvo.IsGate(id):
		return clusterOperator(live, manifest)
	case id.Is("batch", "Job"):
		return job(live)
	case id.Kind == "Deployment" && live.Get("spec", "paused") == true:
		return Verdict{}
	}
	result, err := status.Compute(&unstructured.Unstructured{Object: live})
	switch {
	case err != nil:
		return waiting("its status cannot be read: %v", err)
	case result.Status == status.CurrentStatus:
		return Verdict{}
	}
	return Verdict{Waiting, strings.Join(append([]string{result.Message}, complaints(live)...), "; ")}
}

func describe(c object.Object) string {
	text := c.Text("type") + "=" + c.Text("status")
	if why := cmp.Or(c.Text("message"), c.Text("reason")); why != "" {
		text += ": " + why
	}
	return text
}

// complaints are the conditions in which a controller says what is wrong, where kstatus only counts replicas.
func complaints(o object.Object) []string {
	var texts []string
	for _, c := range o.Items("status", "conditions") {
		if (c["status"] == "True") == (c["type"] == "ReplicaFailure") && c.Text("message") != "" {
			texts = append(texts, describe(c))
		}
	}
	return texts
}

// job waits for the end, whereas kstatus is content with a Job that has started.
func job(live object.Object) Verdict {
	count := func(field string) int64 {
		n, _ := live.Get("status", field).(int64)
		return n
	}
	completions, _ := live.Get("spec", "completions").(int64)
	switch failed := live.Condition("Failed"); {
	case failed["status"] == "True":
		return Verdict{Failed, describe(failed)}
	case live.Condition("Complete")["status"] == "True", count("succeeded") >= max(completions, 1), live.Get("spec", "suspend") == true:
		return Verdict{}
	}
	return waiting("not complete: %d active, %d succeeded, %d failed", count("active"), count("succeeded"), count("failed"))
}

// clusterOperator gives its reasons in the cluster-version operator's order.
func clusterOperator(live, manifest object.Object) Verdict {
	for _, want := range [...]struct{ condition, status string }{{"Available", "True"}, {"Degraded", "False"}} {
		if c := live.Condition(want.condition); c == nil {
			return waiting("it reports no %s condition", want.condition)
		} else if c["status"] != want.status {
			return Verdict{Waiting, describe(c)}
		}
	}
	for _, want := range manifest.Items("status", "versions") {
		reported, _ := live.At(object.Path{"status", "versions", "name=" + want.Text("name"), "version"})
		if object.Equal(reported, want["version"]) {
			continue
		}
		verdict := waiting("it does not report %s at version %v yet", want.Text("name"), want["version"])
		if progressing := live.Condition("Progressing"); progressing.Text("message") != "" {
			verdict.Message += "; " + describe(progressing)
		}
		return verdict
	}
	return Verdict{}
}
