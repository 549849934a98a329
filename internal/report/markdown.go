package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

// What keeps the Markdown short. GitHub refuses a comment over 65,536 characters.
const (
	markdownFull     = 5
	markdownRows     = 20
	markdownText     = 400
	markdownListSize = 7_000
)

type markdownReport struct {
	strings.Builder
	*outline
}

func writeMarkdown(w io.Writer, o *outline) error {
	m := markdownReport{outline: o}
	m.printf("### vestige: %s\n\n%s %s\n", prose(m.headline()), prose(m.verdict()), prose(scope(o.Report)))
	if advice := m.bumpAdvice(); advice != "" {
		m.printf("\n%s\n", prose(advice))
	}
	m.installs()
	m.unread()
	var listed []*finding.Finding
	for _, g := range byCause(m.listed()) {
		listed = append(listed, g.findings...)
	}
	full := listed
	if !m.all {
		full = listed[:min(len(listed), markdownFull)]
	}
	for _, f := range full {
		m.finding(f)
	}
	m.folded(Count(len(listed)-len(full), "more finding"), m.rows(listed[len(full):]))
	for _, by := range suppressors() {
		m.folded(fmt.Sprint(len(m.suppressed[by]), " ", suppressorText(by)), m.rows(m.suppressed[by]))
	}
	var unknown, notices []string
	for _, u := range o.Unknown {
		unknown = append(unknown, prose(u.What+": "+u.Why))
	}
	for _, notice := range o.Notices {
		notices = append(notices, prose(notice))
	}
	m.folded(fmt.Sprint(len(unknown), " unknown"), unknown)
	m.folded(Count(len(notices), "notice"), notices)
	_, err := io.WriteString(w, m.String())
	return err
}

func (m *markdownReport) printf(format string, args ...any) { fmt.Fprintf(&m.Builder, format, args...) }

func markdownHeading(f *finding.Finding) string {
	name := code(subject(f))
	if f.Message != "" {
		name += ":"
	}
	return fmt.Sprintf("**%s** %s %s", f.Severity, name, prose(difference(f, valueLimit)))
}

func (m *markdownReport) finding(f *finding.Finding) {
	item := func(label, markdown string) {
		if markdown != "" {
			m.printf("- **%s:** %s\n", label, markdown)
		}
	}
	m.printf("\n%s\n\n", markdownHeading(f))
	if position, ok := m.location(f); ok {
		item("Where", code(position.String()))
	}
	item("Install", code(f.Install))
	item("With", code(f.Flags()))
	item("Error", code(f.Error))
	item("Clusters", prose(m.affected(f)))
	item("Route", prose(route(f.Via, m.releases)))
	item("Cause", prose(cause(f)))
	item("Note", prose(strings.Join(m.notes(f), " ")))
	if n := len(f.Consequences); n == 1 {
		item("Consequence", prose(consequenceText(f.Consequences[0])))
	} else if n > 1 {
		item(fmt.Sprint("First of ", n, " consequences"), prose(consequenceText(f.Consequences[0])))
	}
	item("Fix", prose(f.Fix.Summary))
	// A command that is cut short is worse than none.
	if len(Safe(f.Fix.Command)) <= markdownText {
		item("Command, which "+commandEffect(f.Fix), code(f.Fix.Command))
	}
	item("ID", code(tag(f)))
}

func (m *markdownReport) rows(findings []*finding.Finding) []string {
	var rows []string
	for _, f := range findings {
		row := markdownHeading(f)
		if len(f.BornIn) > 0 {
			row += prose("; " + m.affected(f))
		}
		if f.Install != "" {
			row += "; install " + code(f.Install)
		}
		if flags := f.Flags(); flags != "" {
			row += "; with " + code(flags)
		}
		if condition := only(f); condition != "" {
			row += prose("; " + condition)
		}
		if f.Suppressed != nil && f.Suppressed.By == finding.Waiver {
			row += prose("; reason: " + f.Suppressed.Reason)
		}
		rows = append(rows, row)
	}
	return rows
}

// folded writes a list that opens on a click.
func (m *markdownReport) folded(title string, items []string) {
	if len(items) == 0 {
		return
	}
	m.printf("\n<details><summary>%s</summary>\n\n", title)
	m.list(items)
	m.printf("\n</details>\n")
}

// unread is not folded, since the verdict rests on it.
func (m *markdownReport) unread() {
	var items []string
	for _, u := range m.Unread {
		items = append(items, code(u.What)+": "+prose(u.Why))
	}
	if len(items) > 0 {
		m.printf("\n**Could not be read:**\n\n")
		m.list(items)
	}
}

func (m *markdownReport) list(items []string) {
	start := m.Len()
	for i, item := range items {
		if !m.all && (i == markdownRows || m.Len()-start+len(item) > markdownListSize) {
			m.printf("- … %s; the JSON report holds all\n", words.More(len(items)-i))
			break
		}
		m.printf("- %s\n", item)
	}
}

// prose escapes text. A word that a forge would turn into a link or a mention,
// whatever is escaped in it, becomes code.
func prose(text string) string {
	words := strings.Split(finding.Clip(Safe(text), markdownText), " ")
	for i, word := range words {
		if strings.ContainsAny(word, "@#") || strings.Contains(word, "://") || strings.Contains(strings.ToLower(word), "www.") {
			words[i] = code(word)
			continue
		}
		var b strings.Builder
		for _, r := range word {
			switch {
			case r == '<':
				b.WriteString("&lt;")
			case r == '&':
				b.WriteString("&amp;")
			case strings.ContainsRune("\\`*_[]>|~$", r):
				b.WriteString(`\` + string(r))
			default:
				b.WriteRune(r)
			}
		}
		words[i] = b.String()
	}
	return strings.Join(words, " ")
}

// code fences text with more backticks than it holds in a row.
func code(text string) string {
	text = finding.Clip(Safe(text), markdownText)
	if !strings.Contains(text, "`") {
		if text == "" {
			return ""
		}
		return "`" + text + "`"
	}
	runs := strings.FieldsFunc(text, func(r rune) bool { return r != '`' })
	fence := slices.Max(runs) + "`"
	return fence + " " + text + " " + fence
}
