package allocator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	attemptTimeout = 20 * time.Second
	maxYield       = time.Second
)

// change is applied to the allocation once per attempt to write it. If it fails, it has reserved nothing.
type change func(context.Context, *transaction) error

type waiter struct {
	apply     change
	abandoned func() bool
	done      chan error
}

// batcher gives all the changes that wait at one moment a single write, so that replicas compete
// for the allocation but requests do not.
type batcher struct {
	begin func(context.Context) (*transaction, error)

	mu      sync.Mutex
	queue   []waiter
	running bool
}

// do returns once the change has been written or refused. It may still be applied after ctx has ended.
func (b *batcher) do(ctx context.Context, apply change) error {
	w := waiter{apply: apply, abandoned: func() bool { return ctx.Err() != nil }, done: make(chan error, 1)}
	b.mu.Lock()
	b.queue = append(b.queue, w)
	if !b.running {
		b.running = true
		go b.drain(context.WithoutCancel(ctx))
	}
	b.mu.Unlock()

	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("waiting to reserve a UID range: %w", ctx.Err())
	}
}

func (b *batcher) drain(ctx context.Context) {
	for batch := b.next(nil); len(batch) > 0; batch = b.next(batch) {
		start := time.Now()
		verdicts, err := b.attempt(ctx, batch)
		if lostRace(err) {
			continue
		}
		backlog := b.hasQueue()
		for i, w := range batch {
			if err != nil {
				w.done <- err
			} else {
				w.done <- verdicts[i]
			}
		}
		batch = nil
		// The winner of a race is the first to read again, so without a pause a busy replica
		// would win every time.
		if backlog {
			time.Sleep(rand.N(min(time.Since(start), maxYield) + 1))
		}
	}
}

func (b *batcher) hasQueue() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.queue) > 0
}

// next adds the queue to the changes that are to be retried. If there are none, the drain has ended.
func (b *batcher) next(retry []waiter) []waiter {
	b.mu.Lock()
	defer b.mu.Unlock()
	batch := slices.DeleteFunc(append(retry, b.queue...), func(w waiter) bool { return w.abandoned() })
	b.queue, b.running = nil, len(batch) > 0
	return batch
}

func (b *batcher) attempt(ctx context.Context, batch []waiter) ([]error, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	tx, err := b.begin(ctx)
	if err != nil {
		return nil, err
	}
	verdicts := make([]error, len(batch))
	for i, w := range batch {
		verdicts[i] = w.apply(ctx, tx)
	}
	return verdicts, tx.commit(ctx)
}
