// Package progress lets long work say how far it is, to whoever watches its context.
package progress

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// Watcher holds the tasks that are under way. The zero value is ready.
type Watcher struct {
	// Idle, if set, is called when the last task has ended, before the work goes on.
	Idle func()

	mutex sync.Mutex
	tasks []*Task
}

type contextKey struct{}

// Watch returns a context whose tasks the watcher sees.
func (w *Watcher) Watch(ctx context.Context) context.Context {
	return context.WithValue(ctx, contextKey{}, w)
}

// Status describes the outermost task that counts its steps, or else the outermost; "" if there is none.
func (w *Watcher) Status() string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, t := range w.tasks {
		if t.total > 0 {
			return fmt.Sprintf("%s: %d of %d", t.what, t.done.Load(), t.total)
		}
	}
	if len(w.tasks) == 0 {
		return ""
	}
	return w.tasks[0].what
}

// Task is a piece of work, during which nothing else may be printed. It is safe for concurrent use.
type Task struct {
	watcher *Watcher
	what    string
	total   int
	done    atomic.Int64
}

// Begin starts a task of so many steps; 0 if they are not known.
func Begin(ctx context.Context, what string, total int) *Task {
	w, _ := ctx.Value(contextKey{}).(*Watcher)
	t := &Task{watcher: w, what: what, total: total}
	if w != nil {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.tasks = append(w.tasks, t)
	}
	return t
}

// Step counts one step as done.
func (t *Task) Step() { t.done.Add(1) }

// End ends the task, whether or not its steps are done.
func (t *Task) End() {
	w := t.watcher
	if w == nil {
		return
	}
	w.mutex.Lock()
	w.tasks = slices.DeleteFunc(w.tasks, func(other *Task) bool { return other == t })
	idle := len(w.tasks) == 0
	w.mutex.Unlock()
	if idle && w.Idle != nil {
		w.Idle()
	}
}
