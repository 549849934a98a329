package scc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"

	"github.com/vestige-k8s/vestige/internal/core/words"
)

// Choice says why one SCC was chosen for a pod.
type Choice struct {
	Why string `json:"why"`
	// Beat lists, in order, the other SCCs that the pod may use and that admit it.
	Beat []string `json:"beat"`
}

// Explain takes a request and the result that admitted it.
func (s *Set) Explain(ctx context.Context, req Request, result *Result) Choice {
	choice := Choice{Beat: []string{}}
	if s.required(req.Pod) != "" {
		choice.Why = "the pod asks for it with the annotation " + RequiredAnnotation
		return choice
	}
	var reasons, refusing []string
	for _, c := range result.Candidates {
		if len(c.Errors) > 0 {
			refusing = append(refusing, fmt.Sprintf("%s (%s)", c.Name, c.Errors[0].Field))
		}
	}
	if len(refusing) > 0 {
		reasons = append(reasons, "the pod is first refused by "+words.List(refusing, 3))
	}

	winner, subjects := s.Get(result.SCC), req.subjects()
	var grounds []string
	beaten := map[string][]string{}
	for _, c := range s.sorted[s.index(result.SCC)+1:] {
		if subject, _ := req.access(ctx, subjects, c); subject == "" {
			continue
		}
		if trial, err := s.Try(c.Name, req.Pod, req.Namespace); err != nil || len(trial.Errors) > 0 {
			continue
		}
		ground := s.precedence(winner, c)
		if !slices.Contains(grounds, ground) {
			grounds = append(grounds, ground)
		}
		choice.Beat, beaten[ground] = append(choice.Beat, c.Name), append(beaten[ground], c.Name)
	}
	for _, ground := range grounds {
		reasons = append(reasons, "it beat "+words.List(beaten[ground], 4)+" "+ground)
	}
	if len(grounds) == 0 {
		reasons = append(reasons, "no other SCC that the pod may use admits it")
	}
	choice.Why = strings.Join(reasons, "; ")
	return choice
}

// precedence words the key of the order that puts the winner first.
func (s *Set) precedence(winner, other *securityv1.SecurityContextConstraints) string {
	switch {
	case priority(winner) != priority(other):
		return fmt.Sprintf("by priority, %d to %d", priority(winner), priority(other))
	case Score(winner, s.options.Release) != Score(other, s.options.Release):
		return "as the stricter at the same priority"
	}
	return "by name, at the same priority and strictness"
}
