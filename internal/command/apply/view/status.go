package view

import (
	"cmp"
	"fmt"
	"time"

	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/report"
)

// Statuses writes the releases that were found in a namespace, or in all if it is "".
func Statuses(page *report.Page, statuses []apply.Status, namespace string) {
	if len(statuses) == 0 {
		page.Line(page.Paint(report.Plain, "No release has been applied with 'vestige apply' in "+cmp.Or(namespace, "any namespace")+"."))
	}
	for i, s := range statuses {
		if i > 0 {
			page.Line()
		}
		status(page, s)
	}
}

// status writes a release's birth, conditions, history and remaining differences.
func status(page *report.Page, s apply.Status) {
	born := "born in " + s.BornIn
	if s.Adopted {
		born = "taken over at " + s.BornIn
	}
	page.Line(page.Paint(report.Bold, fmt.Sprintf("Release %s in %s: %s", s.Name, s.Namespace, s.Version)),
		page.Paint(report.Plain, ", "+born+", "+report.Count(len(s.Inventory), "object")))
	if s.Abandoned {
		page.Line(page.Paint(report.Red, "The last apply was killed or lost its connection; run it again."))
	}
	page.Line()
	for _, name := range [...]string{record.Available, record.Progressing, record.Failing} {
		c := s.Condition(name)
		page.Wrap(fmt.Sprintf("  %-11s  %-5s  ", name, report.Safe(string(c.Status))), report.Plain, c.Message)
	}
	page.Line()
	rows := [][]string{{"VERSION", "STATE", "STARTED", "ENDED"}}
	for _, entry := range s.History {
		ended := ""
		if entry.CompletionTime != nil {
			ended = entry.CompletionTime.Format(time.RFC3339)
		}
		if len(entry.AcceptedRisks) > 0 {
			ended += " (forced)"
		}
		rows = append(rows, []string{entry.Version, string(entry.State), entry.StartedTime.Format(time.RFC3339), ended})
	}
	page.Table("  ", rows)
	differences(page, s.Inventory)
}
