package gitrepo

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/payload"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// releaseBranch is how OpenShift names the branch of a minor release. Its repositories tag nothing.
var releaseBranch = regexp.MustCompile(`^release-[45]\.\d+$`)

func (r ref) isReleaseBranch() bool { return !r.full.IsTag() && releaseBranch.MatchString(r.name) }

// releaseBranches returns the release branches if they are the history, oldest first.
func (s *survey) releaseBranches(ctx context.Context) ([]*release, error) {
	if len(s.Refs) > 0 || len(s.Series) > 0 {
		return nil, nil
	}
	byBranch := Repository{refs: slices.DeleteFunc(slices.Clone(s.refs), func(r ref) bool { return !r.isReleaseBranch() }), Selection: Selection{Refs: []string{"*"}}}
	branches, err := s.resolve(ctx, byBranch.candidates())
	if err != nil || len(branches) == 0 {
		return nil, err
	}
	// Several operators still have a tag from before OpenShift 4, such as v0.2.0 or v3.11.0.
	isComponent := s.isComponent(branches)
	if slices.ContainsFunc(s.candidates(), func(tag ref) bool {
		return !medium.IsPreRelease(tag.name) && (!isComponent || history.CompareNames(tag.name, "4.1") >= 0)
	}) {
		return nil, nil
	}
	branches, err = s.asOfWorkingTree(ctx, branches)
	if err != nil {
		return nil, err
	}
	s.notef("The releases are the branches %s. Choose otherwise with --refs.", medium.Brief(names(branches)))
	s.followMoves(ctx, branches)
	return s.holdingPath(branches)
}

// isComponent reports whether the path holds an OpenShift operator's manifests, in the working tree or on the newest branch.
func (s *survey) isComponent(releases []*release) bool {
	newest := releases[len(releases)-1]
	return newest.isReleaseBranch() && slices.ContainsFunc([]*release{s.working, newest}, func(r *release) bool {
		return r != nil && r.path != "" && payload.IsComponent(tree.Tree{FS: r.files, Root: r.path})
	})
}

// markBranches tells the entries of release branches what they are, and a working tree whose rules it follows.
func (s *survey) markBranches(releases []*release, entries []medium.Entry) {
	if len(releases) == 0 {
		return
	}
	newest, isComponent := releases[len(releases)-1], s.isComponent(releases)
	for i := range entries {
		entries[i].Component = isComponent
		if entries[i].WorkingTree && newest.isReleaseBranch() {
			entries[i].Follows = newest.name
		}
	}
}

// asOfWorkingTree leaves out what the branches gained after the working tree parted from them, which would look removed. The
// branch that the working tree is based on is read at the commit that they share, and later branches not at all.
func (s *survey) asOfWorkingTree(ctx context.Context, branches []*release) ([]*release, error) {
	if s.working == nil || s.working.commit == nil {
		return branches, nil
	}
	s.graph = newAncestry(ctx, s.store, branches, s.working)
	held := s.graph.reach(nil, s.working.commit.Hash)
	at := s.baseBranch(branches, held)
	if at < 0 {
		return branches, ctx.Err()
	}
	kept, base := branches[:at+1], branches[at]
	shared := s.lastShared(base, held)
	switch isOwn := s.working.full.Short() == base.name; {
	case isOwn || shared == nil || shared.hash == base.commit.Hash:
	case at > 0 && shared.hash == branches[at-1].commit.Hash:
		kept = branches[:at]
	case at > 0 && shared.hash == s.working.commit.Hash && !s.isEdited():
		// A commit of the past would be compared with itself, so it follows the branches before, as they then were.
		kept = branches[:at]
		for _, r := range kept {
			s.rewindToWorkingTree(r)
		}
		s.notef("The branches are read as they were on %s, the date of the checked-out commit.", s.working.date().UTC().Format("2006-01-02"))
	default:
		if err := s.moveTo(base, shared.hash); err != nil {
			return nil, err
		}
		s.notef("%s is read at %.9s, the last commit that it shares with the working tree.", base.name, shared.hash.String())
	}
	if len(kept) < len(branches) {
		s.notef("Left out, as later than the working tree: %s.", medium.Brief(names(branches[len(kept):])))
	}
	return kept, ctx.Err()
}

// baseBranch returns the position of the branch whose line the working tree is on, or -1 if it comes after them all.
func (s *survey) baseBranch(branches []*release, held map[*ancestor]bool) int {
	if i := slices.IndexFunc(branches, func(r *release) bool { return r.name == s.working.full.Short() }); i >= 0 {
		return i
	}
	tips := s.mainTips()
	if len(tips) == 0 {
		tips = []plumbing.Hash{branches[len(branches)-1].commit.Hash}
	}
	main := s.graph.reach(nil, tips...)
	return slices.IndexFunc(branches, func(r *release) bool {
		// Either the working tree has commits that only this branch has, or the branch has commits of main that the working tree lacks.
		return slices.ContainsFunc(keys(s.graph.reach(main, r.commit.Hash)), func(c *ancestor) bool { return held[c] }) ||
			slices.ContainsFunc(keys(s.graph.reach(held, r.commit.Hash)), func(c *ancestor) bool { return main[c] })
	})
}

// lastShared returns the newest commit that a branch and the working tree both have; nil if there is none.
func (s *survey) lastShared(branch *release, held map[*ancestor]bool) *ancestor {
	var shared []*ancestor
	superseded := map[*ancestor]bool{}
	for c := range s.graph.reach(nil, branch.commit.Hash) {
		if held[c] {
			shared = append(shared, c)
			for _, parent := range c.parents {
				superseded[parent] = true
			}
		}
	}
	shared = slices.DeleteFunc(shared, func(c *ancestor) bool { return superseded[c] })
	if len(shared) == 0 {
		return nil
	}
	return slices.MinFunc(shared, func(a, b *ancestor) int { return slices.Compare(a.hash[:], b.hash[:]) })
}

// rewindToWorkingTree takes a branch back to its last commit before the working tree's.
func (s *survey) rewindToWorkingTree(r *release) {
	for r.date().After(s.working.date()) && len(r.commit.ParentHashes) > 0 {
		if err := s.moveTo(r, r.commit.ParentHashes[0]); err != nil {
			return
		}
	}
}

func (s *survey) moveTo(r *release, hash plumbing.Hash) error {
	commit, err := s.store.commit(hash)
	if err != nil || commit == nil {
		return cmp.Or(err, plumbing.ErrObjectNotFound)
	}
	r.commit, r.files = commit, s.store.files(commit.TreeHash)
	r.path, _ = medium.FirstOf(r.files, ".", s.Paths)
	return nil
}

// checkPaths makes sure that no --path is passed over in silence.
func (s *survey) checkPaths(releases []*release) error {
	var trees []tree.Tree
	for _, r := range slices.Concat(releases, []*release{s.working}) {
		if r != nil {
			trees = append(trees, tree.Tree{FS: r.files, Name: r.name})
		}
	}
	notices, err := medium.CheckPaths(s.Paths, trees)
	s.notices = append(s.notices, notices...)
	return err
}
