package chart

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// lineMap traces rendered lines back to templates. It does so only when asked,
// by running the chart again with a mark on each line of its templates.
type lineMap struct {
	job *job
	// deep also marks the YAML in named templates, such as those of _helpers.tpl.
	// A mark can upset a chart that computes with their text, so shallow does not.
	deep, shallow func() *markedRun
}

type markedRun struct {
	texts     map[string]string
	positions []object.Position
}

func (j *job) newLineMap(answers lookups) *lineMap {
	return &lineMap{
		job:     j,
		deep:    sync.OnceValue(func() *markedRun { return j.runMarked(true, answers) }),
		shallow: sync.OnceValue(func() *markedRun { return j.runMarked(false, answers) }),
	}
}

func (j *job) runMarked(deep bool, answers lookups) *markedRun {
	m := marker{deep: deep}
	marked := clone(j.enabled)
	walk(marked, func(c *helmchart.Chart) {
		c.Templates = slices.Clone(c.Templates)
		for i, f := range c.Templates {
			c.Templates[i] = &common.File{Name: f.Name, Data: []byte(m.mark(j.chart.paths[f], string(f.Data)))}
		}
	})
	// A failed run has no texts, and then no lines are known.
	texts, _ := j.run(marked, &standIns{}, j.revision(), &recorder{answers: slices.Clone(answers)})
	return &markedRun{texts, m.positions}
}

// of returns the origin of each line of one template's text: the whole file if it cannot be traced.
func (l *lineMap) of(name, text string) func(line int) object.Position {
	whole, count := object.Position{File: l.job.templates[name]}, strings.Count(text, "\n")
	origins := sync.OnceValue(func() []object.Position {
		for _, run := range [...]func() *markedRun{l.deep, l.shallow} {
			if marked, ok := run().texts[name]; ok && strings.Count(marked, "\n") == count {
				return run().origins(marked, whole)
			}
		}
		return nil
	})
	return func(line int) object.Position {
		if all := origins(); len(all) > 0 {
			return all[min(max(line, 1), len(all))-1]
		}
		return whole
	}
}

// origins gives each line the last mark before its first visible character.
func (r *markedRun) origins(text string, current object.Position) []object.Position {
	var origins []object.Position
	for line := range strings.SplitSeq(text, "\n") {
		origin, settled := current, false
		for {
			before, rest, found := strings.Cut(line, markStart)
			if !found {
				break
			}
			settled = settled || strings.TrimSpace(before) != ""
			var number string
			number, line, _ = strings.Cut(rest, markEnd)
			if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(r.positions) {
				current = r.positions[i]
			}
			if !settled {
				origin = current
			}
		}
		origins = append(origins, origin)
	}
	return origins
}
