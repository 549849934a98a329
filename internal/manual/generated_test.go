package manual

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/cli"
	"github.com/vestige-k8s/vestige/internal/sys/atomicfile"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the generated pages")

func keepCurrent(t *testing.T, name, want string) {
	t.Helper()
	path := filepath.Join(testenv.Root(), "docs", name)
	if *update {
		if err := atomicfile.Write(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("docs/%s is stale; run make docs", name)
	}
}

// rulesPage returns docs/rules.md.
func rulesPage() string {
	var b strings.Builder
	b.WriteString(`# Rules

Most rules check a whole cluster. ` + "`audit`" + ` reports a broken rule as a finding. ` + "`replay`" + ` reports one only if an upgraded cluster
breaks it and a fresh install does not. It is then a consequence of the findings that cause it, and they take on its severity.
The SCC rules run where the history is OpenShift's or holds SCCs, or with ` + "`--openshift`" + `.

Other rules check [what one upgrade does on the way](hops.md), and give findings of their own. Their examples show a chart's
template in two releases.

` + "`make docs`" + ` generates this page from the text that ` + "`vestige explain RULE`" + ` prints.

| Rule | Severity | What |
| --- | --- | --- |
`)
	rules := append(rule.All(), rule.Outcomes()...)
	for _, r := range rules {
		fmt.Fprintf(&b, "| [%s](#%[1]s) | %s | %s |\n", r.ID, r.Severity, r.Title)
	}
	for _, r := range rules {
		b.WriteString("\n" + r.Markdown())
	}
	return b.String()
}

func TestTheRulesPageIsCurrent(t *testing.T) { keepCurrent(t, "rules.md", rulesPage()) }

func commands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		// The pages of the four shells are cobra's, and say how to install their scripts.
		if !child.Hidden && cmd.Name() != "completion" {
			all = append(all, commands(child)...)
		}
	}
	return all
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	// Some of kubectl's flags have defaults under the home folder.
	t.Setenv("HOME", "~")
	var page strings.Builder
	page.WriteString("# Commands\n\n`make docs` generates this page from each command's `--help`.\n\n| Command | Job |\n| --- | --- |\n")
	all := commands(cli.NewRoot(io.Discard))
	for _, cmd := range all[1:] {
		fmt.Fprintf(&page, "| [%s](#%s) | %s |\n", cmd.CommandPath(), strings.ReplaceAll(cmd.CommandPath(), " ", "-"), cmd.Short)
	}
	for _, cmd := range all {
		var help strings.Builder
		args := append(strings.Fields(cmd.CommandPath())[1:], "--help")
		if status := cli.Run(t.Context(), args, nil, &help, &help); status != 0 {
			t.Errorf("%s --help exits with %d", cmd.CommandPath(), status)
		}
		fmt.Fprintf(&page, "\n## %s\n\n```text\n%s```\n", cmd.CommandPath(), &help)
	}
	keepCurrent(t, "commands.md", page.String())
}
