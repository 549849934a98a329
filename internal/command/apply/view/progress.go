package view

import (
	"fmt"
	"io"
	"time"

	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/report"
)

// countEvery is how often a lane that is getting on says how far it is.
const countEvery = 5 * time.Second

// Progress returns a function that logs a line when a lane ends, when it has a new reason to wait, and now and then in between.
func Progress(w io.Writer) func(apply.Progress) {
	last := map[string]time.Time{}
	return func(p apply.Progress) {
		if p.UndoFile != "" {
			fmt.Fprintln(w, report.Safe("undo file: "+p.UndoFile))
			return
		}
		now, line := time.Now(), p.Lane
		if p.Total > 0 {
			line += fmt.Sprintf(": %d/%d", p.Done, p.Total)
		}
		if last[p.Lane].IsZero() {
			last[p.Lane] = now
		}
		switch {
		case p.Kept != "":
			line += ": keeping " + p.Kept
		case p.Waiting != "":
			line += ", waiting for " + p.Waiting
		case p.Done == p.Total:
			line += " done"
		case now.Sub(last[p.Lane]) < countEvery:
			return
		}
		last[p.Lane] = now
		fmt.Fprintln(w, report.Safe(line))
	}
}
