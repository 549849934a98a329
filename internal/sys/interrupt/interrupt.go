// Package interrupt ends the process soon after Ctrl-C, even if it is inside work that takes no
// context: a chart's template, a parser, a read from a pipe. Work that must not be cut off holds
// the process back.
package interrupt

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// grace is how long a command that holds nothing gets to return by itself.
const grace = 500 * time.Millisecond

// process is a global because signals and exiting are.
var process holds

// Notify returns a context that the first signal cancels. If the process then lingers while nothing
// holds it, exit is called. A second signal ends the process at once.
// Call done when the command has returned.
func Notify(exit func()) (_ context.Context, done func()) {
	ctx, stop := signal.NotifyContext(context.Background(), signals()...)
	context.AfterFunc(ctx, func() {
		stop()
		process.whenIdle(func() { time.Sleep(grace) }, exit)
	})
	return ctx, func() {
		process.hold() // The command has its own exit status now.
		stop()
	}
}

func signals() []os.Signal {
	// Listening for a hang-up would undo nohup.
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// Hold keeps the process alive past an interrupt until release is called. The holder must itself
// end promptly once its context does.
func Hold() (release func()) { return process.hold() }

// Shield is Hold for the owner of other processes, which would outlive it: not even a second
// signal or a closed pipe ends the process.
func Shield() (release func()) {
	swallowed := make(chan os.Signal, 1)
	signal.Notify(swallowed, append(signals(), syscall.SIGPIPE)...)
	held := Hold()
	return func() {
		held()
		signal.Stop(swallowed)
	}
}

type holds struct {
	mu           sync.Mutex
	begun, ended int
}

func (h *holds) hold() (release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.begun++
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.ended++
	}
}

// whenIdle calls exit after the first pause during which nothing was held, so that a holder has
// time to print its outcome. No hold begins while exit runs.
func (h *holds) whenIdle(pause, exit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for {
		ended := h.ended
		h.mu.Unlock()
		pause()
		h.mu.Lock()
		if h.begun == ended {
			exit()
			return
		}
	}
}
