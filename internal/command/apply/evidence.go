package apply

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/cluster/live"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
)

// evidence is what the proof for a removal needs beyond the releases and the record.
type evidence struct {
	// helm holds what Helm may call the release, and otherHelm names another that ships an object.
	helm      []string
	otherHelm func(object.ID) string
	// recorded holds the earlier releases that the cluster is known to have run, and offRoute those that it is known not to.
	recorded, offRoute map[*preparedRelease]bool
	isApplier          func(manager string) bool
	collector          live.Collector
}

// readEvidence weighs the history by the cluster's records, and adds to it what Helm stored.
func (r *Runner) readEvidence(ctx context.Context) error {
	e := &r.evidence
	e.recorded, e.offRoute, e.otherHelm = map[*preparedRelease]bool{}, map[*preparedRelease]bool{}, func(object.ID) string { return "" }
	e.helm = []string{r.options.Namespace + "/" + r.Plan.Release}
	if len(r.past) == 0 {
		return nil
	}
	route := history.NewIndex(r.record.Route())
	for _, s := range r.past {
		e.recorded[s] = route.Find(s.Name) >= 0
		e.offRoute[s] = !e.recorded[s] && r.stored != nil && !r.record.Adopted
	}
	if r.options.HistoryName != "" {
		e.helm = append(e.helm, r.options.Namespace+"/"+r.options.HistoryName)
	}
	records, err := live.ReadKinds(ctx, r.cluster.Client(), []schema.GroupKind{{Kind: "Secret"}, {Kind: "ConfigMap"}}, []string{r.options.Namespace})
	if err != nil {
		return fmt.Errorf("reading Helm's records: %w", err)
	}
	e.otherHelm = records.OtherHelm(e.helm)
	for _, release := range records.HelmReleases() {
		// A chart in the history says that the user means to take over from Helm.
		if !slices.Contains(e.helm, release.Name()) || !slices.ContainsFunc(r.past, isChart) {
			continue
		}
		if release.Whole() {
			// They may have been rendered with other values than the cluster had.
			r.past = slices.DeleteFunc(r.past, isChart)
		}
		for _, revision := range slices.Backward(release) {
			manifests, err := revision.Manifests()
			if err != nil {
				r.note("%s, so it is not used as evidence", err)
				continue
			}
			s, err := r.prepareRelease(&history.Release{Name: strconv.Itoa(revision.Number), Format: history.Chart}, manifests)
			if err != nil {
				return fmt.Errorf("the Helm release %s: %w", release.Name(), err)
			}
			r.past, e.recorded[s] = append(r.past, s), true
		}
	}
	return nil
}

func isChart(s *preparedRelease) bool { return s.ChartName != "" }

// learnAppliers needs the live objects.
func (r *Runner) learnAppliers() {
	var shipped []object.Object
	for _, m := range r.target.manifests {
		if o := r.live[m.ID]; o != nil && !m.deletes {
			shipped = append(shipped, o)
		}
	}
	r.evidence.isApplier = removal.Appliers(shipped, r.pastOf)
}

func (r *Runner) dependents(ctx context.Context, owner object.ID) (removal.Dependents, error) {
	return r.evidence.collector.Dependents(ctx, r.cluster.Client(), owner.Namespace)
}
