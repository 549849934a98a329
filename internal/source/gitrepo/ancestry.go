package gitrepo

import (
	"context"
	"math/big"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

// clockSkew is how much older than its parent a commit may claim to be.
const clockSkew = 24 * time.Hour

// ancestry is the commit graph, back to the oldest of some releases. Each commit is read once.
type ancestry struct {
	store   *store
	stopped func() error
	floor   time.Time
	// bits numbers the releases' commits.
	bits    map[plumbing.Hash]int
	commits map[plumbing.Hash]*ancestor
}

// ancestor is a commit in an ancestry.
type ancestor struct {
	hash, tree plumbing.Hash
	parents    []*ancestor
	// releases has the bit of each release that the commit is or descends from. Commits share it.
	releases *big.Int
}

func newAncestry(ctx context.Context, objects *store, releases []*release, working *release) *ancestry {
	a := &ancestry{store: objects, stopped: ctx.Err, bits: map[plumbing.Hash]int{}, commits: map[plumbing.Hash]*ancestor{}}
	for i, r := range releases {
		a.bits[r.commit.Hash] = i
		if floor := r.date().Add(-clockSkew); i == 0 || floor.Before(a.floor) {
			a.floor = floor
		}
	}
	if working != nil && working.commit != nil && working.date().Before(a.floor) {
		a.floor = working.date()
	}
	return a
}

// at returns a commit; nil if it is older than every release, or was not fetched.
func (a *ancestry) at(hash plumbing.Hash) *ancestor {
	known, seen := a.commits[hash]
	if seen || a.stopped() != nil {
		return known
	}
	commit, _ := a.store.commit(hash)
	a.commits[hash] = nil
	if commit == nil || commit.Committer.When.Before(a.floor) {
		return nil
	}
	found := &ancestor{hash: hash, tree: commit.TreeHash}
	for _, parentHash := range commit.ParentHashes {
		if parent := a.at(parentHash); parent != nil {
			found.parents, found.releases = append(found.parents, parent), union(found.releases, parent.releases)
		}
	}
	if bit, isRelease := a.bits[hash]; isRelease {
		found.releases = union(found.releases, new(big.Int).Lsh(big.NewInt(1), uint(bit)))
	}
	a.commits[hash] = found
	return found
}

func union(a, b *big.Int) *big.Int {
	switch {
	case a == nil:
		return b
	case b == nil || a == b:
		return a
	}
	return new(big.Int).Or(a, b)
}

// holds reports whether a commit is a release's, or descends from it.
func (a *ancestry) holds(commit *gitobject.Commit, r *release) bool {
	found := a.at(commit.Hash)
	return found != nil && found.releases != nil && found.releases.Bit(a.bits[r.commit.Hash]) == 1
}

// reach returns the commits that the tips lead to, without those in the boundary and what lies behind them.
func (a *ancestry) reach(boundary map[*ancestor]bool, tips ...plumbing.Hash) map[*ancestor]bool {
	reached := map[*ancestor]bool{}
	var pending []*ancestor
	for _, tip := range tips {
		pending = append(pending, a.at(tip))
	}
	for ; len(pending) > 0; pending = pending[1:] {
		if commit := pending[0]; commit != nil && !reached[commit] && !boundary[commit] {
			reached[commit], pending = true, append(pending, commit.parents...)
		}
	}
	return reached
}
