package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/vestige-k8s/vestige/internal/core/progress"
)

// withProgress shows on a terminal what a command is doing, once it has run for a second.
func withProgress(ctx context.Context, terminal *os.File) (_ context.Context, stop func()) {
	if !term.IsTerminal(int(terminal.Fd())) || os.Getenv("TERM") == "dumb" {
		return ctx, func() {}
	}
	line := newStatusLine(terminal)
	running, stop := context.WithCancel(ctx)
	go func() {
		for wait := time.Second; ; wait = 100 * time.Millisecond {
			select {
			case <-running.Done():
				return
			case <-time.After(wait):
				line.draw()
			}
		}
	}()
	return line.watcher.Watch(ctx), stop
}

// statusLine is one line that is drawn over itself, and erased before anything else is printed.
type statusLine struct {
	watcher progress.Watcher
	out     io.Writer

	mutex sync.Mutex
	shown string
}

func newStatusLine(out io.Writer) *statusLine {
	l := &statusLine{out: out}
	l.watcher.Idle = l.draw
	return l
}

func (l *statusLine) draw() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	status := l.watcher.Status()
	if status != l.shown {
		fmt.Fprintf(l.out, "%-*s\r", len(l.shown), status)
	}
	l.shown = status
}
