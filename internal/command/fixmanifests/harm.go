package fixmanifests

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
)

// outcome is the replay of a history, with or without edits.
type outcome struct {
	*finding.Report
	engine *replay.Engine
	// fresh is what is wrong with a fresh install. A report leaves that out, so
	// an edit that broke every cluster alike would look like a repair.
	fresh []rule.Hit
}

func (p *planner) replay(ctx context.Context, h *history.History) (*outcome, error) {
	engine, err := replay.Open(ctx, h, p.Replay)
	if err != nil {
		return nil, err
	}
	r, err := engine.Report(ctx)
	if err != nil {
		return nil, err
	}
	if p.Waive != nil {
		p.Waive(r)
	}
	target := engine.Scenario().Routes.Operations.Last()
	fresh, err := engine.Cluster(ctx, target)
	if err != nil {
		return nil, err
	}
	return &outcome{r, engine, rule.Run(&rule.Cluster{Objects: fresh.Objects, Pods: engine.PodAdmission(target)}, rule.ForChanges()...)}, nil
}

// harm is something that goes wrong with an edit and did not without.
type harm struct {
	subject object.ID
	// rule is "" for a harm that is no consequence.
	rule, text string
}

// place is a field, or a rule, of one object on the clusters of one birth. Finding
// IDs would not do to compare replays, as an edit to a field can give it a new one.
type place struct {
	object.ID
	what, birth string
}

func placeOf(f finding.Finding, birth string) place {
	what := f.Path.String()
	if f.At != "" {
		what += " " + string(f.Type) + " " + f.At
	}
	return place{f.ID, what, birth}
}

// differences returns the places at which clusters differ from a fresh install.
func differences(r *finding.Report) map[place]bool {
	places := map[place]bool{}
	for _, f := range r.Findings {
		for _, birth := range f.BornIn {
			places[placeOf(f, birth)] = true
		}
	}
	return places
}

// consequences returns whether the consequence at each place is certain.
func consequences(r *finding.Report) map[place]bool {
	certain := map[place]bool{}
	for _, f := range r.Findings {
		for _, c := range f.Consequences {
			for _, birth := range c.BornIn {
				p := place{c.ID, c.Rule, birth}
				certain[p] = certain[p] || c.Certain
			}
		}
	}
	return certain
}

// newHarms lists the consequences and differences that some birth has after and lacked before.
func newHarms(before, after *outcome) []harm {
	knownDifferences, knownConsequences := differences(before.Report), consequences(before.Report)
	var harms []harm
	for _, hit := range rule.Introduced(before.fresh, after.fresh) {
		harms = append(harms, harm{hit.Subject, hit.Rule, fmt.Sprintf("a fresh install would get %s on %s: %s", hit.Rule, hit.Subject, hit.Message)})
	}
	add := func(subject object.ID, rule string, births []string, known func(birth string) bool, what string) {
		births = slices.DeleteFunc(slices.Clone(births), known)
		if len(births) > 0 {
			harms = append(harms, harm{subject, rule, fmt.Sprintf("clusters born in %s would get %s", report.Ranges(births, after.Releases), what)})
		}
	}
	for _, f := range after.Findings {
		for _, c := range f.Consequences {
			add(c.ID, c.Rule, c.BornIn, func(birth string) bool {
				wasCertain, known := knownConsequences[place{c.ID, c.Rule, birth}]
				return known && (wasCertain || !c.Certain)
			}, fmt.Sprintf("%s on %s: %s", c.Rule, c.ID, c.Message))
		}
		if f.Severity != finding.Info {
			add(f.ID, "", f.BornIn, func(birth string) bool { return knownDifferences[placeOf(f, birth)] },
				strings.TrimSpace(fmt.Sprintf("a new finding: %s on %s %s", f.Type, f.ID, f.Path)))
		}
	}
	return harms
}

func harmTexts(harms []harm) []string {
	var texts []string
	for _, h := range harms {
		if !slices.Contains(texts, h.text) {
			texts = append(texts, h.text)
		}
	}
	return texts
}
