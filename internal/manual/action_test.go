package manual

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

// actionScript runs the action's main step as a runner would, with its sources and arguments as $1 and $2.
const actionScript = `rm -f output summary
SOURCES=$1 ARGS=$2 RUNNER_TEMP=$TMPDIR GITHUB_OUTPUT=output GITHUB_STEP_SUMMARY=summary bash "$ROOT/.github/action/replay.sh"`

// actionlint reads workflows only, so it gets the one in the docs and one made of the action's steps.
func TestActionPassesActionlint(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "action.yml"))
	if err != nil {
		t.Fatal(err)
	}
	action := decode[struct {
		Inputs map[string]map[string]string
		Runs   struct{ Steps json.RawMessage }
	}](t, string(text))
	for _, input := range action.Inputs {
		input["type"] = "string"
	}
	inputs, _ := json.Marshal(action.Inputs)
	documented := regexp.MustCompile("(?s)```yaml\n(name: .*?)```").FindStringSubmatch(pages(t)["docs/ci.md"])
	if documented == nil {
		t.Fatal("docs/ci.md shows no workflow")
	}
	actionlint := exec.CommandContext(t.Context(), testenv.Binary(t, "actionlint"))
	actionlint.Dir = clitest.Tree(t, map[string]string{
		".git/HEAD":                   "",
		"action.yml":                  string(text),
		".github/workflows/steps.yml": "on: {workflow_call: {inputs: " + string(inputs) + "}}\njobs: {a: {runs-on: ubuntu-latest, steps: " + string(action.Runs.Steps) + "}}\n",
		".github/workflows/docs.yml":  regexp.MustCompile(`uses: vestige-k8s/vestige@\S+`).ReplaceAllString(documented[1], "uses: ./"),
	})
	if out, err := actionlint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestActionScriptWritesEveryReport(t *testing.T) {
	r := newReader(t, os.DevNull)
	r.must(t, `cp -R examples/storefront 'my $(app)'`)
	r.must(t, `cp -R examples/storefront damaged; echo '404: Not Found' >damaged/2.0.0/vendored.yaml`)
	for _, test := range []struct{ name, sources, args, status string }{
		{"findings", "my $(app)\n", "", "1"},
		{"clean, with settings", "my $(app)", "  --fail-on=high\n\n--namespace=shop\n", "0"},
		{"incomplete", "damaged", "--fail-on=high", "2"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if log := r.must(t, actionScript, test.sources, test.args); !strings.Contains(log, "imagePullPolicy") {
				t.Errorf("the log lacks the finding:\n%s", log)
			}
			r.must(t, `. ./output; [ "$status" = "$1" ]
for report in summary "$reports"/vestige.{json,sarif,html,md}; do grep -q imagePullPolicy "$report"; done`, test.status)
		})
	}
	t.Run("a failure ends the step", func(t *testing.T) { r.expect(t, 2, actionScript, "--all", "") })
}

// A step changes later ones only through GITHUB_PATH and GITHUB_ENV, or by what it leaves on disk.
func TestActionLeavesTheCallersGoAlone(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "action.yml"))
	if err != nil {
		t.Fatal(err)
	}
	if changes := regexp.MustCompile(`setup-go|GITHUB_PATH|GITHUB_ENV`).Find(text); changes != nil {
		t.Errorf("action.yml has %s", changes)
	}
	dir := clitest.Tree(t, map[string]string{
		"callers/go":        "#!/bin/sh\necho \"the caller's Go was run\"; exit 1\n",
		"release/go/bin/go": "#!/bin/sh\nmkdir -p \"$6\" \"$GOCACHE\" && echo \"$GOTOOLCHAIN ${GOOS:-host} ${GOROOT:-own}\" >\"$6/vestige\"\n",
	})
	build := exec.CommandContext(t.Context(), "bash", "-euc", `
chmod +x callers/go release/go/bin/go; mkdir temp; touch path env
tar -czf "go$(awk '$1 == "go" { print $2 }' "$GITHUB_ACTION_PATH/go.mod").linux-amd64.tar.gz" -C release go
PATH=$PWD/callers:$PATH RUNNER_TEMP=$PWD/temp GITHUB_PATH=$PWD/path GITHUB_ENV=$PWD/env bash "$GITHUB_ACTION_PATH/.github/action/build.sh"
cat path env temp/vestige-bin/vestige; ls temp`)
	build.Dir = dir
	build.Env = append(os.Environ(), "GITHUB_ACTION_PATH="+testenv.Root(), "RUNNER_OS=Linux", "RUNNER_ARCH=X64", "GOOS=plan9", "GOROOT=/callers", "GOTOOLCHAIN=go1.21.0",
		"GO_DOWNLOAD_BASE_URL=http://"+serve(t, http.FileServer(http.Dir(dir))), "no_proxy=127.0.0.1")
	if out, err := build.CombinedOutput(); err != nil || string(out) != "local host own\nvestige-bin\n" {
		t.Errorf("%v\n%s", err, out)
	}
}
