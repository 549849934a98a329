package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestWrongUsageSaysWhatToDoNext(t *testing.T) {
	s := newScratch(t)
	for line, want := range map[string]string{
		"zzz":                      "unknown command \"zzz\" for \"vestige\"\nSee 'vestige --help'.\n",
		"replya":                   "\treplay\nSee 'vestige --help'.\n",
		"help zzz":                 `unknown command "zzz"`,
		"completion tcsh":          "See 'vestige completion --help'.",
		"replay --too 1":           "unknown flag: --too\nSee 'vestige replay --help'.",
		"demo x":                   "See 'vestige demo --help'.",
		"explain a b":              "See 'vestige explain --help'.",
		"fix":                      "manifests, cluster or undo",
		"fix manifest x":           "manifests, cluster or undo",
		"fix undo":                 "undo takes one FILE",
		"report a b":               "report takes one FILE",
		"report absent":            "absent: no such file or directory; check the path\n",
		"report helm":              "helm: is a directory; give a file\n",
		"replay helm --baseline b": "; add --write-baseline to create it\n",
		"status --kubeconfig helm/1.0.0/values.yaml":             "has no current context with a cluster; pass --context",
		"status --kubeconfig helm/1.0.0/values.yaml --context x": "'kubectl config get-contexts' lists",
	} {
		if stdout := s.expect(line, exitFailure, want); stdout != "" {
			t.Errorf("vestige %s wrote to standard output:\n%s", line, stdout)
		}
	}
}

func TestEveryCommandHasExamplesOfItself(t *testing.T) {
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has the examples %q", cmd.CommandPath(), cmd.Example)
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(NewRoot(io.Discard))
}
