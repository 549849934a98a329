package gitrepo

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// survey works out which of a repository's refs are releases of the path.
type survey struct {
	*Repository
	// working is nil if there is no working tree.
	working *release
	graph   *ancestry
	notices []string
	unread  []finding.Unread
}

func (s *survey) notef(format string, args ...any) {
	s.notices = append(s.notices, fmt.Sprintf(format, args...))
}

func (s *survey) releases(ctx context.Context) ([]*release, error) {
	if branches, err := s.releaseBranches(ctx); err != nil || len(branches) > 0 {
		return branches, err
	}
	all, err := s.resolve(ctx, s.candidates())
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, s.errNoRefs()
	}
	releases, err := s.pickSeries(all)
	if err != nil {
		return nil, err
	}
	if len(s.Refs) > 0 {
		s.followMoves(ctx, releases)
		return s.holdingPath(releases)
	}
	s.noteUnread(releases)
	s.graph = newAncestry(ctx, s.store, releases, s.working)
	releases, err = s.withoutLater(withoutAliases(releases))
	if err != nil {
		return nil, err
	}
	s.followMoves(ctx, releases)
	releases, err = s.holdingPath(releases)
	if err != nil {
		return nil, err
	}
	releases = s.withoutMisplaced(releases)
	s.checkFresh(releases)
	return releases, ctx.Err()
}

func (s *survey) resolve(ctx context.Context, refs []ref) ([]*release, error) {
	var all []*release
	for _, candidate := range refs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		commit, err := s.store.commit(candidate.hash)
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", s.location, candidate.name, err)
		}
		if commit != nil {
			found := &release{ref: candidate, commit: commit, files: s.store.files(commit.TreeHash)}
			// A path that cannot be read is reported with its release, which may then be skipped.
			found.path, _ = medium.FirstOf(found.files, ".", s.Paths)
			all = append(all, found)
		}
	}
	// Tags of one version go by their commits' age.
	slices.SortStableFunc(all, func(a, b *release) int {
		return cmp.Or(history.CompareNames(a.name, b.name), a.date().Compare(b.date()))
	})
	return all, nil
}

// noteUnread names the tags that hold a version, but in a form that has no place in the order.
func (s *survey) noteUnread(releases []*release) {
	dotted := regexp.MustCompile(`\d+\.\d+`)
	series := medium.GroupSeries(names(releases))
	var unread []string
	for _, tag := range s.refs {
		_, parses := history.ParseVersion(tag.name)
		if at := dotted.FindStringIndex(tag.name); at != nil && !parses && tag.full.IsTag() && series[medium.SeriesOf(tag.name[:at[1]])] != nil {
			unread = append(unread, tag.name)
		}
	}
	slices.Sort(unread)
	if len(unread) > 0 {
		s.notef("Left out, as not named like a version: %s.", medium.Brief(unread))
	}
}

func (s *survey) errNoRefs() error {
	var names []string
	for _, known := range s.refs {
		if len(s.Refs) > 0 || known.full.IsTag() {
			names = append(names, known.name)
		}
	}
	slices.Sort(names)
	has := "none"
	if len(names) > 0 {
		has = medium.Brief(slices.Compact(names))
	}
	if len(s.Refs) > 0 {
		return fmt.Errorf("no tag or branch of %s matches --refs %s (it has %s); to get them all, run: git fetch --tags origin '+refs/heads/*:refs/remotes/origin/*'",
			s.location, strings.Join(s.Refs, ", "), has)
	}
	return fmt.Errorf("the git repository %s has no tags named like versions (it has %s), so there are no releases to upgrade from; run: git fetch --tags\n"+
		"Or choose other tags or branches with --refs%s", s.location, has, s.orAlone())
}

func (s *survey) orAlone() string {
	if s.working == nil {
		return ""
	}
	return "; if nothing has been released yet, use --no-git"
}

// withoutAliases keeps one of the tags that name a commit by the same version, as v1.2 and v1.2.3 may.
func withoutAliases(releases []*release) []*release {
	byCommit := map[string][]history.Version{}
	var kept []*release
	for _, r := range slices.Backward(releases) {
		v, _ := history.ParseVersion(r.name)
		commit := r.commit.Hash.String()
		if !slices.ContainsFunc(byCommit[commit], func(full history.Version) bool {
			return full.Pre == v.Pre && len(full.Numbers) >= len(v.Numbers) && slices.Equal(full.Numbers[:len(v.Numbers)], v.Numbers)
		}) {
			byCommit[commit], kept = append(byCommit[commit], v), append(kept, r)
		}
	}
	slices.Reverse(kept)
	return kept
}

func (s *survey) holdingPath(releases []*release) ([]*release, error) {
	var holding, lacking []*release
	for _, r := range releases {
		if r.path == "" {
			lacking = append(lacking, r)
		} else {
			holding = append(holding, r)
		}
	}
	if len(holding) == 0 {
		return nil, fmt.Errorf("%s is in none of the releases of %s (%s)\nIf it moved, give its old place with --path%s",
			s.Paths[0], s.location, medium.Brief(names(releases)), s.orAlone())
	}
	if len(lacking) > 0 {
		s.notef("Left out, as they lack %s: %s. If it moved, give its old place with --path.", s.Paths[0], medium.Brief(names(lacking)))
	}
	return holding, nil
}
