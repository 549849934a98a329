package explore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/words"
)

func (e *explorer) summary(tried []probe, reused bool) string {
	parts := tally(tried)
	if reused {
		parts = append(parts, "--reuse-values")
	}
	if len(parts) == 0 {
		return ""
	}
	return fmt.Sprintf("also tried %s from %s", inWords(parts), e.from.Name)
}

// notices say what was not tried.
func (e *explorer) notices(tried, untried []probe) (notices []string) {
	if len(untried) > 0 {
		const shown = 5
		var names []string
		for _, p := range untried {
			names = append(names, p.name)
		}
		notices = append(notices, fmt.Sprintf("Not tried, past the limit of %d: %s (%s). To try all, pass --explore-limit %d.",
			len(tried), inWords(tally(untried)), words.List(names, shown), len(tried)+len(untried)))
	}
	slices.Sort(e.skipped)
	return append(notices, words.Shorten(slices.Compact(e.skipped), 3)...)
}

// tally counts probes by kind.
func tally(probes []probe) (parts []string) {
	counts := map[Kind]int{}
	for _, p := range probes {
		counts[p.kind]++
	}
	for _, kind := range [...]struct {
		Kind
		noun string
	}{{Toggles, "toggle"}, {together, "combination"}, {Keys, "key"}, {CI, "ci file"}} {
		if n := counts[kind.Kind]; n == 1 {
			parts = append(parts, "1 "+kind.noun)
		} else if n > 1 {
			parts = append(parts, fmt.Sprintf("%d %ss", n, kind.noun))
		}
	}
	if counts[Name] > 0 {
		parts = append(parts, "another release name")
	}
	return parts
}

func inWords(parts []string) string {
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return strings.Join(parts, "")
}
