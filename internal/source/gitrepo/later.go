package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// readHead finds the working tree's commit and branch. A branch with no commit yet has neither.
func (s *survey) readHead() (err error) {
	if reference, unborn := storer.ResolveReference(s.store.storage, plumbing.HEAD); unborn == nil {
		s.working.full = reference.Name()
		s.working.commit, err = s.store.commit(reference.Hash())
	}
	return err
}

// withoutLater drops the tags that the working tree does not come after. What they added would look removed.
func (s *survey) withoutLater(releases []*release) ([]*release, error) {
	if s.working == nil || s.working.commit == nil {
		return releases, nil
	}
	head, tips := s.working.commit, s.mainTips()
	held := s.graph.reach(nil, head.Hash)
	lacked := s.graph.reach(held, tips...)
	edited := s.isEdited()
	aboveLine := s.workingLine(releases, len(tips) > 0, edited)
	// Edits at the tip of main will be its next commit, which comes after whatever was cut from it.
	isNext := edited && slices.Contains(tips, head.Hash)
	var later, behind []*release
	for _, r := range releases {
		if s.graph.holds(head, r) {
			behind = nil
			continue
		}
		own := s.graph.reach(held, r.commit.Hash)
		descends := slices.ContainsFunc(keys(own), func(c *ancestor) bool { return slices.Contains(c.parents, s.graph.at(head.Hash)) })
		switch {
		case aboveLine(r.name), descends && !isNext, !edited && r.date().After(s.working.date()):
			later = append(later, r)
		// A merge brings nothing of its own, and some projects tag only the merges of their working branch.
		case slices.ContainsFunc(keys(own), func(c *ancestor) bool { return lacked[c] && len(c.parents) < 2 }):
			behind = append(behind, r)
		}
	}
	// A working branch that holds no release at all is not behind them: its work reaches main as copies.
	if len(later)+len(behind) < len(releases) {
		later = append(later, behind...)
	}
	kept := without(releases, later)
	if len(kept) == 0 {
		return nil, fmt.Errorf("every release (%s) is later than the working tree; check out a newer commit, or choose releases with --refs", medium.Brief(names(releases)))
	}
	if len(later) > 0 {
		s.notef("Left out, as later than the working tree: %s.", medium.Brief(names(without(releases, kept))))
	}
	return kept, nil
}

func keys(commits map[*ancestor]bool) []*ancestor { return slices.Collect(maps.Keys(commits)) }

// mainTips returns the commits at the end of the main branch, here and on the remotes.
func (s *survey) mainTips() (tips []plumbing.Hash) {
	wanted := []string{"main", "master"}
	if reference, err := s.store.storage.Reference(plumbing.NewRemoteHEADReferenceName("origin")); err == nil {
		name := strings.TrimPrefix(reference.Target().Short(), "origin/")
		hasUsual := slices.ContainsFunc(s.refs, func(r ref) bool { return slices.Contains(wanted, r.name) })
		if !hasUsual || strings.HasPrefix(name, "dev") {
			wanted = []string{name}
		}
	}
	for _, branch := range s.refs {
		if !branch.full.IsTag() && slices.Contains(wanted, branch.name) {
			tips = append(tips, branch.hash)
		}
	}
	return tips
}

// workingLine returns a test for versions above the working tree's, as far as its tag, branch or chart tells.
func (s *survey) workingLine(releases []*release, hasMain, edited bool) func(tag string) bool {
	above := func(version string) func(string) bool {
		return func(tag string) bool { return history.CompareNames(tag, version) > 0 }
	}
	for _, r := range slices.Backward(releases) {
		if !edited && r.commit.Hash == s.working.commit.Hash {
			return above(r.name)
		}
	}
	branch := s.working.full.Short()
	line, ok := history.ParseVersion(strings.TrimSuffix(branch, ".x"))
	if ok && len(line.Numbers) == 2 && slices.Contains([]string{medium.BareSeries, "release", "stable", "maint", "support"}, medium.SeriesOf(strings.TrimSuffix(branch, ".x"))) {
		return func(tag string) bool {
			v, _ := history.ParseVersion(tag)
			return slices.Compare([]uint64{v.Number(0), v.Number(1)}, line.Numbers) > 0
		}
	}
	// Where releases are cut on branches, the version on main falls behind. So it is the last resort.
	if _, version := s.working.chart(); !hasMain && !isPlaceholder(version) && followsChart(releases) {
		return above(version)
	}
	return func(string) bool { return false }
}

// isEdited reports whether a manifest or template at the path differs from the working tree's commit.
func (s *survey) isEdited() bool {
	committed, errDiffers := s.store.files(s.working.commit.TreeHash), errors.New("differs")
	compare := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != s.working.path && entry.Name()[0] == '.':
			return fs.SkipDir
		case entry.IsDir() || !manifest.HasExtension(name) && !strings.HasSuffix(name, ".tpl"):
			return nil
		}
		before, _ := fs.ReadFile(committed, name)
		after, _ := fs.ReadFile(s.working.files, name)
		if !bytes.Equal(bytes.ReplaceAll(before, []byte("\r"), nil), bytes.ReplaceAll(after, []byte("\r"), nil)) {
			return errDiffers
		}
		return nil
	}
	return fs.WalkDir(s.working.files, s.working.path, compare) != nil || fs.WalkDir(committed, s.working.path, compare) != nil
}

// checkFresh marks the history as incomplete if the chart has long gone on without tags.
func (s *survey) checkFresh(releases []*release) {
	// A release job may fail a few times, and a version may be raised twice before it is released.
	const plainly = 5
	if s.working == nil || s.working.commit == nil || len(releases) == 0 || !followsChart(releases) {
		return
	}
	newest := releases[len(releases)-1]
	untagged := map[string]bool{}
	for commit := range s.graph.reach(s.graph.reach(nil, newest.commit.Hash), s.working.commit.Hash) {
		_, version := (&release{files: s.store.files(commit.tree), path: s.working.path}).chart()
		if !isPlaceholder(version) && history.CompareNames(version, newest.name) > 0 {
			untagged[version] = true
		}
	}
	if len(untagged) >= plainly {
		s.unread = append(s.unread, finding.Unread{
			What: "the releases after " + newest.name,
			Why: fmt.Sprintf("the chart has had %d more versions, up to %s, and no tag names them; run 'git fetch --tags', or give the chart's repository as a second source",
				len(untagged), slices.MaxFunc(slices.Collect(maps.Keys(untagged)), history.CompareNames)),
		})
	}
}
