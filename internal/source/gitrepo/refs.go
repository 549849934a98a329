package gitrepo

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// ref is a tag or branch by its short name.
type ref struct {
	name string
	full plumbing.ReferenceName
	hash plumbing.Hash
}

func (r *Repository) readRefs() error {
	cut, err := r.store.storage.Shallow()
	if err != nil {
		return err
	}
	r.shallow = len(cut) > 0
	all, err := r.store.storage.IterReferences()
	if err != nil {
		return err
	}
	return all.ForEach(func(reference *plumbing.Reference) error {
		if reference.Type() == plumbing.HashReference {
			r.addRef(reference.Name(), reference.Hash())
		}
		return nil
	})
}

func (r *Repository) addRef(full plumbing.ReferenceName, hash plumbing.Hash) {
	skipped := 2
	if full.IsRemote() {
		skipped = 3
	} else if !full.IsTag() && !full.IsBranch() {
		return
	}
	if parts := strings.SplitN(full.String(), "/", skipped+1); len(parts) > skipped {
		r.refs = append(r.refs, ref{parts[skipped], full, hash})
	}
}

// candidates returns the refs that may be releases, oldest first.
func (r *Repository) candidates() []ref {
	refs := slices.DeleteFunc(slices.Clone(r.refs), func(candidate ref) bool { return !r.wants(candidate) })
	slices.SortFunc(refs, func(a, b ref) int {
		return cmp.Or(history.CompareNames(a.name, b.name), cmp.Compare(a.name, b.name), a.rank()-b.rank(), cmp.Compare(a.full, b.full))
	})
	refs = slices.CompactFunc(refs, func(a, b ref) bool { return a.name == b.name })
	if len(r.Refs) == 0 && slices.ContainsFunc(refs, ref.isDotted) {
		// Beside v1.2.3, a tag such as v1 floats, and one such as build-7 is no release.
		refs = slices.DeleteFunc(refs, func(candidate ref) bool {
			return !candidate.isDotted() && !slices.Contains(r.Series, medium.SeriesOf(candidate.name))
		})
	}
	return refs
}

func (r *Repository) wants(candidate ref) bool {
	if len(r.Refs) == 0 {
		_, versioned := history.ParseVersion(candidate.name)
		return versioned && candidate.full.IsTag()
	}
	return slices.ContainsFunc(r.Refs, func(glob string) bool {
		return match(glob, candidate.name) || strings.Contains(glob, "/") && (match(glob, candidate.full.Short()) || match(glob, candidate.full.String()))
	})
}

// match is git's glob, whose star crosses slashes.
func match(glob, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

// rank settles a name that several refs share as git does: tag, then branch, then a remote's branch.
func (r ref) rank() int {
	return slices.Index([]bool{r.full.IsTag(), r.full.IsBranch(), strings.HasPrefix(r.full.String(), "refs/remotes/origin/"), true}, true)
}

func (r ref) isDotted() bool { return medium.LikenessOf(r.name) == medium.Dotted }
