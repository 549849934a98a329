package allocator

import (
	"errors"
	"fmt"
	"time"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

// ErrBusy means that the allocation has no room for another reservation until some expire.
var ErrBusy = errors.New("too many UID ranges are reserved for namespaces that have not appeared; try again shortly")

// ExhaustedError means that the pool has no free block.
type ExhaustedError struct{ Pool uidrange.Pool }

func (e *ExhaustedError) Error() string {
	return fmt.Sprintf("uid range exceeded: the pool %s is exhausted, with all %d blocks in use; "+
		"delete a namespace, or give vestige a larger --uid-pool", e.Pool, e.Pool.Len())
}

// OverlapError means that a preset range shares IDs with another namespace's.
type OverlapError struct {
	Range, Other uidrange.Block
	Namespace    string
	// ReservedUntil is set if the other namespace has not been stored.
	ReservedUntil time.Time
}

func (e *OverlapError) Error() string {
	owner := fmt.Sprintf("namespace %q", e.Namespace)
	if e.Namespace == "" {
		owner = "a new namespace"
	}
	if !e.ReservedUntil.IsZero() {
		owner = fmt.Sprintf("%s (reserved until %s)", owner, e.ReservedUntil.UTC().Format(time.RFC3339))
	}
	return fmt.Sprintf("the UID range %s overlaps %s of %s; choose another, or leave it out to have one allocated",
		e.Range, e.Other, owner)
}
