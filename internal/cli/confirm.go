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
	line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if !strings.HasSuffix(line, "\n") {
		fmt.Fprintln(cmd.ErrOrStderr())
	}
	if answer := strings.ToLower(strings.TrimSpace(line)); answer == "y" || answer == "yes" {
		return cmd.Context().Err()
	}
	return errors.New("not confirmed, so nothing was written; answer y, or pass --yes")
}
