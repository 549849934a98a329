package gitops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/gitrepo"
)

// These bound a route, since each revision may be a download, and a bot makes thousands of commits a year.
const (
	maxRevisions = 30
	maxCommits   = 1000
)

// Install is one HelmRelease or Application on one cluster.
type Install struct {
	// Past is what the commits deployed, oldest first. Target is what the working tree will.
	Past   []*Revision
	Target *Revision
	// Cut means that older commits were not read.
	Cut bool
	// RemovedAt is set if the change deletes the declaration. Target is then as it was last declared.
	RemovedAt *object.Position
}

// follow goes back along the first parents, and reads only the commits that differ in a file which the install depends on.
func (r *Repository) follow(ctx context.Context, target *Revision, at *snapshot, since string) (*Install, error) {
	in := &Install{Target: target}
	isOldest, err := r.floor(since)
	if err != nil {
		return nil, err
	}
	known, later, watched := target, r.working, reads{}
	for depth := 0; at != nil; depth++ {
		if later.commit == nil || !watched.sameIn(at.commit, later.commit) {
			found := at.predecessor(known, later)
			if err := cmp.Or(at.err, ctx.Err()); err != nil {
				return nil, err
			}
			if found == nil {
				break
			}
			watched = maps.Clone(found.reads)
			if found.Err == nil || found.ID == known.ID {
				known = found
			} else {
				maps.Copy(watched, known.reads)
			}
			if n := len(in.Past); n > 0 && in.Past[n-1].print == found.print {
				in.Past = in.Past[:n-1]
			} else if n == maxRevisions || n > 0 && isOlder(found, since) {
				in.Cut = n == maxRevisions
				break
			}
			// The snapshot may serve other installs too.
			in.Past = append(in.Past, new(*found))
		}
		in.Past[len(in.Past)-1].Commit, in.Past[len(in.Past)-1].depth = at.commit, depth
		// The last change is looked for however old it is.
		in.Cut = depth >= maxCommits && (len(in.Past) > 1 || in.Past[0].print != target.print)
		if in.Cut || isOldest(at.commit) {
			break
		}
		later = at
		if at, err = r.parent(at); err != nil {
			return nil, err
		}
	}
	slices.Reverse(in.Past)
	for i := 1; i < len(in.Past); i++ {
		in.Past[i-1].Until = in.Past[i].Commit.Date
	}
	return in, nil
}

// parent returns nil for the first commit.
func (r *Repository) parent(s *snapshot) (*snapshot, error) {
	if r.parents[s] == nil {
		commit, err := s.commit.Parent()
		if commit == nil {
			return nil, err
		}
		r.parents[s] = r.snapshot(s.ctx, commit)
	}
	return r.parents[s], nil
}

// floor returns the test for the commit that --since names. A chart's version names none.
func (r *Repository) floor(since string) (func(*gitrepo.Commit) bool, error) {
	if since == "" || isVersion(since) {
		return func(*gitrepo.Commit) bool { return false }, nil
	}
	oldest, err := r.log.Find(since)
	if err != nil {
		return nil, fmt.Errorf("--since: %w; give a commit, or a chart's version", err)
	}
	return func(c *gitrepo.Commit) bool { return c.Hash == oldest.Hash || c.Date.Before(oldest.Date) }, nil
}

func isVersion(text string) bool {
	v, ok := history.ParseVersion(text)
	return ok && v.Prefix == "" && len(v.Numbers) > 1
}

func isOlder(r *Revision, since string) bool {
	return isVersion(since) && isVersion(r.Version()) && history.CompareNames(r.Version(), since) < 0
}

// predecessor returns what the snapshot has of an install that a later one declares; nil if it is new.
// Where it was moved or renamed, that is the most alike of those which the later snapshot no longer has.
func (s *snapshot) predecessor(r *Revision, later *snapshot) *Revision {
	if s == nil {
		return nil
	}
	candidates := slices.Clone(s.revisions(r.File))
	if i := slices.IndexFunc(candidates, r.is); i >= 0 {
		return candidates[i]
	}
	for _, name := range s.mentioning(r.ID.Kind) {
		// A file that moved is one that has changed or gone, and its install's name may be anywhere.
		if name != r.File && r.ID.Name != "" && s.files[name].mayDeclare() && (later.file(name) != s.files[name] || len(s.files[name].named(name, r.ID)) > 0) {
			candidates = append(candidates, s.revisions(name)...)
		}
	}
	if i := slices.IndexFunc(candidates, r.is); i >= 0 {
		return candidates[i]
	}
	candidates = slices.DeleteFunc(candidates, func(old *Revision) bool {
		return !r.mayContinue(old) || slices.ContainsFunc(later.revisions(old.File), old.is)
	})
	if len(candidates) == 0 {
		return nil
	}
	return slices.MaxFunc(candidates, func(a, b *Revision) int { return slices.Compare(r.likeness(a), r.likeness(b)) })
}

// mayContinue reports whether a revision may be an older one under another name or in another place.
func (r *Revision) mayContinue(old *Revision) bool {
	switch {
	case old.ID.Kind == "" || r.ID.Kind == "":
		return old.File == r.File
	case old.ID.Group != r.ID.Group:
		return false
	case old.ID.Name == r.ID.Name:
		return true
	case old.Err != nil || r.Err != nil:
		return old.File == r.File
	}
	sameChart := old.parts[0].From.name() == r.parts[0].From.name()
	return sameChart && (old.File == r.File || old.ReleaseName == r.ReleaseName && old.Namespace == r.Namespace)
}

func (r *Revision) likeness(other *Revision) []int {
	folders := func(r *Revision) []string { return strings.Split(strings.Join(r.chain, "/"), "/") }
	shared := slices.DeleteFunc(folders(r), func(name string) bool { return !slices.Contains(folders(other), name) })
	return []int{count(r.ID == other.ID), count(r.ID.Name == other.ID.Name), len(shared)}
}

func count(test bool) int { return map[bool]int{true: 1}[test] }
