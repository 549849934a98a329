// Package psa is Pod Security Admission as OpenShift configures it, and the
// controller that derives a namespace's labels from the SCCs usable in it.
// The checks themselves are Kubernetes' own.
package psa

import (
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
)

const (
	sinceAdmission     ocp.Release = 10
	sinceSyncer        ocp.Release = 11
	sinceGate          ocp.Release = 12
	sinceOwnership     ocp.Release = 14
	sinceLatestVersion ocp.Release = 17
)

var checks = sync.OnceValue(func() policy.Evaluator {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		panic(fmt.Sprintf("Kubernetes' own Pod Security checks are invalid: %v", err))
	}
	return evaluator
})

// Config is how a cluster runs Pod Security Admission.
type Config struct {
	Release ocp.Release
	// Enforcing is the feature gate OpenShiftPodSecurityAdmission, which the default feature set leaves off.
	Enforcing bool
}

// Enabled reports whether the release has Pod Security Admission at all.
func (c Config) Enabled() bool { return c.Release.AtLeast(sinceAdmission) }

// Enforces reports whether a namespace with no enforce label is restricted, and the syncer writes that label.
func (c Config) Enforces() bool { return c.Enforcing && c.Release.AtLeast(sinceGate) }

// Exempts reports whether the user's pods are never judged.
func (c Config) Exempts(username string) bool {
	return c.Release.AtLeast(sinceSyncer) && username == "system:serviceaccount:openshift-infra:build-controller"
}

// Policy returns the levels in force in a namespace with these labels. As in
// Kubernetes, a malformed enforce label means restricted.
func (c Config) Policy(labels map[string]string) api.Policy {
	enforce, notify := api.LevelPrivileged, api.LevelBaseline
	if c.Release.AtLeast(sinceSyncer) {
		notify = api.LevelRestricted
	}
	if c.Enforces() {
		enforce = api.LevelRestricted
	}
	latest := func(level api.Level) api.LevelVersion {
		return api.LevelVersion{Level: level, Version: api.LatestVersion()}
	}
	inForce, _ := api.PolicyToEvaluate(labels, api.Policy{Enforce: latest(enforce), Warn: latest(notify), Audit: latest(notify)})
	return inForce
}

// Outcome is a pod judged at one level.
type Outcome struct {
	Level   api.Level `json:"level"`
	Version string    `json:"version"`
	Allowed bool      `json:"allowed"`
	// Violations are Kubernetes' reasons, one for each failed check, with their details.
	Violations []string `json:"violations,omitempty"`
	// Message is what follows "forbidden: " in a refusal.
	Message string `json:"message,omitempty"`
}

// Judge checks a pod, as SCC admission has filled it, at one level.
func (c Config) Judge(at api.LevelVersion, pod *corev1.Pod) Outcome {
	outcome := Outcome{Level: at.Level, Version: at.Version.String(), Allowed: true}
	if at.Level == api.LevelPrivileged {
		return outcome
	}
	// A server knows no checks newer than itself.
	known := at
	if newest := api.MajorMinorVersion(1, c.Release.KubernetesMinor()); newest.Older(at.Version) {
		known.Version = newest
	}
	result := policy.AggregateCheckResults(checks().EvaluatePod(known, &pod.ObjectMeta, &pod.Spec))
	if result.Allowed {
		return outcome
	}
	outcome.Allowed = false
	outcome.Message = fmt.Sprintf("violates PodSecurity %q: %s", at.String(), result.ForbiddenDetail())
	for i, reason := range result.ForbiddenReasons {
		if detail := result.ForbiddenDetails[i]; detail != "" {
			reason += " (" + detail + ")"
		}
		outcome.Violations = append(outcome.Violations, reason)
	}
	return outcome
}
