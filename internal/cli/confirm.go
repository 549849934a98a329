package cli

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// confirm asks a question, and fails unless the answer is yes.
func confirm(cmd *cobra.Command, question string) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "\n%s [y/N] ", question)
	answered := make(chan string, 1)
	// A read cannot be interrupted, so Ctrl-C must not wait for it.
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answered <- line
	}()
	select {
	case <-cmd.Context().Done():
		return cmd.Context().Err()
	case line := <-answered:
		if !strings.HasSuffix(line, "\n") {
			fmt.Fprintln(cmd.ErrOrStderr())
		}
		if answer := strings.ToLower(strings.TrimSpace(line)); answer == "y" || answer == "yes" {
			return nil
		}
		return errors.New("not confirmed, so nothing was written; answer y, or pass --yes")
	}
}
