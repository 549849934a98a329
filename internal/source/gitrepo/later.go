package gitrepo

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// withoutLater drops the tags that come after the working tree, as on a
// maintenance branch or an old checkout: a hop from them would be a downgrade.
func (s *survey) withoutLater(ctx context.Context, releases []release) ([]release, error) {
	if s.working == nil {
		return releases, nil
	}
	reference, err := storer.ResolveReference(s.store.storage, plumbing.HEAD)
	if err != nil {
		return releases, nil //nolint:nilerr // A branch with no commit yet comes after everything.
	}
	head, err := s.store.commit(reference.Hash())
	if err != nil || head == nil {
		return releases, err
	}
	line := s.workingLine(reference.Name(), releases)
	end := len(releases)
	for ; end > 0; end-- {
		r := releases[end-1]
		descends := r.commit.Hash != head.Hash && reaches(ctx, r.commit, head)
		if !descends && (!line(r.name) || reaches(ctx, head, r.commit)) {
			break
		}
	}
	if end == 0 {
		return nil, fmt.Errorf("every release (%s) is later than the working tree; check out a newer commit, or choose releases with --refs", medium.Brief(names(releases)))
	}
	if end < len(releases) {
		s.notef("Left out, as later than the working tree: %s.", medium.Brief(names(releases[end:])))
	}
	if newest := releases[end-1]; !reaches(ctx, head, newest.commit) && s.onMainBranch(ctx, newest) {
		s.notef("The working tree lacks the commit of %s, so what that release changed may look undone. Merge or rebase, or leave it out with --skip.", newest.name)
	}
	return releases[:end], ctx.Err()
}

// onMainBranch tells a release that a branch has fallen behind from one that was cut on a branch of its own.
func (s *survey) onMainBranch(ctx context.Context, r release) bool {
	return slices.ContainsFunc(s.refs, func(branch ref) bool {
		if branch.name != "main" && branch.name != "master" {
			return false
		}
		tip, _ := s.store.commit(branch.hash)
		return tip != nil && reaches(ctx, tip, r.commit)
	})
}

// workingLine returns a test for versions above the working tree's, as far as its branch or chart tells.
func (s *survey) workingLine(branch plumbing.ReferenceName, releases []release) func(tag string) bool {
	if _, version := s.working.chart(); version != "" && followsChart(releases) {
		return func(tag string) bool { return history.CompareNames(tag, version) > 0 }
	}
	line, ok := history.ParseVersion(branch.Short())
	if !ok || len(line.Numbers) != 2 || !slices.Contains([]string{medium.BareSeries, "release", "stable", "maint", "support"}, medium.SeriesOf(branch.Short())) {
		return func(string) bool { return false }
	}
	return func(tag string) bool {
		v, _ := history.ParseVersion(tag)
		return slices.Compare([]uint64{v.Number(0), v.Number(1)}, line.Numbers) > 0
	}
}

// reaches reports whether a commit is, or descends from, another. It does not
// search behind commits that are older than the ancestor.
func reaches(ctx context.Context, from, ancestor *gitobject.Commit) bool {
	seen := map[plumbing.Hash]bool{}
	for pending := []*gitobject.Commit{from}; len(pending) > 0 && ctx.Err() == nil; pending = pending[1:] {
		commit := pending[0]
		if commit.Hash == ancestor.Hash {
			return true
		}
		if commit.Committer.When.Before(ancestor.Committer.When) {
			continue
		}
		for i, hash := range commit.ParentHashes {
			if seen[hash] {
				continue
			}
			seen[hash] = true
			if parent, err := commit.Parent(i); err == nil {
				pending = append(pending, parent)
			}
		}
	}
	return false
}
