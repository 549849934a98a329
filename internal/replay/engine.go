// Package replay folds a history through its appliers, for every birth and
// route, and compares each resulting cluster with a fresh install.
//
// Objects are walked one at a time, each with the few others that it depends
// on (see track). Births and routes that reach the same state merge, and every
// step is remembered, so the cost follows the number of distinct states.
package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/vestige-k8s/vestige/internal/applier"
	"github.com/vestige-k8s/vestige/internal/applier/catalog"
	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/kubeapi"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/schema"
	"github.com/vestige-k8s/vestige/internal/server"
)

// Options are the settings of a replay. The zero value is the default.
type Options struct {
	// To is the target; Born limits the births.
	To   string
	Born []string
	// Paths holds any of chain, direct, any and graph.
	Paths []string
	// Route, if set, is the one route to replay, in place of To, Born and Paths.
	Route []string
	// NewOnly suppresses what the release before the target already had; nil
	// means only if the target is a working tree.
	NewOnly *bool

	// Appliers and KubeVersions hold VALUE or VERSION=VALUE.
	Appliers, KubeVersions []string
	Namespace, ReleaseName string
	Prune, ReuseValues     bool
	CVOVersion             string

	// OpenShift turns the SCC rules on, with that release's behaviour.
	OpenShift string
	// ImageUsers maps an image to its USER.
	ImageUsers map[string]string
}

// Engine replays one history. Its methods share what they compute, and must not run concurrently.
type Engine struct {
	history *history.History
	options Options
	server  server.Responder
	scopes  schema.Scopes
	stages  []*stage
	decoder object.Decoder
	// reserving holds the manifests of the Services that name a node port or an address, one for each distinct spec.
	reserving map[object.ID][]object.Object

	// mu guards what rendering a chart can add to in the middle of a walk.
	mu       sync.Mutex
	ledgers  map[object.ID]*ledger
	lookups  map[object.ID]bool
	revision int
}

// stage is a release with the tools that apply it.
type stage struct {
	*history.Release
	index int
	// kubeMinor is the cluster's minor version; 0 if not given.
	kubeMinor         int
	applier, operator applier.Applier
	// fresh is what an install on an empty cluster applies.
	fresh *content

	mu         sync.Mutex
	renderings map[renderKey][]*rendering
}

// New checks the options against the history and prepares a replay.
func New(h *history.History, options Options) (*Engine, error) {
	if len(h.Releases) == 0 {
		return nil, errors.New("the history has no releases")
	}
	options.Namespace = cmp.Or(options.Namespace, history.DefaultNamespace)
	if len(validation.IsDNS1123Label(options.Namespace)) > 0 {
		return nil, fmt.Errorf("--namespace: %q is not a namespace's name, which has up to 63 lower-case letters, digits and hyphens", options.Namespace)
	}
	e := &Engine{history: h, options: options, ledgers: map[object.ID]*ledger{}, lookups: map[object.ID]bool{}, reserving: map[object.ID][]object.Object{}}
	appliers, err := e.schedule("--applier", options.Appliers)
	if err != nil {
		return nil, err
	}
	kubeVersions, err := e.schedule("--kube-version", options.KubeVersions)
	if err != nil {
		return nil, err
	}
	for _, release := range h.Releases {
		for _, m := range release.Manifests {
			e.scopes.Learn(m.Object)
		}
	}
	serverSide := false
	for i, release := range h.Releases {
		s, err := e.newStage(i, cmp.Or(appliers.At(release.Name), defaultApplier(release.Format)), kubeVersions.At(release.Name))
		if err != nil {
			return nil, err
		}
		serverSide = serverSide || s.applier.Traits().ServerSide
		e.stages = append(e.stages, s)
	}
	e.server = &server.Server{TrackOwnership: serverSide}
	return e, nil
}

func (e *Engine) schedule(flag string, specs []string) (history.Schedule, error) {
	schedule, err := history.ParseSchedule(specs)
	for _, change := range schedule {
		if err == nil && change.From != "" && history.NewIndex(e.history.Listed).Find(change.From) < 0 {
			_, err = e.history.Find(change.From)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return schedule, nil
}

func (e *Engine) newStage(index int, applierName, kubeVersion string) (*stage, error) {
	s := &stage{Release: e.history.Releases[index], index: index, renderings: map[renderKey][]*rendering{}}
	var err error
	if kubeVersion != "" {
		if s.kubeMinor, err = kubeapi.Minor(kubeVersion); err != nil {
			return nil, fmt.Errorf("--kube-version: %w", err)
		}
	}
	options := applier.Options{
		Release: s.Name, Namespace: e.options.Namespace, ReleaseName: cmp.Or(e.options.ReleaseName, s.InstallName),
		Prune: e.options.Prune, CVOVersion: e.options.CVOVersion, KubeMinor: s.kubeMinor,
	}
	if s.applier, err = catalog.New(applierName, options); err != nil {
		return nil, err
	}
	if s.Format == history.Payload {
		if s.operator, err = catalog.New("library-go", options); err != nil {
			return nil, err
		}
	}
	s.fresh = e.newContent(s, s.Manifests)
	for id, manifests := range s.fresh.manifests {
		e.noteReservations(id, history.Last(manifests).Object)
	}
	return s, nil
}

func (e *Engine) noteReservations(id object.ID, o object.Object) {
	if id.Is("", "Service") && server.Reserves(o) && !slices.ContainsFunc(e.reserving[id], func(known object.Object) bool { return object.Equal(known["spec"], o["spec"]) }) {
		e.reserving[id] = append(e.reserving[id], o)
	}
}

func defaultApplier(format history.Format) string {
	switch format {
	case history.Payload:
		return "cvo"
	case history.Chart:
		return "helm3"
	case history.Bundle:
		return "olm"
	default:
		return "kubectl"
	}
}

// owner returns the tool that has the last word on an object with these manifests.
func (s *stage) owner(manifests []history.Manifest) applier.Applier {
	if history.Last(manifests).Role == history.Operand && s.operator != nil {
		return s.operator
	}
	return s.applier
}

func (e *Engine) stage(version string) (*stage, error) {
	i, err := e.history.Find(version)
	if err != nil {
		return nil, err
	}
	return e.stages[i], nil
}

// route resolves versions, dropping those that mean the same release as the one before.
func (e *Engine) route(versions []string) (route, error) {
	var r route
	for _, version := range versions {
		s, err := e.stage(version)
		if err != nil {
			return nil, err
		}
		if len(r) == 0 || r[len(r)-1] != s {
			r = append(r, s)
		}
	}
	if len(r) == 0 {
		return nil, errors.New("a route needs at least one release")
	}
	return r, nil
}

// Options returns the settings, with their defaults filled in.
func (e *Engine) Options() Options { return e.options }

// History returns the history being replayed.
func (e *Engine) History() *history.History { return e.history }

// Shipped returns the manifests that a fresh install of a release applies, with
// their namespaces filled in. The map must not be changed.
func (e *Engine) Shipped(release string) (map[object.ID][]history.Manifest, error) {
	s, err := e.stage(release)
	if err != nil {
		return nil, err
	}
	return s.fresh.manifests, nil
}

// Applier returns the tool that applies one object in a release.
func (e *Engine) Applier(release string, id object.ID) (applier.Applier, error) {
	s, err := e.stage(release)
	if err != nil {
		return nil, err
	}
	return s.owner(s.fresh.manifests[id]), nil
}
