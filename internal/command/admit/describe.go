package admit

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// describe ties a verdict to the lines of the subject's file.
func describe(s subject, v *podsecurity.Verdict) (Result, error) {
	r := Result{
		ID: s.template.Owner, Deployment: s.template.Deployment, Position: start(s.doc), ServiceAccount: v.Sent.Spec.ServiceAccountName,
		Allowed: v.Allowed, Bypassed: v.Bypassed, SCC: v.SCC, Error: v.Message, PodSecurity: v.PodSecurity,
		Starts: v.Starts, StoppedBy: v.StoppedBy, Why: v.Why,
		Pod: object.Object{}, Filled: []Fill{}, Candidates: []Candidate{}, Kubelet: []KubeletFault{},
		Unknown: append([]finding.Unknown{}, v.Unknown...),
	}
	_, hasLevel := v.Namespace.Annotations[uidrange.MCSAnnotation]
	r.RangeIncomplete = !v.Allowed && len(v.Candidates) == 0 && !hasLevel
	if v.RangeAssumed && !v.Bypassed {
		r.AssumedRange = v.Namespace.Annotations[uidrange.UIDRangeAnnotation]
	}
	if v.Allowed {
		var err error
		if r.Pod, err = encodePod(v.Pod); err != nil {
			return Result{}, fmt.Errorf("%s: cannot encode the admitted pod: %w", r.ID, err)
		}
	}
	for _, fill := range v.Filled {
		path := object.Path(fill.Path())
		value, _ := r.Pod.At(path)
		r.Filled = append(r.Filled, Fill{Field: fill.Field, Container: containerAt(v.Sent, path), Path: path, Value: value})
	}
	for _, c := range v.Candidates {
		r.Candidates = append(r.Candidates, Candidate{Name: c.Name, Usable: c.Usable, Errors: faults(s, v.Sent, c.Errors)})
	}
	for _, f := range v.Kubelet {
		r.Kubelet = append(r.Kubelet, KubeletFault{f, locate(s.doc, s.template.Source(f.Path))})
	}
	return r, nil
}

// faults gives each error once; OpenShift repeats the pod's under every container.
func faults(s subject, pod *corev1.Pod, errs []scc.FieldError) []Fault {
	type key struct{ path, value string }
	seen := map[key]bool{}
	list := []Fault{}
	for _, e := range errs {
		k := key{e.Path.String(), e.Value}
		if seen[k] {
			continue
		}
		seen[k] = true
		path := s.template.Source(e.Path)
		list = append(list, Fault{
			Field: e.Field, Container: containerAt(pod, object.Path(e.Path)), Path: path,
			Value: e.Value, Detail: e.Detail, Position: locate(s.doc, path),
		})
	}
	return list
}

// containerAt names the container that a path into the pod lies in, if any.
func containerAt(pod *corev1.Pod, path object.Path) string {
	for place, container := range scc.AllContainers(&pod.Spec) {
		if path.HasPrefix(place.Path()...) {
			return container.Name
		}
	}
	return ""
}

func encodePod(pod *corev1.Pod) (object.Object, error) {
	o, err := object.From(pod)
	if err == nil {
		dropEmptyStructs(map[string]any(o))
	}
	return o, err
}

// dropEmptyStructs removes, in place, the fields that Go's types encode even when nothing set them.
func dropEmptyStructs(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			dropEmptyStructs(item)
		}
	case map[string]any:
		for key, value := range node {
			dropEmptyStructs(value)
			if m, ok := value.(map[string]any); ok && len(m) == 0 && (key == "metadata" || key == "resources" || key == "status") {
				delete(node, key)
			}
		}
	}
}
