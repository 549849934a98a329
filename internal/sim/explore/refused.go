package explore

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

const whyRefused = "Users keep their values when they upgrade, and Helm stops if the chart does not render with them."

// fault is why a chart does not render.
type fault struct {
	manifest.Error
	// guarded is set if the chart's own fail or required says so.
	guarded bool
}

func faultOf(err error) fault {
	f := fault{Error: manifest.Error{Cause: err.Error()}}
	if located, ok := errors.AsType[*manifest.Error](err); ok {
		f.Error = *located
	}
	f.Cause = strings.TrimSuffix(f.Cause, history.ValuesAdvice)
	_, f.guarded = errors.AsType[*history.GuardError](err)
	return f
}

func (f fault) text() string {
	if f.File == "" {
		return f.Cause
	}
	return f.Error.Error()
}

func (f fault) isSchema() bool { return path.Base(f.File) == "values.schema.json" }

// mayBeMarkersFault reports whether a target that takes the key's default may only have noticed that a marker is nonsense.
func mayBeMarkersFault(err error, standard any) bool {
	f := faultOf(err)
	return f.isSchema() || f.guarded && !isEmpty(standard) || !f.guarded && strings.Contains(f.Cause, "error calling")
}

// varying matches the parts of a message that follow the value or the line, and not the fault.
var varying = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+|\b(in type|got) .*`) })

// id is the same whichever values meet the fault.
func (f fault) id(values []setting) string {
	cause := f.Cause
	for _, s := range values {
		if text, _ := s.value.(string); len(text) > 3 {
			cause = strings.ReplaceAll(cause, text, "")
		}
	}
	return finding.NewKey(string(finding.UpgradeBlocked), "values", f.File, varying().ReplaceAllString(cause, ""))
}

// refusals reports each fault once, with the least values that meet it.
func (e *explorer) refusals(outcomes []*outcome) (found []Found) {
	for _, o := range outcomes {
		for _, c := range o.refused {
			file := faultOf(c.after().err).File
			t := e.narrow(c.trial, func(t *trial) bool {
				return t.after().err != nil && faultOf(t.after().err).File == file && t.before().err == nil
			})
			if o.invented && same(t.before(), e.base().before()) || !c.marked && !e.installs(t) {
				continue
			}
			f := e.refusal(t, t.after().err, t.settings)
			f.ValuesFiles = o.files()
			found = append(found, f)
		}
	}
	slices.SortStableFunc(found, func(a, b Found) int { return len(leavesOf(a.Values)) - len(leavesOf(b.Values)) })
	return found
}

func (o *outcome) files() []string {
	if o.kind != CI {
		return nil
	}
	return []string{o.name}
}

// narrow returns the trial with the least of a trial's settings that still passes a test.
func (e *explorer) narrow(t *trial, passes func(*trial) bool) *trial {
	of := func(settings []setting) *trial { return e.trial(configuration{settings, t.releaseName}) }
	return of(least(t.settings, func(settings []setting) bool { return e.ctx.Err() == nil && passes(of(settings)) }))
}

// refusal words a fault that some settings bring about.
func (e *explorer) refusal(t *trial, err error, settings []setting) Found {
	const shown = 3
	why, what := faultOf(err), words.List(pathNames(configuration{settings: settings}.keys()), shown)
	f := e.aboutRelease(t, finding.UpgradeBlocked, e.announced(finding.Medium))
	f.Key, f.Error = why.id(settings), why.text()
	f.Message = fmt.Sprintf("%s refuses a value of %s that %s takes", e.to.Name, what, e.from.Name)
	f.Fix.Summary = "Take the old form too, or stop with fail and a message that says what to change. If the break is meant, announce it with a major version."
	switch {
	case len(settings) == 0 && t.releaseName != "":
		f.Message = fmt.Sprintf("%s does not render under a release name that %s takes", e.to.Name, e.from.Name)
	case len(settings) == 0:
		f.Message = fmt.Sprintf("%s needs a value that %s does without", e.to.Name, e.from.Name)
	case len(settings) > 1:
		f.Message = fmt.Sprintf("%s refuses values of %s that %s takes", e.to.Name, what, e.from.Name)
	}
	if why.guarded {
		f.Severity, f.Fix.Summary = finding.Low, "The chart says what to change. Name it in the upgrade notes too."
	}
	e.blame(&f.Finding, why, whyRefused)
	return f
}

// blame points a finding at the line that fails.
func (e *explorer) blame(f *finding.Finding, why fault, reason string) {
	f.Location, f.Cause = e.to.Anchor(), finding.Cause{Summary: reason, Why: reason}
	if why.File != "" {
		f.Location, f.Cause.Changed = &why.Position, &finding.Source{Release: e.to.Name, Position: why.Position}
	}
}

// triesReuse is false for a tool without such a flag, and where the whole replay has it.
func (e *explorer) triesReuse() bool {
	return slices.Contains(e.options.Kinds, Reuse) && !e.to.ReuseValues && strings.HasPrefix(e.to.Tool.Traits().Name, "helm")
}

// checkReuse renders the target over the old release's defaults.
func (e *explorer) checkReuse() []Found {
	env := e.scenario.Env(e.to)
	env.Upgrade = true
	if _, err := e.to.Render(env); err != nil {
		// The replay has that one.
		return nil
	}
	env.DefaultsFrom = e.from.Release
	_, err := e.to.Render(env)
	if err == nil || errors.Is(err, history.ErrNoDependency) {
		return nil
	}
	why, f := faultOf(err), e.aboutRelease(e.base(), finding.UpgradeBlocked, finding.Low)
	f.Key, f.Error = finding.NewKey(why.id(leavesOf(e.to.Values)), string(Reuse)), why.text()
	f.Message = fmt.Sprintf("helm upgrade --reuse-values from %s to %s fails", e.from.Name, e.to.Name)
	f.Fix.Summary = "Guard the new key, as in (.Values.new).key, or tell users to upgrade with --reset-then-reuse-values."
	if why.isSchema() {
		f.Fix.Summary = "Let the schema take the old defaults, or tell users to upgrade with --reset-then-reuse-values."
	}
	f.Scenario.Operations.Last().ReuseValues = true
	e.blame(&f.Finding, why, "Under --reuse-values Helm keeps the old release's defaults, and leaves out every key that the new one adds.")
	return []Found{f}
}
