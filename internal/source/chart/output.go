package chart

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unsafe"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm/hook"
)

// output is the objects that a job gives on one cluster, by the engine's names for templates.
type output struct {
	job     *job
	files   map[string]renderedFile
	effects *effects
	// variants holds what each variable file has rendered, here and on other clusters.
	variants map[string][]variant
}

// variant is a file as it renders wherever its own lookups get these answers.
type variant struct {
	renderedFile
	answers lookups
}

type renderedFile struct {
	manifests []history.Manifest
	warnings  []manifest.Error
	size      int
}

// output runs the templates. Given the job's output on another cluster, it runs only those that can differ.
func (j *job) output(base *output, cluster *recorder) (*output, error) {
	out := &output{j, map[string]renderedFile{}, newEffects(), map[string][]variant{}}
	r := &run{job: j, cluster: cluster, revision: j.revision(), effects: out.effects}
	if base != nil {
		out.files, r.only = maps.Clone(base.files), base.effects.among(base.effects.variable)
		out.variants = base.variants
	}
	for _, name := range slices.Sorted(maps.Keys(r.only)) {
		if i := slices.IndexFunc(out.variants[name], func(v variant) bool { return cluster.repeats(v.answers) }); i >= 0 {
			out.files[name] = out.variants[name][i].renderedFile
			delete(r.only, name)
		}
	}
	if r.only != nil && len(r.only) == 0 {
		return out, nil
	}
	texts, err := r.texts()
	if err != nil {
		return nil, err
	}
	asked := maps.Clone(out.effects.asked)
	lines := &lineMap{j, cluster.answers, out.effects.entangled}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		manifests, warnings, err := j.parse(name, texts[name], lines.of(name, texts[name]))
		if err != nil {
			return nil, history.Broken(err)
		}
		out.files[name] = renderedFile{manifests, warnings, len(texts[name])}
	}
	if r.stand.calls > 0 || j.traits.readsRevision {
		out.markGenerated(r, texts)
	}
	for name := range out.effects.among(out.effects.variable) {
		out.variants[name] = append(out.variants[name], variant{out.files[name], asked[name]})
	}
	return out, nil
}

// parse reads one template's text, split as Helm splits it.
func (j *job) parse(name, text string, origin func(line int) object.Position) (manifests []history.Manifest, warnings []manifest.Error, err error) {
	if strings.HasSuffix(name, "NOTES.txt") {
		return nil, nil, nil
	}
	for _, doc := range split(text) {
		// The manifests keep this function, which must not keep the text.
		linesBefore := doc.linesBefore
		at := func(line int) object.Position { return origin(linesBefore + max(line, 1)) }
		// Parse neither keeps nor changes its text, and a copy of each CRD would be most of the garbage.
		file, err := j.chart.cache.Parse(j.templates[name], unsafe.Slice(unsafe.StringData(doc.text), len(doc.text))) //nolint:gosec // See above.
		if fault, ok := errors.AsType[*manifest.Error](err); ok {
			return nil, nil, &manifest.Error{Position: at(fault.Line), Cause: "once rendered: " + fault.Cause}
		} else if err != nil {
			return nil, nil, err
		}
		if file.Skipped {
			return nil, nil, &manifest.Error{Position: at(1), Cause: "once rendered, this is not a Kubernetes object: it needs apiVersion, kind and metadata.name"}
		}
		for _, warning := range file.Warnings {
			warnings = append(warnings, manifest.Error{Position: at(warning.Line), Cause: warning.Cause})
		}
		for _, d := range file.Docs {
			d.Origin = at
			switch h := hook.Of(d.Object); {
			case h == nil:
				manifests = append(manifests, history.Manifest{Doc: d})
			case h.Known():
				manifests = append(manifests, history.Manifest{Doc: d, Role: history.Hook})
			}
		}
	}
	return manifests, warnings, nil
}

type document struct {
	text        string
	linesBefore int
}

// split cuts a text where Helm does, at each line that begins with ---, even where YAML would not. Helm's own
// function for it takes longer than the rendering, and does not say on which line a part begins.
func split(text string) (docs []document) {
	lines := 0
	skip := func(rest string) string {
		trimmed := strings.TrimLeftFunc(rest, unicode.IsSpace)
		lines += strings.Count(rest[:len(rest)-len(trimmed)], "\n")
		return trimmed
	}
	text = strings.TrimPrefix(skip(text), "---")
	for text != "" {
		part := text
		if end := strings.Index(text, "\n---"); end >= 0 {
			part, text = text[:end+1], text[end+len("\n---"):]
		} else {
			text = ""
		}
		part = skip(part)
		if part == "" {
			continue
		}
		doc := document{part, lines}
		if !strings.HasSuffix(part, "\n") {
			doc.text += "\n"
		}
		docs, lines = append(docs, doc), lines+strings.Count(part, "\n")
	}
	return docs
}

// rendering lists the objects in the order that Helm installs them: crds/, then by kind, then by file.
func (out *output) rendering() *history.Rendering {
	var all []history.Manifest
	warnings := slices.Clone(out.job.warnings)
	for _, name := range slices.Sorted(maps.Keys(out.files)) {
		all, warnings = append(all, out.files[name].manifests...), append(warnings, out.files[name].warnings...)
	}
	rank := func(m history.Manifest) uint { return uint(slices.Index(releaseutil.InstallOrder, m.Object.Kind())) }
	slices.SortStableFunc(all, func(a, b history.Manifest) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Object.Kind(), b.Object.Kind()))
	})
	return &history.Rendering{
		Manifests: slices.Concat(out.job.crds, all), Warnings: warnings, Unread: out.job.unread, Includes: out.effects.includes, Oversize: out.oversize(),
	}
}
