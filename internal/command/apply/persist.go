package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// finalError is a verdict of vestige's own, which no waiting changes.
type finalError string

func (e finalError) Error() string { return string(e) }

func isPassing(err error) bool {
	_, final := errors.AsType[finalError](err)
	return !final && kube.MayPass(err)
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
			return fmt.Errorf("%s: %s", id, kube.Describe(id, err))
		}
		t.wait(lane, id, kube.Describe(id, err))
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
