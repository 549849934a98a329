package pods

import (
	"bytes"
	"encoding/json"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// write is the creation or update of a pod.
type write struct {
	namespace string
	// old is nil on a create.
	pod, old *corev1.Pod
}

func decode(req admission.Request) (w *write, err error) {
	w = &write{namespace: req.Namespace}
	if w.pod, err = review.Decode[corev1.Pod](req.Object); err != nil {
		return nil, err
	}
	if req.Operation == admissionv1.Update {
		w.old, err = review.Decode[corev1.Pod](req.OldObject)
	}
	return w, err
}

func (w *write) oldAnnotations() map[string]string {
	if w.old == nil {
		return nil
	}
	return w.old.Annotations
}

// relabelsOlderPod reports whether an update changes only the metadata of a pod that no SCC has
// admitted. OpenShift refuses that unless an SCC happens to fit, which would leave the pods that
// predate the installation stuck with their labels.
func (w *write) relabelsOlderPod(req admission.Request) bool {
	if w.old.Annotations[scc.SCCAnnotation] != "" || w.old.Annotations[scc.RequiredAnnotation] != w.pod.Annotations[scc.RequiredAnnotation] {
		return false
	}
	// The API server's own text is compared, so that fields newer than our types count too.
	type rawPod struct {
		Spec json.RawMessage `json:"spec"`
	}
	before, errBefore := review.Decode[rawPod](req.OldObject)
	after, errAfter := review.Decode[rawPod](req.Object)
	return errBefore == nil && errAfter == nil && bytes.Equal(before.Spec, after.Spec)
}
