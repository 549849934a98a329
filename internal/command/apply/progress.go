package apply

import (
	"maps"
	"slices"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

// Progress is how one lane stands.
type Progress struct {
	Lane string
	// Done of Total objects are applied and ready.
	Done, Total int
	// Waiting names an object that holds the lane up, with its own message.
	Waiting string
	// Kept names an object that was to be deleted, and why it stays.
	Kept string
	// UndoFile is set, and nothing else, when that file is first written.
	UndoFile string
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
	for _, id := range slices.SortedFunc(maps.Keys(t.waiting), object.ID.Compare) {
		lines = append(lines, id.String()+": "+t.waiting[id])
	}
	return words.Shorten(lines, shown)
}
