package chart

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"text/template"
	"time"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
)

// Limits on one rendering of a chart. None goes by the clock, so a busy machine does not reach them sooner.
const (
	// maxSteps counts the rounds of loops and the calls of templates.
	maxSteps = 2_000_000
	// maxText bounds each string that a template builds, and the output as a whole.
	maxText   = manifest.MaxFileSize
	maxMemory = 256 << 20
	maxCPU    = 20 * time.Second
)

var (
	errSteps  = errors.New("rendering loops or calls templates more often than the limit of 2,000,000 times")
	errText   = fmt.Errorf("rendering makes more text than the limit of %d MiB", maxText>>20)
	errMemory = fmt.Errorf("rendering takes more memory than the limit of %d MiB", maxMemory>>20)
	errCPU    = fmt.Errorf("rendering takes more processor time than the limit of %s", maxCPU)
)

// renderFunc runs the engine, with these functions in the place of its own.
type renderFunc func(template.FuncMap) (map[string]string, error)

// secondTry lets one rendering at a time show whether the memory was its own.
var secondTry sync.Mutex

// guarded renders a chart within the limits. Paths gives the file of each template that the engine names.
// Stepped has the guard's steps in its templates. AsWritten, unless it is nil, lacks them, and runs only to word an error.
func guarded(funcs template.FuncMap, paths map[string]string, stepped, asWritten renderFunc) (map[string]string, error) {
	r := watch(funcs, stepped, maxCPU)
	if errors.Is(r.exceeded, errMemory) && !r.abandoned {
		// Go measures memory only for the whole process, so other work may have taken it.
		secondTry.Lock()
		runtime.GC()
		r = watch(funcs, stepped, maxCPU)
		runtime.GC()
		secondTry.Unlock()
	}
	if _, refused := errors.AsType[refusal](r.err); r.err != nil && !refused && asWritten != nil {
		// The engine's errors quote the template, which should read as its author wrote it.
		r = watch(funcs, asWritten, maxCPU)
	}
	switch {
	case r.exceeded != nil:
		return nil, faultAt(cmp.Or(paths[r.template], "templates"), 0, r.exceeded.Error()+"; look for a loop or a recursion without end, here or in what this includes")
	case r.err != nil:
		return nil, templateFault(r.err, paths)
	}
	return r.texts, nil
}

// outcome is how one run of the engine ended.
type outcome struct {
	texts map[string]string
	err   error
	// exceeded is the limit that was passed, and template the engine's name for the one that passed it.
	exceeded error
	template string
	// abandoned is set if the engine is still running, inside one function.
	abandoned bool
}

// guard is shared by the engine's goroutine and the one that watches it.
type guard struct {
	template atomic.Pointer[string]
	exceeded atomic.Pointer[error]
	// Only the engine's goroutine uses these.
	steps, depth int
}

// watch runs the engine in a goroutine of its own. A run that ends before the first tick is never measured.
func watch(funcs template.FuncMap, render renderFunc, cpuLimit time.Duration) outcome {
	g := &guard{}
	g.template.Store(new(string))
	funcs = g.funcs(funcs)
	done := make(chan outcome, 1)
	go func() {
		var r outcome
		defer func() {
			if cause := recover(); cause != nil {
				r.err = fmt.Errorf("rendering failed: %v", cause)
			}
			done <- r
		}()
		r.texts, r.err = render(funcs)
		g.checkOutput(r.texts)
	}()
	ticks := time.NewTicker(10 * time.Millisecond)
	defer ticks.Stop()
	var used usage
	for {
		select {
		case r := <-done:
			if limit := g.exceeded.Load(); limit != nil {
				return outcome{exceeded: *limit, template: *g.template.Load()}
			}
			return r
		case <-ticks.C:
		}
		used.update()
		switch {
		case g.exceeded.Load() != nil && (used.memory > 2*maxMemory || used.cpu > cpuLimit+time.Second):
			return outcome{exceeded: *g.exceeded.Load(), template: *g.template.Load(), abandoned: true}
		case used.memory > maxMemory:
			g.exceeded.CompareAndSwap(nil, &errMemory)
		case used.cpu > cpuLimit:
			g.exceeded.CompareAndSwap(nil, &errCPU)
		}
	}
}

// require ends the engine's goroutine if this or any other limit is passed. An error would do,
// but each level of a recursion quotes the one below, which takes memory by the square of its depth.
func (g *guard) require(within bool, limit *error) {
	if !within {
		g.exceeded.CompareAndSwap(nil, limit)
	}
	if g.exceeded.Load() != nil {
		runtime.Goexit()
	}
}

func (g *guard) checkOutput(texts map[string]string) {
	total, largest := 0, ""
	for name, text := range texts {
		total += len(text)
		if len(text) > len(texts[largest]) {
			largest = name
		}
	}
	if total > maxText {
		g.template.Store(&largest)
		g.require(false, &errText)
	}
}

// usage is what the process has taken since the first update.
type usage struct {
	cpu    time.Duration
	memory int64

	firstMemory int64
	lastCPU     time.Duration
	lastTime    time.Time
}

func (u *usage) update() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	memory, cpu, now := int64(samples[0].Value.Uint64()+samples[1].Value.Uint64()), processCPU(), time.Now()
	if u.lastTime.IsZero() {
		u.firstMemory = memory
	} else {
		// One goroutine can have used no more than the process did, and no more than the time that passed.
		u.cpu += min(cpu-u.lastCPU, now.Sub(u.lastTime))
	}
	u.memory, u.lastCPU, u.lastTime = memory-u.firstMemory, cpu, now
}
