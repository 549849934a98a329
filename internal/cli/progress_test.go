package cli

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/progress"
)

func TestTheStatusLineCountsAndIsErased(t *testing.T) {
	var out strings.Builder
	line := newStatusLine(&out)
	ctx := line.watcher.Watch(t.Context())
	progress.Begin(ctx, "Quick", 1).End()
	outer := progress.Begin(ctx, "Open", 0)
	inner := progress.Begin(ctx, "Read", 2)
	inner.Step()
	line.draw()
	inner.End()
	line.draw()
	outer.End()
	if want := "Read: 1 of 2\rOpen        \r    \r"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
