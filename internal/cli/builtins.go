package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// addBuiltIns adds cobra's help and completion commands. Left to itself, cobra
// gives them no examples, and has them exit 0 on an argument that they do not know.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  vestige help fix manifests"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			var examples []string
			for _, shell := range cmd.Commands() {
				shell.Example = fmt.Sprintf("  vestige completion %s > vestige.%[1]s", shell.Name())
				shell.Example = strings.Replace(shell.Example, ".powershell", ".ps1", 1)
				examples = append(examples, shell.Example)
			}
			cmd.Example = strings.Join(examples, "\n")
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}
