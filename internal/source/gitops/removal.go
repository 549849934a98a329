package gitops

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/gitrepo"
	"github.com/vestige-k8s/vestige/internal/source/kustomize"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

const argoSyncOptions = "argocd.argoproj.io/sync-options"

// removal is an install that a snapshot has, and the next one lacks.
type removal struct {
	*Revision
	from, to *snapshot
	// leftOver is what its files still declare where nothing applies them any more; nil if they are gone.
	leftOver *Revision
}

// removals returns the installs under the paths that a later snapshot no longer has.
func (s *snapshot) removals(paths []string, later *snapshot) (found []removal) {
	var kept []*Revision
	for _, target := range later.under(paths) {
		if old := s.predecessor(target, later); old != nil && !target.isUnusedPatch() {
			kept = append(kept, old)
		}
	}
	for _, old := range s.under(paths) {
		if !s.deploys(old) {
			continue
		}
		switch next := later.predecessor(old, s); {
		case next != nil && later.unlists(old, next):
			found = append(found, removal{old, s, later, next})
		case slices.ContainsFunc(kept, old.is):
		case next == nil, next.isUnusedPatch(), next.Err == nil && next.ID != old.ID && slices.ContainsFunc(kept, next.mayContinue):
			// What looks like its new name is that of another install.
			found = append(found, removal{old, s, later, nil})
		}
	}
	return found
}

// deploys is false for a file that does not parse, an unused patch, and a HelmRelease that its folder's kustomization leaves out.
func (s *snapshot) deploys(r *Revision) bool {
	if r.resource == nil {
		return false
	}
	s.index()
	if r.ID.Group == helmGroup && r.Entry == r.File && len(r.chain) == 1 && s.hasKustomization(path.Dir(r.File)) {
		return false
	}
	return !r.isUnusedPatch()
}

func (r *Revision) isUnusedPatch() bool {
	return r.resource != nil && r.resource.err == nil && r.Err != nil && r.Entry == r.File && len(r.chain) == 1 && !isWhole(r.resource.Object)
}

// leaves reports whether a later revision is only what the files of the removed install still declare.
func (r removal) leaves(later *Revision) bool {
	return r.leftOver != nil && r.leftOver.is(later) || later.isUnusedPatch() && r.resource.reads[later.File]
}

// unlists reports whether an install's files are still there, and what applied them is gone or has left them out.
func (s *snapshot) unlists(old, next *Revision) bool {
	s.index()
	n := len(next.chain)
	top := next.chain[n-1]
	wasPart := slices.ContainsFunc(slices.Collect(maps.Keys(old.resource.reads)), func(name string) bool { return top != "." && medium.Within(name, top) })
	if next.resource == nil || !wasPart || n > len(old.chain) || top == old.resource.unit.root() {
		return false
	}
	return n < len(old.chain) || s.hasKustomization(old.chain[n-1]) && len(s.includers[old.chain[n-1]]) == 0
}

// spared says why a removal deletes nothing that was deployed; "" if it does.
func (r removal) spared() string {
	declared := r.resource
	switch {
	case r.ID.Group == helmGroup && declared.Object.Get("spec", "suspend") == true:
		return "it is suspended"
	case r.ID.Kind == "Application" && !cascades(declared.Object):
		return "it has no resources finalizer"
	case declared.set == nil:
		return r.to.whyNotPruned(declared)
	}
	switch sets := r.to.counterparts(declared.set); {
	case len(sets) == 0:
		return r.to.whyNotPruned(declared.set)
	case !slices.ContainsFunc(sets, deletesApplications):
		return "its ApplicationSet deletes no Applications"
	}
	return ""
}

func deletesApplications(set *resource) bool {
	policy := set.Object.Text("spec", "syncPolicy", "applicationsSync")
	return policy != "create-only" && policy != "create-update"
}

// whyNotPruned says why an object that the snapshot lacks stays on the cluster; "" if it goes.
// Where the repository does not say what applies it, that is taken to prune.
func (s *snapshot) whyNotPruned(r *resource) string {
	o, owner := r.Object, r.unit.owner
	isMarked := func(key, value string) bool {
		key = kustomizeGroup + "/" + key
		return strings.EqualFold(o.Annotation(key), value) || strings.EqualFold(o.Text("metadata", "labels", key), value)
	}
	switch {
	case (owner != nil || o.ID().Group == helmGroup) && (isMarked("prune", "disabled") || isMarked("reconcile", "disabled") || isMarked("ssa", "ignore")),
		owner == nil && strings.Contains(o.Annotation(argoSyncOptions), "Prune=false"):
		return o.ID().String() + " is marked not to be pruned"
	case owner == nil:
		return ""
	}
	prunes := func(k *resource) bool { return k.Object.Get("spec", "prune") == true }
	why := owner.Object.ID().String() + " does not prune"
	// Flux may meet the removal before a change to the Kustomization, or after it.
	if now := s.counterparts(owner); len(now) > 0 {
		if prunes(owner) || slices.ContainsFunc(now, prunes) {
			return ""
		}
		return why
	}
	switch policy := owner.Object.Text("spec", "deletionPolicy"); {
	case policy == "Orphan", owner.Object.Get("spec", "suspend") == true:
		return owner.Object.ID().String() + " leaves its objects when it is deleted"
	case !prunes(owner) && policy != "Delete" && policy != "WaitForTermination":
		return why
	}
	return s.whyNotPruned(owner)
}

