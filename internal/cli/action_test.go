package cli

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/testenv"
)

// actionlint reads workflows only, so it gets one that uses the action, one made of its steps, and those in the docs.
func TestActionPassesActionlint(t *testing.T) {
	root, actionlint := testenv.Root(), testenv.Binary(t, "actionlint")
	s := newScratch(t)
	text := s.get(filepath.Join(root, "action.yml"))
	var action struct {
		Inputs map[string]map[string]string
		Runs   struct{ Steps json.RawMessage }
	}
	if err := yaml.Unmarshal([]byte(text), &action); err != nil {
		t.Fatal(err)
	}
	for _, input := range action.Inputs {
		input["type"] = "string"
	}
	inputs, _ := json.Marshal(action.Inputs)
	for _, dir := range []string{".git", ".github/workflows"} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	s.put("action.yml", text)
	s.put(".github/workflows/steps.yml", "on: {workflow_call: {inputs: "+string(inputs)+"}}\njobs: {a: {runs-on: ubuntu-latest, steps: "+string(action.Runs.Steps)+"}}\n")
	documented := regexp.MustCompile("(?s)```yaml\n(name: .*?)```").FindStringSubmatch(s.get(filepath.Join(root, "docs", "ci.md")))
	if documented == nil {
		t.Fatal("docs/ci.md shows no workflow")
	}
	s.put(".github/workflows/docs.yml", regexp.MustCompile(`uses: vestige-k8s/vestige@\S+`).ReplaceAllString(documented[1], "uses: ./"))
	if out, err := exec.CommandContext(t.Context(), actionlint).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestActionScriptWritesEveryReport(t *testing.T) {
	root, bin := testenv.Root(), t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", bin, filepath.Join(root, "cmd", "vestige")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	tests := []struct{ name, sources, args, want string }{
		{"findings", "my $(app)\n", "", "status=1"},
		{"clean, with settings", "my $(app)", "  --fail-on=high\n\n--namespace=shop\n", "status=0"},
		{"a failure ends the step", "--all", "", "exit status 2"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := newScratch(t)
			if err := os.Rename("storefront", "my $(app)"); err != nil {
				t.Fatal(err)
			}
			script := exec.CommandContext(t.Context(), "bash", filepath.Join(root, ".github", "action", "replay.sh"))
			script.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "SOURCES="+test.sources, "ARGS="+test.args,
				"RUNNER_TEMP="+t.TempDir(), "GITHUB_OUTPUT=output", "GITHUB_STEP_SUMMARY=summary")
			log, err := script.CombinedOutput()
			if err != nil {
				if err.Error() != test.want {
					t.Errorf("%v\n%s", err, log)
				}
				return
			}
			status, reports, _ := strings.Cut(strings.TrimSpace(s.get("output")), "\nreports=")
			if status != test.want {
				t.Errorf("got %s", status)
			}
			for _, text := range []string{string(log), s.get("summary"), s.get(reports + "/vestige.sarif"), s.get(reports + "/vestige.html")} {
				if !strings.Contains(text, "imagePullPolicy") {
					t.Errorf("a report lacks the finding:\n%s", text)
				}
			}
		})
	}
}
