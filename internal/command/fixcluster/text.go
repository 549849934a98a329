package fixcluster

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/report"
)

// lines is a page that sets its sections apart.
type lines struct {
	*report.Page
	begun bool
}

func (l *lines) add(format string, args ...any) {
	l.Line(l.Paint(report.Plain, fmt.Sprintf(format, args...)))
	l.begun = true
}

// WriteText prints the summary for people.
func (s *Summary) WriteText(page *report.Page) error {
	out := lines{Page: page}
	for _, notice := range s.Notices {
		out.add("%s", notice)
	}
	for _, section := range []struct {
		outcome guard.Outcome
		title   string
	}{{guard.Done, "Done"}, {guard.Planned, "Planned (each passed a dry run)"}, {guard.NotNeeded, "No change needed"}, {guard.LeftAlone, "Withheld"}} {
		if s.count(section.outcome) > 0 {
			out.heading(section.title)
		}
		for _, step := range s.Changes {
			if step.Outcome == section.outcome {
				out.step(step, s.Undo)
			}
		}
	}
	out.skipped(s.Skipped)
	out.restarts(s.Restart)
	for i, unknown := range s.Unknown {
		if i == 0 {
			out.heading("Unknown")
		}
		out.add("  %s: %s", unknown.What, unknown.Why)
	}
	out.Unread(s.Unread)
	out.begun = out.begun || len(s.Unread) > 0
	out.gap()
	out.add("%s", s.verdict())
	return page.Flush()
}

func (l *lines) gap() {
	if l.begun {
		l.add("")
	}
}

func (l *lines) heading(title string) {
	l.gap()
	l.Line(l.Paint(report.Bold, title+":"))
	l.begun = true
}

func (l *lines) step(step Step, undo bool) {
	verb := string(step.Action)
	if undo {
		verb = map[guard.Action]string{guard.Remove: "restore", guard.Set: "restore", guard.Adopt: "disown", guard.Delete: "create"}[step.Action]
	}
	because := func(reason string) string {
		if undo || reason == "" {
			return ""
		}
		return " (" + reason + ")"
	}
	l.add("  %-7s %s%s", verb, step.ID, because(step.Reason))
	for _, field := range step.Fields {
		l.add("          %s%s%s", field.Path, describeField(field, step.Action == guard.Set, undo), because(field.Reason))
	}
	if len(step.Owns) > 0 {
		owner := step.Manager + " as the owner of " + report.Count(len(step.Owns), "field")
		if step.Former != "" {
			owner += ", in place of " + step.Former
		}
		l.add("          %s", owner)
	}
	if step.Why != "" {
		l.add("          why not: %s", step.Why)
	}
}

// describeField words what follows a field's path: the value that goes, or the one that comes.
func describeField(field guard.Field, set, undo bool) string {
	text := func(value any) string { return finding.Clip(finding.Text(value), 200) }
	had, _ := field.Value.([]any)
	kept, _ := field.Replacement.([]any)
	dropped := object.MissingFrom(kept, had)
	switch {
	case set && field.Replacement == nil && undo == (field.Value == nil):
		return " is removed"
	case field.Replacement == nil && field.Value == nil:
		return ""
	case field.Replacement == nil:
		return " = " + text(field.Value)
	case field.Value == nil:
		return " = " + text(field.Replacement)
	case len(dropped) == 1 && len(kept) == len(had)-1:
		return " without " + text(dropped[0])
	}
	return " = " + text(field.Replacement) + ", in place of " + text(field.Value)
}

// skipped groups by reason, and lists no more than a screen of each.
func (l *lines) skipped(skips []Skip) {
	const shown = 10
	var reasons []string
	byReason := map[string][]Skip{}
	for _, skip := range skips {
		if byReason[skip.Why] == nil {
			reasons = append(reasons, skip.Why)
		}
		byReason[skip.Why] = append(byReason[skip.Why], skip)
	}
	for _, why := range reasons {
		reason, command, hasCommand := strings.Cut(why, beforeCommand)
		l.heading("Not repaired, because " + reason)
		listed, more := words.First(byReason[why], shown)
		for _, skip := range listed {
			l.add("  %s  %s", skip.Finding, strings.TrimSpace(skip.String()+" "+skip.Path.String()))
		}
		if more > 0 {
			l.add("  … %s; -o json lists them", words.More(more))
		}
		if hasCommand {
			l.add("  $ %s", command)
		}
	}
}

func (l *lines) restarts(list []Restart) {
	if len(list) > 0 {
		l.heading("These pods were admitted during the bypass, and need a restart once it has ended")
	}
	for _, r := range list {
		l.add("  %s: %s", r.ID, strings.Join(r.Pods, ", "))
		l.add("    %s", cmp.Or(r.Command, "No controller owns it: delete it and create it again."))
	}
}

func (s *Summary) verdict() string {
	done, planned := s.count(guard.Done), s.count(guard.Planned)
	var text string
	switch {
	case planned > 0 && !s.Applied && s.Undo:
		text = report.Count(planned, "change") + " would be undone. Nothing was written."
	case planned > 0 && !s.Applied && len(s.Unread) > 0:
		text = report.Count(planned, "change") + " planned. Nothing was written. Some input could not be read, so --apply also needs --allow-incomplete."
	case planned > 0 && !s.Applied:
		text = report.Count(planned, "change") + " planned. Nothing was written; add --apply to carry out the plan."
	case done > 0 && s.Undo:
		text = report.Count(done, "change") + " undone."
	case done > 0:
		text = report.Count(done, "change") + " made."
	default:
		text = "Nothing was changed."
	}
	if withheld := s.count(guard.LeftAlone); withheld > 0 {
		text += fmt.Sprintf(" %d withheld.", withheld)
	}
	if s.UndoFile != "" {
		text += " To undo: " + finding.Command("vestige", "fix", "undo", s.UndoFile)
	}
	return text
}
