// Package view renders plans, progress and release records as text.
package view

import (
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/report"
)

// How much of one object a plan shows. JSON has the rest.
const (
	maxChanges = 12
	maxValue   = 60
)

// Plan writes what an apply will do, what it will leave, and what stops it.
func Plan(page *report.Page, plan *apply.Plan) {
	page.Line(page.Paint(report.Bold, fmt.Sprintf("Release %s in %s: %s", plan.Release, plan.Namespace, hop(plan))))
	if plan.Writes() {
		page.Line()
	}
	var kept []record.Item
	for _, s := range plan.Steps {
		if s.Action.Writes() {
			step(page, s)
		}
		if s.Action != apply.Blocked {
			kept = append(kept, record.Item{ID: s.ID, Kept: s.Kept})
		}
	}
	differences(page, kept)
	if len(plan.Unread) > 0 {
		heading(page, report.Red, "Not read")
	}
	for _, unread := range plan.Unread {
		page.Wrap("  ", report.Plain, unread.What+": "+unread.Why)
	}
	if len(plan.Notes) > 0 {
		heading(page, report.Bold, "Notes")
	}
	for _, note := range plan.Notes {
		page.Wrap("  ", report.Plain, note)
	}
	blockers(page, plan.Blockers)
	page.Line()
	page.Line(summary(plan))
}

func hop(plan *apply.Plan) string {
	switch {
	case plan.TakesOver:
		return "take over at " + plan.To
	case plan.From == "":
		return "install " + plan.To
	case plan.From != plan.To:
		return plan.From + " → " + plan.To
	case plan.Resumes:
		return "finish applying " + plan.To
	}
	return "stay at " + plan.To
}

func heading(page *report.Page, style report.Style, text string) {
	page.Line()
	page.Line(page.Paint(style, text))
}

func step(page *report.Page, s *apply.Step) {
	style := map[apply.Action]report.Style{apply.Create: report.Green, apply.Update: report.Yellow}[s.Action]
	if s.Action == apply.Delete || s.Action == apply.Recreate {
		style = report.Red
	}
	page.Line("  ", page.Paint(style, fmt.Sprintf("%-8s", s.Action)), "  ", page.Paint(report.Plain, s.String()))
	const indent = "              "
	if s.Note != "" {
		page.Wrap(indent, report.Dim, s.Note)
	}
	shown, more := words.First(s.Changes, maxChanges)
	for _, c := range shown {
		page.Line(indent, page.Paint(report.Plain, change(c)))
	}
	if more > 0 {
		page.Line(indent, page.Paint(report.Dim, words.More(more)+"; -o json has them all"))
	}
}

func change(c apply.Change) string {
	from, to := excerpts(finding.Text(c.From), finding.Text(c.To))
	sign, values := "~", from+" → "+to
	switch c.Op {
	case apply.Add:
		sign, values = "+", to
	case apply.Remove:
		sign, values = "-", from
	}
	text := sign + " " + c.Path.String() + ": " + values
	if c.Redacted {
		text = sign + " " + c.Path.String() + " (value hidden)"
	}
	if len(c.Overrides) > 0 {
		text += " (overrides " + strings.Join(c.Overrides, ", ") + ")"
	}
	return text
}

// excerpts shortens two values to the part where they begin to differ.
func excerpts(from, to string) (string, string) {
	a, b, same := []rune(from), []rune(to), 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	excerpt := func(text []rune) string {
		if same > maxValue/2 && max(len(a), len(b)) > maxValue {
			text = append([]rune("…"), text[same-maxValue/2:]...)
		}
		return finding.Clip(string(text), maxValue)
	}
	return excerpt(a), excerpt(b)
}

func differences(page *report.Page, items []record.Item) {
	first := true
	for _, item := range items {
		if len(item.Kept) == 0 {
			continue
		}
		if first {
			heading(page, report.Bold, "Kept, although a fresh install would differ")
		}
		first = false
		page.Line("  ", page.Paint(report.Plain, item.String()))
		for _, kept := range item.Kept {
			page.Wrap("    ", report.Dim, strings.TrimPrefix(kept.Path.String()+": "+kept.Reason, ": "))
		}
	}
}

func blockers(page *report.Page, all []apply.Blocker) {
	if len(all) > 0 {
		heading(page, report.Red, "Blocked")
	}
	for _, b := range all {
		if b.ID == (object.ID{}) {
			page.Wrap("  ", report.Plain, b.Reason)
			continue
		}
		where := ""
		if b.Location != nil {
			where = "  " + b.Location.String()
		}
		page.Line("  ", page.Paint(report.Plain, b.String()), page.Paint(report.Dim, where))
		page.Wrap("    ", report.Plain, b.Reason)
	}
}

func summary(plan *apply.Plan) string {
	var parts []string
	for _, count := range []struct {
		action apply.Action
		words  string
	}{
		{apply.Create, "to create"}, {apply.Update, "to update"}, {apply.Recreate, "to recreate"}, {apply.Delete, "to delete"},
		{apply.Unchanged, "unchanged"}, {apply.Keep, "left alone"}, {apply.Await, "to wait for"}, {apply.Blocked, "blocked"},
	} {
		if n := plan.Count(count.action); n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", count.words))
		}
	}
	text := strings.Join(parts, ", ") + "."
	if len(plan.Blockers) > 0 {
		text += " Nothing was written."
	}
	return text
}

// Outcome says where the release is and, even after a failure, how to get back what was removed.
func Outcome(page *report.Page, plan *apply.Plan) {
	if plan.Completed {
		page.Line(page.Paint(report.Plain, fmt.Sprintf("Release %s is at %s.", plan.Release, plan.To)))
	}
	if plan.UndoFile != "" {
		page.Line(page.Paint(report.Plain, "To restore what was removed: "+finding.Command("vestige", "fix", "undo", plan.UndoFile)))
	}
}
