package scc

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
)

// phase says how far a request's pod may be changed.
type phase int

const (
	mutateCreate phase = iota
	mutateEphemeral
	mutateUpdate
	validateOnly
)

// permits reports whether the phase lets an SCC write these fields.
func (p phase) permits(fills []Fill) bool {
	switch p {
	case mutateCreate:
		return true
	case mutateEphemeral:
		return !slices.ContainsFunc(fills, func(f Fill) bool { return f.Place.List != EphemeralContainers })
	}
	return len(fills) == 0
}

// Admit runs [Set.Mutate] and then [Set.Validate], as a server with no webhook between them does.
func (s *Set) Admit(ctx context.Context, req Request) Result {
	mutated := s.Mutate(ctx, req)
	if !mutated.Allowed {
		return mutated
	}
	req.Pod = mutated.Pod
	if validated := s.Validate(ctx, req); !validated.Allowed {
		return validated
	}
	return mutated
}

// Mutate chooses the pod's SCC, fills in what the SCC provides and records the choice in
// annotations. On an update it fills nothing but ephemeral containers, through their subresource.
func (s *Set) Mutate(ctx context.Context, req Request) Result {
	if s.ignores(&req) {
		return Result{Allowed: true, Ignored: true, Pod: req.Pod}
	}
	p := mutateCreate
	if req.OldPod != nil {
		if s.required(req.Pod) != s.required(req.OldPod) {
			return Result{}.refuse(req.Pod, "invalid change of required security context constraint annotation: "+RequiredAnnotation)
		}
		p = mutateUpdate
		if req.Subresource == SubresourceEphemeralContainers {
			p = mutateEphemeral
		}
	}
	result := s.choose(ctx, &req, p)
	if result.Allowed {
		s.record(&result)
	}
	return result
}

// Validate accepts a pod that some usable SCC accepts without changing it. It writes
// nothing, so [Result.SCC] may differ from the SCC that the pod records.
func (s *Set) Validate(ctx context.Context, req Request) Result {
	if s.ignores(&req) {
		return Result{Allowed: true, Ignored: true, Pod: req.Pod}
	}
	if required, recorded := s.required(req.Pod), req.Pod.Annotations[SCCAnnotation]; required != "" && required != recorded {
		return Result{}.refuse(req.Pod, fmt.Sprintf("required scc/%s does not match the suggested scc/%s", required, recorded))
	}
	return s.choose(ctx, &req, validateOnly)
}

// Connect decides whether req.User may exec into or attach to the stored pod req.Pod:
// only if that user could have created it. The verb is "exec" or "attach".
func (s *Set) Connect(ctx context.Context, req Request, verb string) Result {
	req.OldPod, req.Subresource = nil, ""
	result := s.Mutate(ctx, req)
	if !result.Allowed {
		return result.refuse(req.Pod, verb+" operation is not allowed because the pod's security context exceeds your permissions: "+result.Message)
	}
	result.Pod, result.Filled = req.Pod, nil
	return result
}

// Trial is what one SCC makes of a pod.
type Trial struct {
	// Pod is the filled pod. It shares memory as [Result.Pod] does.
	Pod    *corev1.Pod
	Filled []Fill
	Errors []FieldError
}

// Try fills and checks the pod under the named SCC alone, whoever may use it.
// It fails if the SCC is absent or cannot be resolved against the namespace.
func (s *Set) Try(name string, pod *corev1.Pod, namespace *corev1.Namespace) (Trial, error) {
	c := s.Get(name)
	if c == nil {
		return Trial{}, fmt.Errorf("there is no SCC named %q", name)
	}
	ranges := readRanges(namespace)
	if err := ranges.resolvable(c); err != nil {
		return Trial{}, err
	}
	return s.try(c, &ranges, pod), nil
}

func (s *Set) try(c *securityv1.SecurityContextConstraints, ranges *namespaceRanges, pod *corev1.Pod) Trial {
	p := ranges.resolve(c, &s.features)
	filled, fills := p.fill(pod)
	return Trial{Pod: filled, Filled: fills, Errors: p.check(filled)}
}

func (s *Set) required(pod *corev1.Pod) string {
	if !s.features.requiredSCC {
		return ""
	}
	return pod.Annotations[RequiredAnnotation]
}

