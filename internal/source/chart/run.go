package chart

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/vestige-k8s/vestige/internal/sys/memo"
)

// templateFile is one file of a chart or of its dependencies, by the engine's name for it.
type templateFile struct {
	name, basePath string
	text           []byte
	// chart is the place of the file's chart in a walk.
	chart int
}

func isPartial(name string) bool { return strings.HasPrefix(path.Base(name), "_") }

// templateFiles lists a chart's templates in the order that Helm parses and runs them: the deepest first.
func templateFiles(root *helmchart.Chart) []templateFile {
	byName, count := map[string]templateFile{}, 0
	walk(root, func(c *helmchart.Chart) {
		basePath := path.Join(c.ChartFullPath(), "templates")
		for _, f := range c.Templates {
			if name := path.Join(c.ChartFullPath(), f.Name); !strings.EqualFold(c.Metadata.Type, "library") || isPartial(name) {
				byName[name] = templateFile{name, basePath, f.Data, count}
			}
		}
		count++
	})
	return slices.SortedFunc(maps.Values(byName), func(a, b templateFile) int {
		return cmp.Or(cmp.Compare(strings.Count(b.name, "/"), strings.Count(a.name, "/")), cmp.Compare(b.name, a.name))
	})
}

// run is one pass of the engine over a chart.
type run struct {
	job      *job
	cluster  *recorder
	stand    standIns
	revision int
	// only, unless it is nil, names the files that are wanted. The texts of others may come too.
	only  map[string]bool
	marks marking
	// effects is where the run notes what it finds.
	effects *effects
}

// effects say which files have to run again when the cluster or the stand-ins are others.
type effects struct {
	// variable names the files that call lookup or a stand-in.
	variable map[string]bool
	// asked holds what each of those looked up.
	asked map[string]lookups
	// entangled is set if a file may change the values that later ones read, so that none can run alone.
	entangled bool
	// includes counts the calls of named templates.
	includes int
}

func newEffects() *effects {
	return &effects{variable: map[string]bool{}, asked: map[string]lookups{}}
}

// among returns these files, or nil for all if they cannot run alone.
func (e *effects) among(files map[string]bool) map[string]bool {
	if e.entangled {
		return nil
	}
	return maps.Clone(files)
}

// texts returns the text of each template by the engine's name for it, or the chart's fault.
func (r *run) texts() (map[string]string, error) {
	return guarded(r.funcs(), r.job.templates, r.stepped, r.byHelm)
}

// try is texts for a run whose fault nobody will read; it returns nil for one.
func (r *run) try() map[string]string {
	texts, _ := guarded(r.funcs(), r.job.templates, r.stepped, nil)
	return texts
}

func (r *run) funcs() template.FuncMap {
	funcs := r.stand.funcs()
	funcs["lookup"] = r.cluster.lookup
	return funcs
}

var errEntangled = errors.New("a template changes what others read")

// stepped runs the templates with the guard's steps in them.
func (r *run) stepped(funcs template.FuncMap) (map[string]string, error) {
	texts, err := r.execute(r.only, funcs)
	if errors.Is(err, errEntangled) {
		return r.execute(nil, funcs)
	}
	return texts, err
}

type fileKey struct {
	name  string
	text  textRef
	marks markDepth
}

var fileTrees = memo.New[fileKey, trees](40 << 20)

func (r *run) execute(only map[string]bool, funcs template.FuncMap) (map[string]string, error) {
	scopes := r.scopes()
	writes := &writeWatch{scopes: scopes}
	set := newTemplateSet(&r.effects.includes, writes.funcs(), funcs)
	for _, f := range r.job.files {
		marks := r.marks.of(f.name, f.text)
		parsed, err := fileTrees.Get(fileKey{f.name, refOf(f.text), marks}, treeSize(len(f.text)), func() (trees, error) {
			return parseTemplate(f.name, withSteps(f.name, marks.apply(f.name, f.text)))
		})
		if err != nil {
			return nil, err
		}
		set.add(parsed)
	}
	unchanged, texts := r.snapshot(scopes), map[string]string{}
	for _, f := range r.job.files {
		if isPartial(f.name) || only != nil && !only[f.name] {
			continue
		}
		drawn, asked := r.stand.calls, len(r.cluster.calls)
		scopes[f.chart]["Template"] = common.Values{"Name": f.name, "BasePath": f.basePath}
		text, err := set.file(f, scopes[f.chart])
		if err != nil {
			return nil, err
		}
		texts[f.name] = text
		if r.stand.calls > drawn || len(r.cluster.calls) > asked {
			r.effects.variable[f.name], r.effects.asked[f.name] = true, slices.Clone(r.cluster.calls[asked:])
		}
		r.effects.entangled = r.effects.entangled || writes.take() && !unchanged()
		if r.effects.entangled && only != nil {
			return nil, errEntangled
		}
	}
	return texts, nil
}

// byHelm runs every template with Helm's engine, which says nothing of what each did.
func (r *run) byHelm(funcs template.FuncMap) (map[string]string, error) {
	r.effects.entangled = true
	return engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(context.Background(), r.job.enabled, r.top())
}

// textRef stands for a file's text in memory. Releases hold one copy of equal files.
type textRef struct {
	first *byte
	size  int
}

func refOf(text []byte) textRef {
	if len(text) == 0 {
		return textRef{}
	}
	return textRef{&text[0], len(text)}
}
