package allocator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	internalv1 "github.com/openshift/api/securityinternal/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
)

// transaction is one read, change and conditional write of the allocation.
//
// A range is always covered by a reservation, by a stored namespace or by both, because a
// reservation is dropped only once its namespace has been seen or can no longer be stored. So the
// allocation, together with a list of namespaces made after it was read, shows every range in use,
// and the write succeeds only if no other replica has reserved anything since.
type transaction struct {
	*allocation
	a      *Allocator
	stored *internalv1.RangeAllocation
	now    time.Time
	// listed is nil until the namespaces have been listed.
	listed    []holder
	collected int
}

func (a *Allocator) begin(ctx context.Context) (*transaction, error) {
	tx := &transaction{a: a, stored: &internalv1.RangeAllocation{}, now: a.now()}
	err := a.client.Get(ctx, client.ObjectKey{Name: names.RangeAllocation}, tx.stored)
	switch {
	case apierrors.IsNotFound(err):
		tx.allocation = newAllocation(a.pool)
	case err != nil:
		return nil, fmt.Errorf("reading RangeAllocation %s: %w", names.RangeAllocation, err)
	default:
		if tx.allocation, err = decode(tx.stored, a.pool); err != nil {
			return nil, fmt.Errorf("RangeAllocation %s: %w; use the pool that it names, or stop every replica "+
				"and delete it, and it will be rebuilt from the namespaces", names.RangeAllocation, err)
		}
	}
	a.watched.markIn(tx.allocation)
	tx.Reservations = slices.DeleteFunc(tx.Reservations, func(r reservation) bool {
		return r.Expires <= tx.now.Unix() || a.watched.fulfilled(r)
	})
	return tx, nil
}

// beginWrite is begin, but rebuilds a missing allocation without relying on the informer.
func (a *Allocator) beginWrite(ctx context.Context) (*transaction, error) {
	tx, err := a.begin(ctx)
	if err != nil || tx.stored.ResourceVersion != "" {
		return tx, err
	}
	holders, err := tx.holders(ctx)
	if err != nil {
		return nil, err
	}
	for _, h := range holders {
		tx.mark(h.block)
	}
	tx.Cursor = tx.taken.BitLen() % tx.pool.Len()
	return tx, nil
}

// commit writes the allocation if it has changed. It fails as lostRace if another replica wrote first.
func (tx *transaction) commit(ctx context.Context) error {
	next, err := tx.encode(tx.stored)
	switch {
	case err != nil:
	case next.ResourceVersion == "":
		err = tx.a.client.Create(ctx, next)
	case !slices.Equal(next.Data, tx.stored.Data) || !maps.Equal(next.Annotations, tx.stored.Annotations):
		err = tx.a.client.Update(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("writing RangeAllocation %s: %w", names.RangeAllocation, err)
	}
	m := tx.a.metrics
	m.FreeBlocks.Set(float64(tx.freeBlocks()))
	m.Reservations.Set(float64(len(tx.Reservations)))
	m.Collected.Add(float64(tx.collected))
	return nil
}

func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func (tx *transaction) holders(ctx context.Context) (_ []holder, err error) {
	if tx.listed == nil {
		tx.listed, err = listHolders(ctx, tx.a.client)
	}
	return tx.listed, err
}

// expiry rounds up, as reservations are stored in whole seconds.
func (tx *transaction) expiry() int64 { return tx.now.Add(tx.a.ttl).Unix() + 1 }

func (tx *transaction) reserve(ctx context.Context, name string) (uidrange.Block, error) {
	// Retries of a create that keeps failing share one block instead of draining the pool.
	for i, r := range tx.Reservations {
		if name != "" && r.Name == name && !r.Preset {
			tx.Reservations[i].Expires = tx.expiry()
			return r.Range.Block, nil
		}
	}
	if len(tx.Reservations) >= maxReservations {
		return uidrange.Block{}, ErrBusy
	}
	block, ok := tx.take(tx.a.labelIsFree)
	if !ok {
		if err := tx.collect(ctx); err != nil {
			return uidrange.Block{}, err
		}
		block, ok = tx.take(tx.a.labelIsFree)
		if !ok {
			return uidrange.Block{}, &ExhaustedError{Pool: tx.pool}
		}
	}
	tx.Reservations = append(tx.Reservations, reservation{Range: storedBlock{block}, Name: name, Expires: tx.expiry()})
	return block, nil
}

func (tx *transaction) claim(ctx context.Context, name string, uid types.UID, block uidrange.Block) error {
	for i, r := range tx.Reservations {
		if r.Range.Block == block && (r.Name == name || r.Name == "") {
			r.Name, r.UID, r.Expires = name, uid, tx.expiry()
			tx.Reservations[i] = r
			return nil
		}
	}
	if !tx.knowsFree(block) {
		if err := tx.checkUnused(ctx, name, block); err != nil {
			return err
		}
	}
	if len(tx.Reservations) >= maxReservations {
		return ErrBusy
	}
	tx.mark(block)
	tx.Reservations = append(tx.Reservations,
		reservation{Range: storedBlock{block}, Name: name, UID: uid, Preset: true, Expires: tx.expiry()})
	return nil
}

// checkUnused fails if a namespace of another name holds or has reserved part of the block. Two of
// one name cannot both be stored.
func (tx *transaction) checkUnused(ctx context.Context, name string, block uidrange.Block) error {
	holders, err := tx.holders(ctx)
	if err != nil {
		return err
	}
	for _, h := range holders {
		if h.name != name && h.block.Overlaps(block) {
			return &OverlapError{Range: block, Other: h.block, Namespace: h.name}
		}
	}
	for _, r := range tx.Reservations {
		if (r.Name != name || name == "") && r.Range.Overlaps(block) {
			return &OverlapError{Range: block, Other: r.Range.Block, Namespace: r.Name, ReservedUntil: time.Unix(r.Expires, 0)}
		}
	}
	return nil
}

// collect frees the blocks of deleted namespaces and of creates that failed.
func (tx *transaction) collect(ctx context.Context) error {
	if len(tx.unheld(tx.a.watched.all())) == 0 {
		return nil
	}
	holders, err := tx.holders(ctx)
	if err != nil {
		return err
	}
	blocks := tx.unheld(holders)
	tx.a.watched.sortByDeletion(tx.pool, blocks)
	for _, i := range blocks {
		tx.release(i)
	}
	tx.collected += len(blocks)
	return nil
}