func (s *Set) choose(ctx context.Context, req *Request, p phase) Result {
	var result Result
	candidates, refusal := s.candidates(req, p)
	if refusal != "" {
		return result.refuse(req.Pod, refusal)
	}
	ranges := readRanges(req.Namespace)
	candidates, result.Broken = ranges.dropBroken(candidates)
	if len(result.Broken) > 0 && s.features.strictResolution && !s.options.SkipBroken {
		return result.refuse(req.Pod, mergedList(brokenMessages(result.Broken)))
	}

	subjects := req.subjects()
	for _, c := range candidates {
		subjectType, err := req.access(ctx, subjects, c)
		candidate := Candidate{Name: c.Name, Usable: subjectType != "", AccessErr: err}
		if candidate.Usable {
			trial := s.try(c, &ranges, req.Pod)
			if len(trial.Errors) > 0 {
				candidate.Errors = trial.Errors
			} else if p.permits(trial.Filled) {
				result.Allowed, result.SCC, result.SubjectType = true, c.Name, subjectType
				result.Pod, result.Filled = trial.Pod, trial.Filled
			}
		}
		result.Candidates = append(result.Candidates, candidate)
		if result.Allowed {
			return result
		}
	}
	return result.refuse(req.Pod, s.noneFits(&result, &ranges, req.Pod, p))
}

// candidates returns the SCCs to try in order, or the precondition that fails.
func (s *Set) candidates(req *Request, p phase) (sccs []*securityv1.SecurityContextConstraints, refusal string) {
	if len(s.missing) > 0 && !s.options.AllowPartial {
		return nil, "securitycontextconstraints.security.openshift.io cache is missing " + strings.Join(s.missing, ", ")
	}
	sccs = s.sorted
	if required := s.required(req.Pod); required != "" {
		i := s.index(required)
		if i < 0 {
			return nil, fmt.Sprintf("failed to retrieve the required SCC %[1]q: securitycontextconstraints.security.openshift.io %[1]q not found", required)
		}
		sccs = sccs[i : i+1]
	} else if p == validateOnly {
		if i := s.index(req.Pod.Annotations[SCCAnnotation]); i > 0 {
			sccs = slices.Concat(sccs[i:i+1], sccs[:i], sccs[i+1:])
		}
	}
	if s.features.strictResolution {
		for _, key := range [...]string{securityv1.UIDRangeAnnotation, securityv1.MCSAnnotation} {
			if _, ok := req.Namespace.Annotations[key]; !ok {
				return nil, fmt.Sprintf("error fetching namespace %q: unable to find annotation %s", req.Namespace.Name, key)
			}
		}
	}
	return sccs, ""
}

// noneFits words the refusal of a pod that every candidate has turned down.
func (s *Set) noneFits(result *Result, ranges *namespaceRanges, pod *corev1.Pod, p phase) string {
	var messages []string
	var triedV2, lacksRestricted bool
	for _, c := range result.Candidates {
		triedV2 = triedV2 || c.Name == "restricted-v2"
		lacksRestricted = lacksRestricted || c.Name == "restricted" && !c.Usable
		if !c.Usable && s.features.listsUnusable {
			messages = append(messages, fmt.Sprintf("provider %q: Forbidden: not usable by user or serviceaccount", c.Name))
		}
		for _, e := range c.Errors {
			messages = append(messages, e.Message)
		}
	}
	if s.features.restrictedHint && triedV2 && lacksRestricted && len(s.try(s.Get("restricted"), ranges, pod).Errors) == 0 {
		messages = append(messages, "no access to scc/restricted: Forbidden: the pod fails to validate against the `restricted-v2` "+
			"security context constraint, but would validate successfully against the `restricted` security context constraint")
	}
	if s.options.SkipBroken {
		messages = append(messages, brokenMessages(result.Broken)...)
	}
	const lead = "unable to validate against any security context constraint: "
	if p == validateOnly || !s.features.listsUnusable {
		return lead + "[" + strings.Join(messages, " ") + "]"
	}
	return lead + mergedList(messages)
}

func brokenMessages(broken []Broken) []string {
	messages := make([]string, len(broken))
	for i, b := range broken {
		messages[i] = b.Message
	}
	return messages
}

// record writes the choice into the admitted pod, which is already a copy.
func (s *Set) record(result *Result) {
	annotations := make(map[string]string, len(result.Pod.Annotations)+2)
	maps.Copy(annotations, result.Pod.Annotations)
	annotations[SCCAnnotation] = result.SCC
	if s.features.subjectType {
		annotations[SubjectTypeAnnotation] = string(result.SubjectType)
	}
	result.Pod.Annotations = annotations
}
