package apply

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/applier/argocd"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm/hook"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge"
	"github.com/vestige-k8s/vestige/internal/source/payload"
)

// manifest is all that a release says of one object.
type manifest struct {
	kube.Target
	object object.Object
	at     object.Position
	// markers are the labels and annotations that library-go's "key-" marks for removal.
	markers             []object.Path
	deletes, createOnly bool
}

// preparedRelease is a release with each object named once, as it would be sent.
type preparedRelease struct {
	*history.Release
	manifests []*manifest
	byID      map[object.ID]*manifest
	// hooks are the target's hooks, which are not among its manifests.
	hooks  map[object.ID]bool
	scopes schema.Scopes
	// rules are those of the release's own operator, or the newest if it is no payload.
	rules cvo.Version
}

// crd returns the release's own definition of a custom resource, or nil.
func (s *preparedRelease) crd(id object.ID) *manifest {
	if crd, ok := s.scopes.CRD(id); ok && s.byID[crd] != nil && !s.byID[crd].deletes {
		return s.byID[crd]
	}
	return nil
}

func (r *Runner) readReleases(ctx context.Context, release *history.Release) error {
	manifests, err := r.selected(ctx, release)
	if err != nil {
		return err
	}
	regular := slices.DeleteFunc(slices.Clone(manifests), isHook)
	if len(regular) == 0 && len(manifests) > 0 {
		return fmt.Errorf("%s has only hooks, which apply never creates", release.Origin)
	}
	if len(manifests) == 0 {
		return fmt.Errorf("%s has no manifest for this cluster, so applying it would only delete; check the path, --profile and --feature-set", release.Origin)
	}
	if r.target, err = r.prepareRelease(release, regular); err != nil {
		return err
	}
	r.target.hooks = map[object.ID]bool{}
	for _, m := range manifests {
		if isHook(m) {
			r.target.hooks[r.place(r.target, m.Object).ID()] = true
		}
	}
	r.Plan.Unread = release.UnreadFiles()
	for _, m := range r.target.manifests {
		if m.object.Name() == "" {
			return fmt.Errorf("%s: %s has only a generateName, so no later apply could find it; give it a name", m.at, m.ID)
		}
		if faults := slices.Concat(rest.IsValidPathSegmentName(m.Name), rest.IsValidPathSegmentName(m.Namespace)); len(faults) > 0 {
			return fmt.Errorf("%s: %s: a name %s; rename it", m.at, m.ID, faults[0])
		}
	}
	for _, earlier := range r.options.History {
		// What only a later release ships was not put there by this one's past.
		if history.CompareNames(earlier.Name, release.Name) > 0 && !slices.Contains(r.record.Route(), earlier.Name) {
			continue
		}
		s, err := r.prepareRelease(earlier, earlier.Manifests)
		if err != nil {
			return fmt.Errorf("release %s: %w", earlier.Name, err)
		}
		r.past = append(r.past, s)
	}
	return nil
}

// isHook reports Helm's hooks, and those of Argo CD that clean up after a failure or a deletion.
// It is false for a CRD that is only marked with Helm 2's crd-install: in a chart's crds/, Helm installs it like any other.
func isHook(m history.Manifest) bool {
	h := hook.Of(m.Object)
	return h != nil && (h.Known() || !m.Object.ID().IsCRD()) || argocd.OutsideSync(m.Object)
}

// selected returns the manifests for this cluster, where a capability stays on if its objects exist.
func (r *Runner) selected(ctx context.Context, release *history.Release) ([]history.Manifest, error) {
	if release.Format == history.Plain {
		narrowed := *release
		if err := payload.Select(&narrowed, r.options.Cluster); err != nil {
			return nil, err
		}
		release = &narrowed
	}
	var failed error
	rendering, err := release.Render(history.Env{Namespace: r.options.Namespace, Upgrade: true, Lookup: func(id object.ID) []object.Object {
		if id.Namespace == "" {
			id.Namespace = r.options.Namespace
		}
		o, err := r.cluster.Client().Get(ctx, kube.Target{ID: id})
		if o == nil {
			failed = errors.Join(failed, err)
			return nil
		}
		return []object.Object{o}
	}})
	if err != nil {
		return nil, err
	}
	return rendering.Manifests, failed
}

