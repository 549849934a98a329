package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
	"github.com/vestige-k8s/vestige/internal/source/payload"
)

// preflight gathers the steps' blockers, and adds those of the release as a whole.
func (r *Runner) preflight(ctx context.Context) error {
	r.Plan.Resumes = r.stored != nil && !r.record.Settled()
	r.Plan.TakesOver = r.stored == nil && slices.ContainsFunc(r.Plan.Steps, func(s *Step) bool {
		return s.live != nil && s.Action != Await && !s.IsNamespace()
	})
	if r.Plan.TakesOver && len(r.past) == 0 {
		r.note("another tool applied these objects; to also remove what its releases left, give them with --history")
	}
	r.checkIdentity()
	r.checkHop()
	unchecked := map[string][]string{}
	for _, s := range r.Plan.Steps {
		if s.Action == Blocked {
			r.block(s.ID, s.blocker)
		} else if s.unchecked != "" {
			unchecked[s.unchecked] = append(unchecked[s.unchecked], s.String())
		}
	}
	for _, why := range slices.Sorted(maps.Keys(unchecked)) {
		r.note("no dry run of %s: %s", words.List(unchecked[why], 1), why)
	}
	for _, asked := range r.options.Prune {
		if !slices.ContainsFunc(r.Plan.Steps, func(s *Step) bool { return (s.want == nil || s.Action.Writes()) && matches(asked, s.ID) }) {
			r.note("--prune %s names no dropped object", Reference(asked))
		}
	}
	r.checkReleaseImage()
	if !r.Plan.Writes() {
		return nil
	}
	if err := r.checkSchemas(ctx); err != nil {
		return err
	}
	return r.checkPods(ctx)
}

func (r *Runner) block(id object.ID, reason string) {
	blocker := Blocker{ID: id, Reason: reason}
	if m := r.target.byID[id]; m != nil {
		blocker.Location = &m.at
	}
	r.Plan.Blockers = append(r.Plan.Blockers, blocker)
}

func (r *Runner) note(format string, args ...any) {
	r.Plan.Notes = append(r.Plan.Notes, fmt.Sprintf(format, args...))
}

// blockUnlessForced is for objections that the user may know better about.
func (r *Runner) blockUnlessForced(id object.ID, reason string) {
	if !r.options.Force {
		r.block(id, reason+"; --force applies it anyway")
		return
	}
	if id != (object.ID{}) {
		reason = id.String() + ": " + reason
	}
	r.risks = append(r.risks, reason)
	r.note("forced: %s", reason)
}

func (r *Runner) checkIdentity() {
	home := object.NamespaceID(r.options.Namespace)
	if s := r.steps[home]; !exists(r.live[home]) && (s == nil || s.Action != Create) {
		r.block(home, "it does not exist, and the release's record is stored in it; create it, or choose another with --namespace")
	}
	if r.options.Name != "" {
		return
	}
	var before, after []object.ID
	drops := false
	for _, item := range r.record.Inventory {
		// What an earlier apply dropped and left says nothing of the application as it was last applied.
		if s := r.steps[item.ID]; s != nil && (s.want != nil || len(item.Kept) == 0 || len(item.Kept[0].Path) > 0) {
			before, drops = append(before, item.ID), drops || s.want == nil && !r.askedFor(item.ID)
		}
	}
	for _, m := range r.target.manifests {
		after = append(after, m.ID)
	}
	if drops && !removal.SameApplication(before, after) {
		r.block(object.ID{}, fmt.Sprintf("this source has few of the objects of the release %q, so it may be another application, and the rest would be deleted; "+
			"give this source a --release-name of its own, or confirm with --release-name %[1]s", DefaultName))
	}
}

func (r *Runner) checkReleaseImage() {
	for _, s := range r.Plan.Steps {
		if s.Action.Writes() && slices.ContainsFunc(s.result.Items("spec", "template", "spec", "containers"), func(c object.Object) bool {
			return c["image"] == payload.PlaceholderImage
		}) {
			r.note("%s would run the placeholder image %q; pass --release-image", s.ID, payload.PlaceholderImage)
		}
	}
}

func (r *Runner) checkHop() {
	from, previous := r.Plan.From, r.target.Previous
	if r.target.Format == history.Payload {
		from = cmp.Or(from, r.operator.version)
	}
	if from == "" || previous == nil {
		return
	}
	current := history.NewIndex([]string{from})
	means := func(version string) bool {
		return current.Find(version) >= 0 || history.NewIndex([]string{version}).Find(from) >= 0
	}
	if !means(r.Plan.To) && !slices.ContainsFunc(previous, means) {
		r.blockUnlessForced(object.ID{}, fmt.Sprintf("%s does not allow an upgrade from %s, only from: %s", r.Plan.To, from, cmp.Or(strings.Join(previous, ", "), "none")))
	}
}
