// Package pods runs SCC admission on the pods of a live cluster.
package pods

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/webhook/metrics"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// Namespaces finds the namespace of a pod.
type Namespaces interface {
	Get(ctx context.Context, name string) (*corev1.Namespace, error)
	// WithRange returns the namespace once it has its UID range.
	WithRange(ctx context.Context, ns *corev1.Namespace, dryRun bool) (*corev1.Namespace, error)
}

// Admission is the webhooks on pods.
type Admission struct {
	SCCs       func() *scc.Set
	Namespaces Namespaces
	Authorizer scc.Authorizer
	// Pods reads the pod of an exec or attach, which the request does not hold.
	Pods    client.Reader
	Metrics *metrics.Metrics
}

// phase is Mutate, Validate or Admit of scc.Set.
type phase func(*scc.Set, context.Context, scc.Request) scc.Result

// outcome is what became of a write to a pod that was not refused.
type outcome struct {
	scc.Result
	request *write
	// bypass says why the namespace has no SCC admission, if it has none.
	bypass string
}

// Mutate chooses a pod's SCC and fills in what that provides.
func (a *Admission) Mutate(ctx context.Context, req admission.Request) admission.Response {
	o, err := a.decide(ctx, req, (*scc.Set).Mutate)
	if err != nil {
		return review.Fail(err)
	}
	return o.patched()
}

// Validate judges the pod as it will be stored. Unlike Mutate it runs once per request, so it is
// the one that warns and counts.
func (a *Admission) Validate(ctx context.Context, req admission.Request) admission.Response {
	o, err := a.decide(ctx, req, (*scc.Set).Validate)
	if err == nil && o.Ignored {
		err = refuseForgery(o.request.oldAnnotations(), o.request.pod.Annotations)
	}
	if err != nil {
		return review.Fail(err)
	}
	resp := review.Allow()
	o.explain(&resp)
	if !review.DryRun(req) {
		a.count(o)
	}
	return resp
}

// Preview answers as Mutate and Validate together would. Warn mode needs it, as there Validate
// would never see what Mutate fills in.
func (a *Admission) Preview(ctx context.Context, req admission.Request) admission.Response {
	o, err := a.decide(ctx, req, (*scc.Set).Admit)
	if err != nil {
		return review.Fail(err)
	}
	resp := o.patched()
	o.explain(&resp)
	a.count(o)
	return resp
}

// Connect lets a caller exec into or attach to a pod only if they could have created it.
func (a *Admission) Connect(ctx context.Context, req admission.Request) admission.Response {
	ns, err := a.Namespaces.Get(ctx, req.Namespace)
	if err != nil {
		return review.Fail(err)
	}
	resp := review.Allow()
	if cause := bypass(ns); cause != "" {
		review.Audit(&resp, auditBypassed, cause)
		return resp
	}
	var pod corev1.Pod
	switch err := a.Pods.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: req.Name}, &pod); {
	case apierrors.IsNotFound(err):
		return review.Fail(review.Refusal(apierrors.NewNotFound(corev1.Resource("pods"), req.Name)))
	case err != nil:
		return review.Fail(fmt.Errorf("reading the pod: %w", err))
	}
	if ns, err = a.Namespaces.WithRange(ctx, ns, review.DryRun(req)); err != nil {
		return review.Fail(err)
	}
	result := a.SCCs().Connect(ctx, scc.Request{Pod: &pod, Namespace: ns, User: req.UserInfo, Authorizer: a.Authorizer}, req.SubResource)
	if !result.Allowed {
		return review.Fail(refusal(&result))
	}
	return resp
}

func (a *Admission) decide(ctx context.Context, req admission.Request, run phase) (*outcome, error) {
	w, err := decode(req)
	if err != nil {
		return nil, err
	}
	unchecked := &outcome{request: w, Result: scc.Result{Allowed: true, Ignored: true, Pod: w.pod}}
	if req.Operation == admissionv1.Update && w.relabelsOlderPod(req) {
		return unchecked, nil
	}
	ns, err := a.Namespaces.Get(ctx, req.Namespace)
	if err != nil {
		return nil, err
	}
	unchecked.bypass = bypass(ns)
	if unchecked.bypass != "" {
		return unchecked, nil
	}
	if ns, err = a.Namespaces.WithRange(ctx, ns, review.DryRun(req)); err != nil {
		return nil, err
	}
	result := run(a.SCCs(), ctx, scc.Request{
		Pod: w.pod, OldPod: w.old, Subresource: req.SubResource, Namespace: ns, User: req.UserInfo, Authorizer: a.Authorizer,
	})
	if !result.Allowed {
		return nil, refusal(&result)
	}
	return &outcome{request: w, Result: result}, nil
}

// refusal is OpenShift's message, unless the authorizer failed: then the caller should retry
// rather than go looking for a missing grant.
func refusal(result *scc.Result) error {
	for _, c := range result.Candidates {
		if c.AccessErr != nil {
			return fmt.Errorf("cannot tell whether SCC %q may be used: %w", c.Name, c.AccessErr)
		}
	}
	return review.Forbidden("%s", result.Message)
}

func bypass(ns *corev1.Namespace) string {
	switch {
	case runlevel.ByName(ns.Name):
		return fmt.Sprintf("OpenShift exempts the namespace %q by name", ns.Name)
	case runlevel.ByLabel(ns.Labels):
		return fmt.Sprintf("namespace %q has the label %s=%s", ns.Name, runlevel.Label, ns.Labels[runlevel.Label])
	}
	return ""
}

func (a *Admission) count(o *outcome) {
	switch {
	case o.request.old != nil:
	case o.bypass != "":
		a.Metrics.Bypassed.WithLabelValues(o.request.namespace).Inc()
	case !o.Ignored:
		a.Metrics.Admitted.WithLabelValues(o.SCC).Inc()
	}
}

// The keys of the audit annotations.
const (
	auditBypassed = "bypassed"
	auditChosen   = "chosen"
)

func (o *outcome) explain(resp *admission.Response) {
	if o.SCC != "" {
		review.Audit(resp, auditChosen, o.SCC)
	}
	if o.bypass != "" {
		review.Audit(resp, auditBypassed, o.bypass)
	}
	if o.request.old != nil {
		return
	}
	if o.bypass != "" {
		review.Warn(resp, "SCC admission was bypassed, so this pod is unchecked and gets no UID: %s", o.bypass)
	}
	for _, b := range o.Broken {
		review.Warn(resp, "SCC %q was skipped: %s", b.Name, b.Message)
	}
}

func (o *outcome) patched() admission.Response {
	admitted := o.Pod
	if o.Ignored && o.request.old == nil {
		admitted = withoutStamp(admitted)
	}
	ops, err := patch(o.request.pod, admitted)
	if err != nil {
		return review.Fail(err)
	}
	resp := review.Allow()
	resp.Patches = ops
	return resp
}
