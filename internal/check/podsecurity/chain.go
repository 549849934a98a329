package podsecurity

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/kubelet"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
)

// EvaluateTemplate is [Evaluator.Evaluate] for one template.
func (e *Evaluator) EvaluateTemplate(template workload.Template) (Verdict, error) {
	pod, err := template.Pod(e.options.Decoder)
	if err != nil {
		return Verdict{}, err
	}
	ns := e.namespace(pod.Namespace)
	user := e.requester(template)
	v := Verdict{Template: template, Namespace: ns.Namespace, RangeAssumed: ns.assumed, Sent: pod, Bypassed: e.options.NoSCC || runlevel.Bypassed(ns.Name, ns.Labels)}
	if v.Bypassed {
		v.Result = scc.Result{Allowed: true, Pod: pod}
	} else {
		v.Result = e.admit(pod, ns.Namespace, user)
	}
	e.finish(&v, user)
	if !v.Bypassed {
		e.doubtAccess(&v, user)
		e.doubtToken(&v)
		doubtRange(&v)
	}
	for _, unknown := range e.unreadable.list() {
		v.doubt(unknown.What, unknown.Why)
	}
	return v, nil
}

// requester is whoever creates the template's pods.
func (e *Evaluator) requester(template workload.Template) scc.Subject {
	if controller, ok := template.Controller(); ok {
		return controller
	}
	return e.options.User
}

// request is the pod as SCC admission first sees it.
func (e *Evaluator) request(pod *corev1.Pod, namespace *corev1.Namespace, user scc.Subject) scc.Request {
	req := scc.Request{Pod: pod, Namespace: namespace, User: user, Authorizer: e.authorizer(pod)}
	if mounted, known := e.mountsToken(pod); mounted && known {
		req.Pod = withTokenVolume(pod, e.options.Release)
	}
	return req
}

// admit runs both phases of SCC admission with what the API server does before and between them.
func (e *Evaluator) admit(pod *corev1.Pod, namespace *corev1.Namespace, user scc.Subject) scc.Result {
	ctx := context.Background() // the authorizer only reads memory
	req := e.request(pod, namespace, user)
	result := e.sccs().Mutate(ctx, req)
	if !result.Allowed {
		return result
	}
	req.Pod = withSeccompSynced(result.Pod, e.options.Release)
	if validated := e.sccs().Validate(ctx, req); !validated.Allowed {
		return validated
	}
	// The token volume has a random name, so the verdict's pod goes without it.
	result.Pod.Spec.Volumes = pod.Spec.Volumes
	return result
}

// finish takes a verdict from SCC admission's result through the later stages.
func (e *Evaluator) finish(v *Verdict, user scc.Subject) {
	if !v.Allowed {
		v.stop(StartsNo, StageSCC, refusalSummary(&v.Result))
		return
	}
	stored := withSeccompSynced(v.Pod, e.options.Release)
	if fault := escalationConflict(stored); fault != "" {
		v.stop(StartsNo, StageValidation, fault)
		return
	}
	if e.psa.Enabled() && !e.psa.Exempts(user.Username) {
		v.PodSecurity = e.judgePodSecurity(stored, v.Namespace)
		if enforce := v.PodSecurity.Enforce; !enforce.Allowed {
			v.stop(StartsNo, StagePodSecurity, enforce.Message)
			return
		}
	}

	v.Starts = StartsYes
	v.Kubelet = kubelet.Check(stored, e.options.ImageUsers)
	if i := slices.IndexFunc(v.Kubelet, func(f kubelet.Fault) bool { return f.Certain }); i >= 0 {
		v.stop(StartsNo, StageKubelet, fmt.Sprintf("%s (container %s)", v.Kubelet[i].Message, v.Kubelet[i].Container))
		return
	}
	for _, f := range v.Kubelet {
		if v.Starts == StartsYes {
			v.stop(StartsUnknown, StageKubelet, fmt.Sprintf("if the image runs as root: %s (container %s)", f.Message, f.Container))
		}
		v.doubt("the user of image "+f.Image, "a container has runAsNonRoot and no runAsUser, so it starts only if the image's USER is a number above 0")
	}
}

// refusalSummary says in one line what OpenShift's message says at length.
func refusalSummary(r *scc.Result) string {
	if len(r.Candidates) == 0 {
		return r.Reason
	}
	var nearest *scc.Candidate
	for i := range r.Candidates {
		if c := &r.Candidates[i]; len(c.Errors) > 0 && (nearest == nil || len(c.Errors) < len(nearest.Errors)) {
			nearest = c
		}
	}
	if nearest == nil {
		return "no SCC that the pod may use admits it"
	}
	var faults []string
	for _, e := range nearest.Errors {
		if fault := strings.TrimSpace(string(e.Field) + " " + e.Value); !slices.Contains(faults, fault) {
			faults = append(faults, fault)
		}
	}
	return "no usable SCC admits the pod: " + nearest.Name + " refuses " + strings.Join(faults, ", ")
}

// doubtAccess follows each SCC that an undefined role might grant, and that would then be chosen.
func (e *Evaluator) doubtAccess(v *Verdict, user scc.Subject) {
	for _, c := range v.Candidates {
		if c.AccessErr == nil {
			continue
		}
		trial, err := e.sccs().Try(c.Name, v.Sent, v.Namespace)
		if err != nil || len(trial.Errors) > 0 {
			continue
		}
		v.doubt("which SCCs service account "+v.Sent.Namespace+"/"+v.Sent.Spec.ServiceAccountName+" may use", c.AccessErr.Error())
		granted := Verdict{Namespace: v.Namespace, Result: scc.Result{Allowed: true, Pod: trial.Pod}}
		e.finish(&granted, user)
		switch {
		case granted.Starts == v.Starts || v.Starts == StartsUnknown:
		case v.Starts == StartsNo:
			v.stop(StartsUnknown, v.StoppedBy, "unless an undefined role grants "+c.Name+": "+v.Why)
		default:
			v.stop(StartsUnknown, granted.StoppedBy, "if an undefined role grants "+c.Name+": "+granted.Why)
		}
	}
}

// doubtRange notes a refused ID that some namespace's real range would hold.
func doubtRange(v *Verdict) {
	if !v.RangeAssumed {
		return
	}
	pool := uidrange.DefaultPool()
	for _, c := range v.Candidates {
		for _, e := range c.Errors {
			id, err := strconv.ParseUint(e.Value, 10, 32)
			if err == nil && uint64(pool.Start) <= id && id <= uint64(pool.End) {
				v.doubt("the UID range of namespace "+v.Namespace.Name,
					fmt.Sprintf("none was given, and %s %s is valid in the one namespace whose range holds it", e.Field, e.Value))
			}
		}
	}
}

// escalationConflict is the part of API validation that an SCC's own filling can trip.
func escalationConflict(pod *corev1.Pod) string {
	for place, container := range scc.AllContainers(&pod.Spec) {
		sc := container.SecurityContext
		if sc == nil || sc.AllowPrivilegeEscalation == nil || *sc.AllowPrivilegeEscalation {
			continue
		}
		const lead = ": cannot set `allowPrivilegeEscalation` to false and "
		if sc.Privileged != nil && *sc.Privileged {
			return place.Path("securityContext").String() + lead + "`privileged` to true"
		}
		if slices.Contains(cmp.Or(sc.Capabilities, &corev1.Capabilities{}).Add, "CAP_SYS_ADMIN") {
			return place.Path("securityContext").String() + lead + "`capabilities.Add` CAP_SYS_ADMIN"
		}
	}
	return ""
}
