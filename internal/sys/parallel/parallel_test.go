package parallel

import (
	"context"
	"errors"
	"slices"
	"testing"
)

func TestAnErrorSparesTheRest(t *testing.T) {
	broken := errors.New("broken")
	var done []int
	err := Each(t.Context(), 1, []int{1, 2, 3}, func(_ context.Context, n int) error {
		if done = append(done, n); n == 2 {
			return broken
		}
		return nil
	})
	if !errors.Is(err, broken) || !slices.Equal(done, []int{1, 2}) {
		t.Errorf("got %v after %v", err, done)
	}
}
