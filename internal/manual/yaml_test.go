package manual

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"
)

// useYAML puts a block to the use that its page gives it.
func (r *reader) useYAML(t *testing.T, text string) {
	switch {
	case strings.HasPrefix(text, "schemaVersion:"):
		r.expect(t, 1, `echo "$1" >shown.yaml; vestige replay --config shown.yaml`, text)
	case strings.Contains(text, "runs-on:"):
		r.runWorkflow(t, text)
	case strings.Contains(text, "before_script:"):
		r.runGitLabJob(t, text)
	case strings.Contains(text, "kind: CronJob") && strings.Contains(text, "vestige"):
		r.runCronJob(t, text)
	case strings.Contains(text, "/vestige") || strings.Contains(text, "vestige "):
		t.Errorf("no test knows how to run:\n%s", text)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return value
}

// runWorkflow runs the action's script with the inputs that a workflow gives it.
func (r *reader) runWorkflow(t *testing.T, text string) {
	type step struct {
		With struct {
			Sources, Args string
			ChangedSince  string `json:"changed-since"`
		}
	}
	ran := false
	for _, job := range decode[struct {
		Jobs map[string]struct{ Steps []step }
	}](t, text).Jobs {
		for _, step := range job.Steps {
			if step.With.Sources != "" {
				ran = strings.Contains(r.must(t, `export CHANGED_SINCE=${3:+origin/main}; `+actionScript+"; cat output", step.With.Sources, step.With.Args, step.With.ChangedSince), "status=1\n")
			}
		}
	}
	if !ran {
		t.Errorf("no step found the changed selector:\n%s", text)
	}
}

// runGitLabJob runs each job with an empty cache. It must leave its artifacts, and fail on the changed selector.
func (r *reader) runGitLabJob(t *testing.T, text string) {
	type job struct {
		Before    []string `json:"before_script"`
		Script    []string
		Artifacts struct{ Paths []string }
	}
	for _, job := range decode[map[string]job](t, text) {
		if out := r.expect(t, 1, strings.Join(append(job.Before, job.Script...), "\n")); !strings.Contains(out, "upgrade-blocked") {
			t.Errorf("the job printed:\n%s", out)
		}
		r.must(t, `grep -q upgrade-blocked "$@"`, job.Artifacts.Paths...)
	}
}

// runCronJob applies the manifests, and runs the container's arguments with its service account's rights.
func (r *reader) runCronJob(t *testing.T, text string) {
	r.must(t, `vestige audit --print-rbac | kubectl apply -f -; kubectl apply -f - <<<"$1"; vestige admit -f - <<<"$1"`, text)
	job := decode[batchv1.CronJob](t, text[strings.LastIndex(text, "---"):])
	pod := job.Spec.JobTemplate.Spec.Template.Spec
	r.expect(t, 1, `vestige "$@"`, append(pod.Containers[0].Args, "--as=system:serviceaccount:"+job.Namespace+":"+pod.ServiceAccountName)...)
}
