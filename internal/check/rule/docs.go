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
