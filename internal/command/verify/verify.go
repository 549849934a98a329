// Package verify runs each finding's route on a throwaway kube-apiserver and
// etcd, and says whether the real server shows the finding too.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sys/interrupt"
)

// Verifier starts its server for the first finding, and keeps it until Close.
type Verifier struct {
	Binaries controlplane.Binaries
	// Progress gets a line for each route.
	Progress io.Writer

	plane    *controlplane.Plane
	unshield func()
}

// Close stops the server and removes its files.
func (v *Verifier) Close() error {
	if v.plane == nil {
		return nil
	}
	running := v.plane
	v.plane = nil
	defer v.unshield()
	return running.Stop()
}

func (v *Verifier) start(ctx context.Context) (err error) {
	if v.plane != nil {
		return nil
	}
	fmt.Fprintln(v.Progress, "verify: starting kube-apiserver and etcd on loopback")
	// The servers are in a process group of their own, which no Ctrl-C reaches.
	v.unshield = interrupt.Shield()
	if v.plane, err = controlplane.Start(ctx, v.Binaries, controlplane.Options{Inert: true}); err != nil {
		v.unshield()
	}
	return err
}

// Verify sets Verified on each of a replay's findings. A route that the server
// cannot run leaves its findings unconfirmed, with the reason; it is not an error.
func (v *Verifier) Verify(ctx context.Context, engine *replay.Engine, report *finding.Report) error {
	trials := plan(report)
	if len(trials) == 0 {
		return nil
	}
	if err := cmp.Or(v.start(ctx), ctx.Err()); err != nil {
		return err
	}
	c, err := connect(ctx, v.plane.Config)
	if err != nil {
		return err
	}
	for i, t := range trials {
		fmt.Fprintf(v.Progress, "verify: route %d of %d: %s\n", i+1, len(trials), t)
		if err := errors.Join(c.runTrial(ctx, engine, t), ctx.Err()); err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("--verify: %w", err))
		}
		for _, f := range t.findings {
			f.Verified = judge(f, t, trials[0])
		}
	}
	return nil
}

// trial is one route, and what the real server made of it.
type trial struct {
	route    []string
	prelude  prelude
	findings []*finding.Finding
	// watched gives the API version in which to read each object of interest.
	watched map[object.ID]string

	// states holds the watched objects after each release that was reached.
	states   []object.Set
	refusals []refusal
	// broken says why the route stopped short, and faults why single objects did.
	broken error
	faults map[object.ID]error
}

// fault says why the route was not followed to its end for an object; nil if it was.
func (t *trial) fault(id object.ID) error { return cmp.Or(t.faults[id], t.broken) }

// refusal is a hop that the real server, or Helm, turned down because of one object.
type refusal struct {
	id          object.ID
	at, message string
}

func (t *trial) String() string {
	const shown = 4
	route := t.route
	if len(route) > shown {
		route = []string{route[0], route[1], "…", route[len(route)-1]}
	}
	if t.prelude != "" {
		return strings.Join(route, " → ") + ", " + string(t.prelude)
	}
	return strings.Join(route, " → ")
}

func isEvent(f *finding.Finding) bool {
	return f.Type == finding.UpgradeBlocked || f.Type == finding.DataLoss
}

const installBlocked finding.Type = "install-blocked"

// canShow reports whether an API server without nodes or controllers can show a finding.
func canShow(f *finding.Finding) bool {
	switch f.Type {
	case finding.LeftoverField, finding.StaleValue, finding.MissingField, finding.MissingObject, finding.Orphan:
		return true
	case finding.UpgradeBlocked, finding.DataLoss:
		// No request of the hop shows a rule's finding, such as a hook that cannot start.
		return !f.FromHopRule()
	case installBlocked:
		return f.Error != "" || strings.Contains(f.Message, "install is refused")
	}
	return false
}

// plan groups the findings by route, and marks the others as skipped. The fresh install comes first, if any needs it.
func plan(report *finding.Report) []*trial {
	fresh := &trial{route: []string{report.Target}, watched: map[object.ID]string{}}
	byRoute := map[string]*trial{}
	for i := range report.Findings {
		f := &report.Findings[i]
		if !canShow(f) {
			f.Verified = &finding.Verification{Skipped: true, Note: "the harm comes through pods, controllers or users' own resources, and that server has none"}
			continue
		}
		route, apiVersion := f.Via, report.Objects[f.Fresh].APIVersion()
		if f.Type == installBlocked {
			fresh.findings, fresh.watched[f.ID] = append(fresh.findings, f), apiVersion
			continue
		}
		// A hop that reaches the release of the birth is a rollback, which ends the route.
		if at := slices.Index(route, f.At); isEvent(f) && at > 0 {
			route = route[:at+1]
		}
		key := strings.Join(route, "\n") + "\n" + string(preludeOf(f))
		if byRoute[key] == nil {
			byRoute[key] = &trial{route: route, prelude: preludeOf(f), watched: map[object.ID]string{}}
		}
		t := byRoute[key]
		t.findings = append(t.findings, f)
		if !isEvent(f) {
			t.watched[f.ID], fresh.watched[f.ID] = apiVersion, apiVersion
		} else if _, known := t.watched[f.ID]; !known {
			t.watched[f.ID] = ""
		}
	}
	var trials []*trial
	if len(fresh.watched) > 0 {
		trials = append(trials, fresh)
	}
	for _, key := range slices.Sorted(maps.Keys(byRoute)) {
		trials = append(trials, byRoute[key])
	}
	return trials
}
