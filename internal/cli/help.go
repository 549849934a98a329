package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const headingKey = "heading"

// addUnder adds flags that several commands share. The help lists them under their own heading, after the command's own.
func addUnder(heading string, to, flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Annotations = map[string][]string{headingKey: {heading}}
		to.AddFlag(flag)
	})
}

// withHeadings has cobra's usage leave out the flags that have a heading, and prints them after it.
func withHeadings(usage func(*cobra.Command) error) func(*cobra.Command) error {
	return func(cmd *cobra.Command) error {
		sections := map[string]*pflag.FlagSet{}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			for _, heading := range flag.Annotations[headingKey] {
				if sections[heading] == nil {
					sections[heading] = &pflag.FlagSet{}
				}
				sections[heading].AddFlag(new(*flag))
				flag.Hidden = true
			}
		})
		err := usage(cmd)
		for _, heading := range slices.Sorted(maps.Keys(sections)) {
			fmt.Fprintf(cmd.OutOrStderr(), "\n%s:\n%s", heading, sections[heading].FlagUsages())
		}
		return err
	}
}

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