// counterparts returns what the snapshot has, on the same cluster, of an earlier one's Kustomization or ApplicationSet.
func (s *snapshot) counterparts(old *resource) (found []*resource) {
	id := old.Object.ID()
	for _, name := range s.mentioning(id.Kind, id.Name) {
		for _, doc := range s.files[name].named(name, id) {
			for _, r := range s.resources(doc) {
				if r.Object.ID() == id && r.unit.root() == old.unit.root() {
					found = append(found, r)
				}
			}
		}
	}
	return found
}

// line is where a kustomization dropped the install, or else where the nearest of its files changed or went.
func (r removal) line() object.Position {
	names := slices.Sorted(maps.Keys(r.resource.reads))
	names = slices.DeleteFunc(names, func(name string) bool { return r.from.file(name) == nil || r.from.file(name) == r.to.file(name) })
	if len(names) == 0 {
		return r.Line()
	}
	rank := func(name string) []int {
		old, now := r.from.file(name), r.to.file(name)
		drops := kustomize.IsFileName(path.Base(name)) && now != nil && slices.ContainsFunc(old.references(), func(reference string) bool {
			return !slices.Contains(now.references(), reference) && medium.Within(r.File, path.Join(path.Dir(name), reference))
		})
		return []int{count(drops), count(name == r.File), count(now != nil), sharedFolders(name, r.File)}
	}
	name := slices.MaxFunc(names, func(a, b string) int { return slices.Compare(rank(a), rank(b)) })
	if r.to.file(name) == nil {
		return object.Position{File: name, Line: 1}
	}
	lines := func(f *file) []string {
		return strings.Split(strings.TrimRight(strings.ReplaceAll(string(f.data), "\r", ""), "\n"), "\n")
	}
	old, now, same := lines(r.from.file(name)), lines(r.to.file(name)), 0
	for same < min(len(old), len(now)-1) && old[same] == now[same] {
		same++
	}
	return object.Position{File: name, Line: same + 1}
}

// addRemovals adds an install for each removal that makes its tool delete what it deployed, and a notice for each other.
func (c *Changes) addRemovals(ctx context.Context, removals []removal, since string) error {
	for _, r := range removals {
		if why := r.spared(); why != "" {
			c.Notices = append(c.Notices, fmt.Sprintf("%s is gone from %s. What it deployed stays, as %s.", r.ID, r.Entry, why))
			continue
		}
		in, err := r.from.repository.follow(ctx, r.Revision, r.from, since)
		if err != nil {
			return err
		}
		in.RemovedAt = new(r.line())
		c.Installs = append(c.Installs, in)
	}
	return nil
}

// lastRemovals returns those of the newest commit that removed an install from the named files, at most limit commits back.
func (r *Repository) lastRemovals(head *snapshot, limit int) ([]removal, error) {
	watched := reads{}
	for _, name := range r.paths {
		watched[name], watched[path.Join(path.Dir(name), "kustomization.yaml")] = true, true
	}
	for depth, at := 0, head; depth <= limit; depth++ {
		parent, err := r.parent(at)
		if parent == nil {
			return nil, err
		}
		if !watched.sameIn(at.commit, parent.commit) {
			if found := parent.removals(r.paths, at); len(found) > 0 {
				return found, nil
			}
		}
		at = parent
	}
	return nil, nil
}

// declaredBefore reports whether a file held a declaration before its last change.
func declaredBefore(name string, now *file) bool {
	log, _ := gitrepo.OpenLog(name)
	if log == nil {
		return false
	}
	defer log.Close()
	name = gitrepo.PathInRepository(name)
	text := func(f *file) string { return strings.ReplaceAll(string(f.data), "\r", "") }
	var later *gitrepo.Commit
	at, _ := log.Head()
	for depth := 0; at != nil && depth < maxCommits; depth++ {
		if later == nil || !(reads{name: true}).sameIn(at, later) {
			data, _ := tree.Tree{FS: at.Files}.ReadFile(name)
			if old := newFile(data, nil); text(old) != text(now) {
				return len(old.declarations(name)) > 0
			}
		}
		later = at
		at, _ = at.Parent()
	}
	return false
}

// Uninstalled returns what follows a loaded revision when its declaration is deleted: nothing, under no name that Flux knows.
func (r *Revision) Uninstalled() *Revision {
	gone := *r
	gone.Commit, gone.ReuseValues, gone.Flux.Target, gone.ArgoCD.Deleted = nil, false, "", true
	gone.Release = &history.Release{Name: history.WorkingTreeName, Format: r.Release.Format, ChartName: r.Release.ChartName, ChartVersion: r.Release.ChartVersion}
	return &gone
}
