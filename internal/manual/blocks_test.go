package manual

import (
	"io"
	"regexp"
	"strings"

	"github.com/vestige-k8s/vestige/internal/cli"
)

// block is a fenced block of a page, or the examples of a --help.
type block struct{ language, text string }

func blocks(page string) (found []block) {
	for _, match := range regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$").FindAllStringSubmatch(page, -1) {
		found = append(found, block{match[1], match[2]})
	}
	return found
}

// lines returns the commands of a shell block, without comments.
func (b block) lines() (lines []string) {
	text := regexp.MustCompile(`(?m) *\\\n *|(^| +)# .*$`).ReplaceAllString(b.text, " ")
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// shown returns the blocks of each page, and the examples of each command's --help.
func shown(pages map[string]string) map[string][]block {
	all := map[string][]block{}
	for name, page := range pages {
		all[name] = blocks(page)
	}
	// This page is the --help texts again.
	delete(all, "docs/commands.md")
	for _, cmd := range commands(cli.NewRoot(io.Discard)) {
		all[cmd.CommandPath()] = []block{{"sh", cmd.Example}}
	}
	return all
}
