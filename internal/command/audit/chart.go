package audit

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// chartHistory is what a chart's versions add to one release's records.
type chartHistory struct {
	history *history.History
	// crds holds the crds/ of each revision whose chart renders as Helm recorded.
	crds map[int][]history.Manifest
	// older are the versions that the release may have been born in before its oldest record.
	older scenario.Route
	// rendered lists every rendering, as a scenario without tools.
	rendered *scenario.Scenario

	unread  []finding.Unread
	unknown []finding.Unknown
}

// addChart renders the chart's versions that bear on the release.
func (o *Options) addChart(r *helmRelease, h *history.History, server snapshot.Server, looksAhead bool) {
	r.site.APIVersions = slices.Concat(server.APIVersions(), o.Replay.APIVersions)
	c := &chartHistory{history: h, crds: map[int][]history.Manifest{}, rendered: new(r.site)}
	r.chart = c
	for _, record := range r.revisions {
		o.Mask.AddValues(record.Values())
	}
	if !r.bornKnown() {
		c.addOlder(r, server.KubeVersion)
	}
	c.addCRDs(r, server.KubeVersion, looksAhead)
}

// render checks no schema: the values are on record, so the Helm of that day took them.
func (c *chartHistory) render(op *scenario.Operation) (*history.Rendering, error) {
	op.SkipSchema = true
	rendering, err := op.Render(c.rendered.Env(op))
	if err == nil {
		c.rendered.Operations = append(c.rendered.Operations, op)
	}
	return rendering, err
}

// addOlder takes the oldest recorded values, as the nearest to those that are lost.
func (c *chartHistory) addOlder(r *helmRelease, kubeVersion string) {
	oldest := r.revisions[len(r.revisions)-1]
	values := history.Values(oldest.Values())
	for _, release := range c.history.Releases {
		if release.WorkingTree || history.CompareNames(release.Name, oldest.Version) >= 0 {
			continue
		}
		op := &scenario.Operation{Release: release, Values: values, KubeVersion: kubeVersion}
		if _, err := c.render(op); err != nil {
			c.unknown = append(c.unknown, finding.Unknown{
				What: fmt.Sprintf("residue of a birth of %s in %s", r.revisions.Name(), release.Name), Why: "that version does not render with the oldest recorded values",
			})
			continue
		}
		c.older = append(c.older, op)
	}
}

// addCRDs takes none unless the deployed revision's are known, as the others' would all look dropped.
func (c *chartHistory) addCRDs(r *helmRelease, kubeVersion string, looksAhead bool) {
	index := history.NewIndex(c.history.Names())
	for _, record := range slices.Backward(r.revisions) {
		what, isDeployed := fmt.Sprintf("crds/ of %s at %s", r.revisions.Name(), record.Version), record.Number == r.deployed.Number
		i := index.Find(record.Version)
		switch {
		case i >= 0:
			crds, why := c.trusted(&scenario.Operation{Release: c.history.Releases[i], Values: history.Values(record.Values()), KubeVersion: kubeVersion}, record)
			if why == "" {
				c.crds[record.Number] = crds
				continue
			}
			c.unknown = append(c.unknown, finding.Unknown{What: what, Why: why})
		case looksAhead:
		case isDeployed:
			c.unread = append(c.unread, finding.Unread{What: what, Why: "the release is at that version, which the history lacks; add it"})
		default:
			c.unknown = append(c.unknown, finding.Unknown{What: what, Why: "the release went through that version, and the history lacks it"})
		}
		if isDeployed {
			clear(c.crds)
			c.older = nil
			return
		}
	}
}

// trusted returns a revision's crds/, or says why the chart does not seem to be the one that made it.
func (c *chartHistory) trusted(op *scenario.Operation, record snapshot.HelmRevision) (crds []history.Manifest, why string) {
	stored, err := record.Manifests()
	if err != nil {
		return nil, err.Error()
	}
	rendering, err := c.render(op)
	if err != nil {
		return nil, "the chart of that version does not render with the recorded values, so it is not trusted"
	}
	rendered := map[object.ID]history.Manifest{}
	for _, m := range rendering.Manifests {
		if m.Role == history.ChartCRD {
			m.Position, m.Origin = op.OnDisk(m.Position), nil
			crds = append(crds, m)
		} else if m.Role == history.Regular && !runsOnce(m.Object.ID()) {
			rendered[m.Object.ID()] = m
		}
	}
	const differs = "with the recorded values the chart of that version renders %s otherwise than Helm stored it, so it is not trusted"
	for _, m := range stored {
		id := m.Object.ID()
		if m.Role != history.Regular || runsOnce(id) {
			continue
		}
		if again, found := rendered[id]; !found || !rendersAlike(again, m.Object) {
			return nil, fmt.Sprintf(differs, id)
		}
		delete(rendered, id)
	}
	for _, m := range rendering.Manifests {
		if id := m.Object.ID(); rendered[id].Object != nil {
			return nil, fmt.Sprintf(differs, id)
		}
	}
	return crds, ""
}

// runsOnce reports the kinds that charts name after the revision, and that may be gone once they have run.
func runsOnce(id object.ID) bool { return id.Is("batch", "Job") || id.Is("", "Pod") }

// rendersAlike passes over what differs between two renderings of one chart: random values, their checksums, and a controller's labels.
func rendersAlike(again history.Manifest, stored object.Object) bool {
	return !slices.ContainsFunc(object.Diff(again.Object, stored, schema.ShapeOf(stored, nil)), func(d object.Difference) bool {
		return !object.IsSecretValue(stored.ID(), d.Path) && !slices.Contains(d.Path, "metadata") && d.Path.Last() != "caBundle" &&
			!slices.ContainsFunc(again.Generated, func(p object.Path) bool { return d.Path.HasPrefix(p...) || p.HasPrefix(d.Path...) })
	})
}
