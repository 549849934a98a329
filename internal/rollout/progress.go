package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vestige-k8s/vestige/internal/object"
)

// Progress is how one lane stands.
type Progress struct {
	Lane string
	// Done of Total objects are applied and ready.
	Done, Total int
	// Waiting names an object that holds the lane up, with its own message.
	Waiting string
}

// tracker knows what is done and what is waited for. It is safe for concurrent use.
type tracker struct {
	mu      sync.Mutex
	report  func(Progress)
	lanes   map[string]*Progress
	waiting map[object.ID]string
}

func newTracker(report func(Progress)) *tracker {
	return &tracker{report: report, lanes: map[string]*Progress{}, waiting: map[object.ID]string{}}
}

func (t *tracker) tell(p Progress) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report(p)
}

func (t *tracker) lane(name string) *Progress {
	if t.lanes[name] == nil {
		t.lanes[name] = &Progress{Lane: name}
	}
	return t.lanes[name]
}

// expect adds objects to a lane, before any lane starts.
func (t *tracker) expect(lane string, objects int) { t.lane(lane).Total += objects }

func (t *tracker) finish(lane string, id object.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.waiting, id)
	t.lane(lane).Done++
	t.report(*t.lane(lane))
}

// wait notes why an object holds its lane up; "" if it no longer does.
func (t *tracker) wait(lane string, id object.ID, message string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if message == "" {
		delete(t.waiting, id)
	} else if t.waiting[id] != message {
		t.waiting[id] = message
		p := *t.lane(lane)
		p.Waiting = id.String() + ": " + message
		t.report(p)
	}
}

func (t *tracker) finished() (done int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.lanes {
		done += p.Done
	}
	return done
}

func (t *tracker) waits() []string {
	const shown = 20
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	for i, id := range slices.SortedFunc(maps.Keys(t.waiting), object.ID.Compare) {
		if i == shown {
			return append(lines, fmt.Sprintf("and %d more", len(t.waiting)-shown))
		}
		lines = append(lines, id.String()+": "+t.waiting[id])
	}
	return lines
}

// persist repeats an attempt for as long as it fails in a way that may pass.
func (t *tracker) persist(ctx context.Context, lane string, id object.ID, attempt func(context.Context) error) error {
	for pause := (backoff{}); ; {
		err := attempt(ctx)
		switch {
		case err == nil:
			t.wait(lane, id, "")
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !isPassing(err):
			return fmt.Errorf("%s: %s", id, describe(id, err))
		}
		t.wait(lane, id, describe(id, err))
		if err := pause.sleep(ctx); err != nil {
			return err
		}
	}
}

// backoff pauses briefly at first, as most waits are short, and never for long.
type backoff struct{ last time.Duration }

func (b *backoff) sleep(ctx context.Context) error {
	b.last = min(max(b.last*3/2, 20*time.Millisecond), 2*time.Second)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(b.last):
		return nil
	}
}
