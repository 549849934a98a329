package chart

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm/hook"
)

// output is the objects of one run of the engine.
type output struct {
	// texts and manifests are keyed by the engine's names for templates.
	texts     map[string]string
	manifests map[string][]history.Manifest
	warnings  []manifest.Error
}

func (j *job) output(stand *standIns, revision int, cluster *recorder) (*output, error) {
	texts, err := j.run(j.enabled, stand, revision, cluster)
	if err != nil {
		return nil, err
	}
	out := &output{texts: texts, manifests: map[string][]history.Manifest{}}
	lines := j.newLineMap(cluster.answers)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		manifests, warnings, err := j.parse(name, texts[name], lines.of(name, texts[name]))
		if err != nil {
			return nil, err
		}
		out.manifests[name], out.warnings = manifests, append(out.warnings, warnings...)
	}
	return out, nil
}

// parse reads one template's text, split as Helm splits it.
func (j *job) parse(name, text string, origin func(line int) object.Position) (manifests []history.Manifest, warnings []manifest.Error, err error) {
	if strings.HasSuffix(name, "NOTES.txt") {
		return nil, nil, nil
	}
	for _, doc := range split(text) {
		at := func(line int) object.Position { return origin(doc.linesBefore + max(line, 1)) }
		file, err := j.chart.cache.Parse(j.templates[name], []byte(doc.text))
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

// split uses Helm's splitter, which accepts separators that YAML rejects, and finds each part's line.
func split(text string) []document {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	parts := releaseutil.SplitManifests(text)
	keys := slices.Collect(maps.Keys(parts))
	slices.SortFunc(keys, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	docs := make([]document, len(keys))
	lines := 0
	for i, key := range keys {
		before, after, _ := strings.Cut(text, parts[key])
		lines += strings.Count(before, "\n")
		docs[i] = document{strings.TrimSuffix(parts[key], "\n") + "\n", lines}
		lines += strings.Count(parts[key], "\n")
		text = after
	}
	return docs
}

// sorted lists the objects in the order that Helm installs them: by kind, then by file.
func (out *output) sorted() []history.Manifest {
	var all []history.Manifest
	for _, name := range slices.Sorted(maps.Keys(out.manifests)) {
		all = append(all, out.manifests[name]...)
	}
	rank := func(m history.Manifest) uint { return uint(slices.Index(releaseutil.InstallOrder, m.Object.Kind())) }
	slices.SortStableFunc(all, func(a, b history.Manifest) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Object.Kind(), b.Object.Kind()))
	})
	return all
}
