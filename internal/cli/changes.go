package cli

import (
	"io"

	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/report"
)

// printChanges writes a diff: byte for byte into a file or pipe, so that it applies, and made safe on a terminal.
func printChanges(w io.Writer, changes []edit.Change) error {
	for _, change := range changes {
		diff := change.Diff()
		if terminal(w).Width > 0 {
			diff = report.SafeLines(diff)
		}
		if _, err := io.WriteString(w, diff); err != nil {
			return err
		}
	}
	return nil
}
