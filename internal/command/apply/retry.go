package apply

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// finalError is a verdict of vestige's own, which no waiting changes.
type finalError string

func (e finalError) Error() string { return string(e) }

func isTransient(err error) bool {
	_, final := errors.AsType[finalError](err)
	return !final && kube.MayPass(err)
}

// retry repeats an attempt for as long as it fails in a way that may pass.
func (t *tracker) retry(ctx context.Context, lane string, id object.ID, attempt func(context.Context) error) error {
	return poll(ctx, func(ctx context.Context) (bool, error) {
		err := attempt(ctx)
		switch {
		case err == nil:
			t.wait(lane, id, "")
		case ctx.Err() != nil:
			return false, ctx.Err()
		case !isTransient(err):
			return false, fmt.Errorf("%s: %s", id, kube.Describe(id, err))
		default:
			t.wait(lane, id, kube.Describe(id, err))
		}
		return err == nil, nil
	})
}

// poll pauses briefly at first, as most waits are short, and never for long.
func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	backoff := wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.5, Cap: 2 * time.Second, Steps: math.MaxInt}
	return backoff.DelayFunc().Until(ctx, true, true, done)
}