func (r *Runner) prepareRelease(release *history.Release, manifests []history.Manifest) (*preparedRelease, error) {
	s := &preparedRelease{Release: release, byID: map[object.ID]*manifest{}, rules: cvo.Version{Select: cvo.Newest, Merge: cvo.Newest}}
	if release.Format == history.Payload {
		var err error
		if s.rules, err = cvo.VersionOf(release.Name, r.options.Cluster.CVOVersion); err != nil {
			return nil, err
		}
	}
	for _, m := range manifests {
		s.scopes.Learn(m.Object)
	}
	for _, doc := range manifests {
		o := r.place(s, doc.Object)
		m := &manifest{Target: kube.TargetOf(o), at: doc.Position, createOnly: cvo.CreateOnly(o)}
		var err error
		if m.deletes, err = s.rules.Deletes(o); err != nil {
			return nil, fmt.Errorf("%s: %w", doc.Position, err)
		}
		m.object = o
		if !cvo.IsGate(m.ID) {
			m.object, m.markers = withoutMarkers(sendable(o))
		}
		if release.Format == history.Chart && doc.Role == history.Regular {
			m.object = m.object.With("Helm", "metadata", "labels", "app.kubernetes.io/managed-by")
		}
		s.add(m)
	}
	return s, nil
}

// add lays a second manifest for one object over the first, much as applying both would.
func (s *preparedRelease) add(m *manifest) {
	first := s.byID[m.ID]
	switch {
	case first == nil:
		s.byID[m.ID], s.manifests = m, append(s.manifests, m)
	case m.deletes || first.deletes:
		*first = *m
	case !m.createOnly:
		first.object, first.APIVersion = first.object.Overlaid(m.object), m.APIVersion
		first.markers, first.createOnly = append(first.markers, m.markers...), false
		for _, path := range m.markers {
			first.object = first.object.Without(path...)
		}
	}
}

// place fills in or drops the namespace, by what the server says of the kind if it knows it.
func (r *Runner) place(s *preparedRelease, o object.Object) object.Object {
	switch resource, err := r.cluster.Client().Resource(kube.Target{ID: o.ID()}); {
	case err != nil:
		return s.scopes.Place(o, r.options.Namespace)
	case !resource.Namespaced:
		return o.Without("metadata", "namespace")
	case o.Namespace() == "":
		return o.With(r.options.Namespace, "metadata", "namespace")
	}
	return o
}

// sendable removes what a manifest should not own.
func sendable(o object.Object) object.Object {
	o = o.Content()
	for key, value := range o.Map("metadata") {
		if object.Prune(value) == nil {
			o = o.Without("metadata", key)
		}
	}
	switch id := o.ID(); {
	case id.IsSecret():
		// A key applied as stringData is stored as data that nobody owns, and so would never be removed.
		for key, text := range o.TextMap("stringData") {
			o = o.With(base64.StdEncoding.EncodeToString([]byte(text)), "data", key).Without("stringData", key)
		}
		if len(o.Map("stringData")) == 0 {
			o = o.Without("stringData")
		}
	case id.Is(rbacv1.GroupName, "ClusterRole") && o["aggregationRule"] != nil:
		// A controller writes the rules of an aggregated role.
		o = o.Without("rules")
	}
	return o
}

func withoutMarkers(o object.Object) (object.Object, []object.Path) {
	var marked []object.Path
	for _, field := range [...]string{"labels", "annotations"} {
		for key := range o.Map("metadata", field) {
			if merge.IsMarker(key) {
				o, marked = o.Without("metadata", field, key), append(marked, object.Path{"metadata", field, strings.TrimRight(key, "-")})
			}
		}
	}
	slices.SortFunc(marked, slices.Compare)
	return o, marked
}
