package pods

import (
	"context"
	"maps"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// StampKeys returns the annotations by which admission records its choice. It overwrites them on
// every pod that it checks; on any other they would be a false claim.
func StampKeys() []string { return []string{scc.SCCAnnotation, scc.SubjectTypeAnnotation} }

// GuardStamp keeps the stamp from being written through a pod's status or binding, which SCC
// admission does not look at.
func GuardStamp(_ context.Context, req admission.Request) admission.Response {
	after, err := review.Decode[metav1.PartialObjectMetadata](req.Object)
	before := &metav1.PartialObjectMetadata{}
	if err == nil && req.Operation == admissionv1.Update {
		before, err = review.Decode[metav1.PartialObjectMetadata](req.OldObject)
	}
	if err == nil {
		err = refuseForgery(before.Annotations, after.Annotations)
	}
	if err != nil {
		return review.Fail(err)
	}
	return review.Allow()
}

func refuseForgery(before, after map[string]string) error {
	for _, key := range StampKeys() {
		if before[key] != after[key] {
			return review.Forbidden("annotation %s records the verdict of SCC admission and cannot be set or changed", key)
		}
	}
	return nil
}

// withoutStamp drops the stamp from a new pod. It is not refused, as it may be a restored one.
func withoutStamp(pod *corev1.Pod) *corev1.Pod {
	bare := *pod
	bare.Annotations = maps.Clone(pod.Annotations)
	for _, key := range StampKeys() {
		delete(bare.Annotations, key)
	}
	return &bare
}
