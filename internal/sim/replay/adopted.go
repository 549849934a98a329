package replay

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// dropAdopted takes back an orphan that a fresh cluster has too: a real one shows it, or an asset that cannot be
// replayed stands for it. The object then counts as part of the fresh install, for the rules as well.
func (s *subject) dropAdopted() {
	i := slices.IndexFunc(s.results, func(r *result) bool { return r.Type == finding.Orphan })
	if i < 0 {
		return
	}
	last := s.lastShipped()
	if last == nil {
		return
	}
	s.onFreshCluster = s.engine.scenario.Fresh.Has(s.id, last.Release)
	if !s.onFreshCluster {
		asset := slices.IndexFunc(s.plan.target.Partial, func(a history.PartialAsset) bool { return s.mayBe(a, history.Last(s.manifests(last))) })
		if asset < 0 {
			return
		}
		s.unknown = append(s.unknown, finding.Unknown{
			What: fmt.Sprintf("%s after %s", s.id, last.Name),
			Why:  "it seems to come from " + assetName(s.plan.target, s.plan.target.Partial[asset]) + " now, which is not replayed",
		})
	}
	adopted := s.results[i].upgraded
	for _, v := range s.views {
		v.object, v.results = adopted, nil
	}
	s.results = slices.Delete(s.results, i, i+1)
}

// mayBe reports whether a partial asset is the object: of its kind, and with its name or, if it spells out none, its file's.
// One of which no text is known is the object if that came from there.
func (s *subject) mayBe(a history.PartialAsset, last history.Manifest) bool {
	if len(a.Kinds) == 0 {
		isFile, _ := path.Match(a.File, last.File)
		return isFile || a.File == path.Dir(last.File)
	}
	return slices.Contains(a.Kinds, s.id.Kind) && (slices.Contains(a.Names, s.id.Name) || len(a.Names) == 0 && path.Base(a.File) == path.Base(last.File))
}

func (s *subject) lastShipped() *scenario.Operation {
	for _, op := range slices.Backward(s.plan.Operations) {
		if len(s.manifests(op)) > 0 {
			return op
		}
	}
	return nil
}

// unselectedDelete returns the newest delete manifest for the object that was passed over since it was last shipped.
func (s *subject) unselectedDelete() *history.Unselected {
	for _, op := range slices.Backward(s.plan.Operations) {
		if len(s.manifests(op)) > 0 {
			break
		}
		for _, u := range op.Unselected {
			if s.engine.scenario.Place(&s.engine.scopes, op.Format, u.Object).ID() == s.id {
				if op != s.plan.target {
					u.File = op.Name + ":" + u.File
				}
				return &u
			}
		}
	}
	return nil
}

// assetName names an asset from the top of its repository, or as it lies on disk.
func assetName(op *scenario.Operation, a history.PartialAsset) string {
	if op.RepoPath != "" {
		return path.Join(op.RepoPath, a.File)
	}
	return path.Join(filepath.ToSlash(op.Dir), a.File)
}

// partialAssets lists the target's assets that are not replayed, one entry for each reason.
func (a *analysis) partialAssets() (unknown []finding.Unknown) {
	const shown = 20
	files := map[string][]string{}
	for _, asset := range a.plan.target.Partial {
		files[asset.Why] = append(files[asset.Why], assetName(a.plan.target, asset))
	}
	for why, names := range files {
		unknown = append(unknown, finding.Unknown{What: "the objects that come of " + words.List(slices.Compact(names), shown), Why: why})
	}
	return unknown
}

// freshNotices says what the fresh cluster has settled.
func (a *analysis) freshNotices() []string {
	const shown = 5
	if a.engine.scenario.Fresh == nil {
		return nil
	}
	var names []string
	for _, s := range a.subjects {
		if s.onFreshCluster {
			names = append(names, s.id.String())
		}
	}
	if len(names) == 0 {
		return []string{"The cluster of --fresh rules out no orphan. It counts only if it was installed after the release that last shipped one."}
	}
	return []string{fmt.Sprintf("No orphans, as the cluster of --fresh has them too: %s.", words.List(names, shown))}
}
