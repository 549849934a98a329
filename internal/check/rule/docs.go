package rule

import (
	"fmt"
	"strings"
)

// Commands names the commands that run the rule.
func (r Rule) Commands() string {
	switch r.Scope {
	case AgainstFresh:
		return "replay"
	case RealOnly:
		return "audit"
	case LastHop, EveryHop:
		if r.Type != "" {
			return "replay and audit --to, as " + string(r.Type)
		}
		return "replay, audit --to"
	default:
		return "replay, audit"
	}
}

// Markdown returns the rule's documentation, which also reads well as plain text.
func (r Rule) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "## %s\n\n%s. Severity: %s. Reported by: %s.\n\n%s\n\nFix: %s\n", r.ID, r.Title, r.Severity, r.Commands(), r.Why, r.Fix)
	given, failing := "Given this fresh install", "This cluster fails"
	if r.CheckHop != nil {
		given, failing = "After this release", "This one fails"
	}
	for _, example := range [...]struct{ title, text string }{{given, r.Fresh}, {failing, r.Failing}, {"This one passes", r.Passing}} {
		if example.text == r.Fresh && example.title != given {
			if r.CheckHop != nil {
				fmt.Fprintf(&b, "\n%s: the same template again.\n", example.title)
			}
			continue
		}
		if text := strings.TrimSpace(example.text); text != "" {
			fmt.Fprintf(&b, "\n%s:\n\n```yaml\n%s\n```\n", example.title, text)
		}
	}
	return b.String()
}

// Page returns docs/rules.md.
func Page() string {
	var b strings.Builder
	b.WriteString(`# Rules

Most rules check a whole cluster. ` + "`audit`" + ` reports a broken rule as a finding. ` + "`replay`" + ` reports one only if an upgraded cluster
breaks it and a fresh install does not. It is then a consequence of the findings that cause it, and they take on its severity.
The SCC rules run where the history is OpenShift's or holds SCCs, or with ` + "`--openshift`" + `.

Other rules check [what one upgrade does on the way](hops.md), and give findings of their own. Their examples show a chart's
template in two releases.

` + "`make docs`" + ` generates this page from the text that ` + "`vestige explain RULE`" + ` prints.

| Rule | Severity | What |
| --- | --- | --- |
`)
	rules := append(All(), Outcomes()...)
	for _, r := range rules {
		fmt.Fprintf(&b, "| [%s](#%[1]s) | %s | %s |\n", r.ID, r.Severity, r.Title)
	}
	for _, r := range rules {
		b.WriteString("\n" + r.Markdown())
	}
	return b.String()
}
