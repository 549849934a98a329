package manual

import (
	"regexp"
	"strings"
	"testing"
)

// isOutput reports whether a block claims to be what the sh block before it prints.
func (b block) isOutput() bool {
	return b.language == "text" || b.language == "diff" || b.language == "json"
}

// shows reports whether a block is the whole of an output, less its marked cuts: … alone on a line
// stands for any lines, and within a line for any text.
func (b block) shows(output string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(strings.TrimSpace(b.text)) {
		line = strings.TrimRight(line, " \n")
		if strings.TrimSpace(line) == "…" {
			pattern.WriteString(`(.*\n)*`)
			continue
		}
		pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + ` *\n`)
	}
	return strings.Trim(b.text, "… \n") != "" && regexp.MustCompile(`^`+pattern.String()+`$`).MatchString(strings.TrimSpace(output)+"\n")
}

func TestAnOutputIsShownWholeOrWithMarkedCuts(t *testing.T) {
	const output = "HIGH  2 findings\n  web (a.yaml)\n\n  db\nFailed.\n"
	for text, want := range map[string]bool{
		output:                               true,
		"HIGH  2 findings\n  …\nFailed.\n":   true,
		"…\n  web (…)\n…\n":                  true,
		"HIGH  2 findings\n":                 false,
		"  db\nFailed.\n":                    false,
		"HIGH  3 findings\n…\n":              false,
		"HIGH  2 findings\n  web …\nFailed.": false,
		"…\n  db\n  web (a.yaml)\n…\n":       false,
		"…\n  web (a.yam.)\n…\n":             false,
		"…\n":                                false,
	} {
		if got := (block{"text", text}).shows(output); got != want {
			t.Errorf("got %v, want %v for:\n%s", got, want, text)
		}
	}
}
