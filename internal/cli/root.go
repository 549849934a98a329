// Package cli is the command line: flags in, one call, exit status out.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/sys/interrupt"
)

// Exit statuses, the same for every command and format.
const (
	exitClean    = 0
	exitFindings = 1
	exitFailure  = 2
)

const interrupted = "vestige: interrupted"

// errFindings ends a command that has already printed its result with exitFindings.
var errFindings = errors.New("findings")

// Main runs the process's command line and returns its exit status.
func Main() int {
	ctx, done := interrupt.Notify(func() {
		fmt.Fprintln(os.Stderr, interrupted)
		os.Exit(exitFailure)
	})
	defer done()
	ctx, stop := withProgress(ctx, os.Stderr)
	defer stop()
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs one command line and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := NewRoot(stdout)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetErr(stderr)
	understood := false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	switch cmd, err := root.ExecuteContextC(ctx); {
	case err == nil:
		return exitClean
	case errors.Is(err, errFindings):
		return exitFindings
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(stderr, interrupted)
	case !understood:
		fmt.Fprintf(stderr, "vestige: %s\nSee '%s --help'.\n", report.SafeLines(strings.TrimSpace(err.Error())), cmd.CommandPath())
	default:
		fmt.Fprintln(stderr, "vestige:", report.SafeLines(masked(cmd, advised(err))))
	}
	return exitFailure
}

// advised adds the next step to an error that ends in the bare words of the operating system.
func advised(err error) string {
	text := err.Error()
	errno, ok := errors.AsType[syscall.Errno](err)
	switch {
	case !ok || !strings.HasSuffix(text, errno.Error()):
		return text
	case errors.Is(errno, fs.ErrNotExist), errno == syscall.ENOTDIR:
		return text + "; check the path"
	case errors.Is(errno, fs.ErrPermission):
		return text + "; check its owner and mode"
	case errno == syscall.EISDIR:
		return text + "; give a file"
	}
	return text
}

// NewRoot returns the tree of commands, which write their results to stdout.
func NewRoot(stdout io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "vestige",
		Short: "Find what a Kubernetes or Helm upgrade breaks or leaves behind",
		Long: `An upgrade can be refused, delete data, or leave a cluster that differs from a fresh
install. vestige replays every upgrade history offline, and says what breaks, why, and
how to fix it. It also audits and repairs real clusters.

The exit status is 1 if a finding is at or above --fail-on. Otherwise it is 2 if some
input could not be read or the command failed, and 0 if the check passed.`,
		Example: `  vestige demo
  vestige replay ./charts/app`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate(versionLine())
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl vestige"}
	}
	root.SetOut(stdout)
	root.AddCommand(
		newDemoCommand(),
		newReplayCommand(),
		newAdmitCommand(),
		newAuditCommand(),
		newPreflightCommand(),
		newFixCommand(),
		newExplainCommand(),
		newAllocateCommand(),
		newReportCommand(),
		newInstallCommand(),
		newServeCommand(),
		newApplyCommand(),
		newStatusCommand(),
		newVersionCommand(),
	)
	if isHelmPlugin() {
		// Helm keeps -n and --kube-context from a plugin's arguments, so any other command would reach the wrong cluster.
		root.ResetCommands()
		root.AddCommand(newPreflightCommand(), newExplainCommand(), newVersionCommand())
		root.Annotations, root.Example = map[string]string{cobra.CommandDisplayNameAnnotation: "helm vestige"}, "  helm vestige upgrade RELEASE CHART"
	}
	addBuiltIns(root)
	root.SetUsageFunc(withHeadings(root.UsageFunc()))
	return root
}

// oneArgument refuses any other number, and says what the argument is.
func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one %s", cmd.Name(), what)
		}
		return nil
	}
}
