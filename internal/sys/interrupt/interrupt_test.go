package interrupt

import (
	"strings"
	"testing"
)

func TestExitWaitsForAWholePauseWithNothingHeld(t *testing.T) {
	for name, c := range map[string]struct {
		heldAtSignal int
		// during says what happens in each pause: + begins a hold and - ends one.
		during []string
		pauses int
	}{
		"nothing is held":              {pauses: 1},
		"a hold outlasts two pauses":   {heldAtSignal: 1, during: []string{"", "", "-"}, pauses: 4},
		"a short write fits in one":    {during: []string{"+-"}, pauses: 2},
		"one hold begins as one ends":  {heldAtSignal: 1, during: []string{"-+", "-"}, pauses: 3},
		"a write inside a longer hold": {heldAtSignal: 1, during: []string{"+-", "", "-"}, pauses: 4},
	} {
		t.Run(name, func(t *testing.T) {
			var h holds
			var releases []func()
			play := func(events string) {
				for _, event := range events {
					if event == '+' {
						releases = append(releases, h.hold())
					} else {
						releases[0]()
						releases = releases[1:]
					}
				}
			}
			play(strings.Repeat("+", c.heldAtSignal))
			pauses, exitedAfter := 0, 0
			h.whenIdle(func() {
				if pauses < len(c.during) {
					play(c.during[pauses])
				}
				pauses++
			}, func() { exitedAfter = pauses })
			if exitedAfter != c.pauses {
				t.Errorf("exited after %d pauses, want %d", exitedAfter, c.pauses)
			}
		})
	}
}
