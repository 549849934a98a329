package gitops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-openapi/jsonpointer"
	"github.com/gobwas/glob"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/argocd"
)

type applicationSpec struct {
	Project     string
	Source      *applicationSource
	Sources     []applicationSource
	Destination struct{ Namespace string }
	SyncPolicy  struct {
		Automated *struct {
			Enabled           *bool
			Prune, AllowEmpty bool
		}
		SyncOptions []string
	}
	IgnoreDifferences []struct {
		Group, Kind, Name, Namespace    string
		JSONPointers, JQPathExpressions []string
	}
}

type applicationSource struct {
	RepoURL, Chart, Path, TargetRevision, Ref string
	Plugin                                    *struct{}
	Helm                                      helmOptions      `json:"helm"`
	Kustomize                                 kustomizeOptions `json:"kustomize"`
	Directory                                 directoryOptions `json:"directory"`
}

type helmOptions struct {
	ReleaseName             string         `json:"releaseName"`
	Namespace               string         `json:"namespace"`
	KubeVersion             string         `json:"kubeVersion"`
	APIVersions             []string       `json:"apiVersions"`
	ValueFiles              []string       `json:"valueFiles"`
	IgnoreMissingValueFiles bool           `json:"ignoreMissingValueFiles"`
	Values                  string         `json:"values"`
	ValuesObject            history.Values `json:"valuesObject"`
	Parameters              []struct {
		Name, Value string
		ForceString bool
	} `json:"parameters"`
	FileParameters       []struct{ Name, Path string } `json:"fileParameters"`
	SkipCrds             bool                          `json:"skipCrds"`
	SkipSchemaValidation bool                          `json:"skipSchemaValidation"`
}

func (s *snapshot) declareApplication(r *Revision) error {
	r.Tool = finding.ArgoCD
	spec, err := specOf[applicationSpec](r.resource)
	if err != nil {
		return err
	}
	r.applyPolicy(spec)
	sources := spec.Sources
	if len(sources) == 0 && spec.Source != nil {
		sources = []applicationSource{*spec.Source}
	}
	for i, source := range sources {
		if source.Ref != "" && source.Path == "" && source.Chart == "" {
			continue
		}
		a := application{s, r, sources, source, object.Path{"spec", "source"}, spec.Project}
		if len(spec.Sources) > 0 {
			a.field = object.Path{"spec", "sources", strconv.Itoa(i)}
		}
		if err := a.declare(); err != nil {
			return err
		}
	}
	if len(r.parts) == 0 {
		return r.resource.errorf(object.Path{"spec"}, "it names no source; if it is a patch, no kustomization here uses it")
	}
	// The first chart is the one whose values are followed.
	first := max(slices.IndexFunc(r.parts, func(p *part) bool { return p.From.Chart != "" || len(p.Layers) > 0 }), 0)
	r.parts[0], r.parts[first] = r.parts[first], r.parts[0]
	return nil
}

const resourcesFinalizer = "resources-finalizer.argocd.argoproj.io"

func cascades(application object.Object) bool {
	return strings.Contains(finding.Text(application.List("metadata", "finalizers")), resourcesFinalizer)
}

func (r *Revision) applyPolicy(spec applicationSpec) {
	o, automated := r.resource.Object, spec.SyncPolicy.Automated
	r.ReleaseName, r.Namespace = o.Name(), spec.Destination.Namespace
	r.Cascades = cascades(o)
	r.ArgoCD = applier.ArgoCD{
		Manual:           automated == nil || automated.Enabled != nil && !*automated.Enabled,
		MigrationManager: o.Annotation("argocd.argoproj.io/client-side-apply-migration-manager"),
	}
	if !r.ArgoCD.Manual {
		r.Prune, r.ArgoCD.AllowEmpty = automated.Prune, automated.AllowEmpty
	}
	for _, option := range spec.SyncPolicy.SyncOptions {
		if argocd.CheckOptions([]string{option}) != nil {
			r.Notices = append(r.Notices, fmt.Sprintf("Argo CD passes over the sync option %q in %s.", option, r.File))
		} else {
			r.ArgoCD.SyncOptions = append(r.ArgoCD.SyncOptions, option)
		}
	}
	for _, ignored := range spec.IgnoreDifferences {
		id := object.ID{Group: ignored.Group, Kind: ignored.Kind, Namespace: ignored.Namespace, Name: ignored.Name}
		for _, expression := range slices.Concat(ignored.JSONPointers, ignored.JQPathExpressions) {
			if field := fieldOf(expression); field != nil {
				r.ArgoCD.IgnoreDifferences = append(r.ArgoCD.IgnoreDifferences, applier.IgnoredField{ID: id, Path: field})
			} else {
				r.Notices = append(r.Notices, fmt.Sprintf("The ignored difference %s in %s is more than a path, and is replayed as if it were compared.", expression, r.File))
			}
		}
	}
}

var jqStep = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\.(\w+)|\."([^"]+)"|\.?\["([^"]+)"\]|\[(\d+)\])\??`)
})

// fieldOf reads a JSON pointer, or a jq expression that is a plain path; nil for anything else.
func fieldOf(expression string) (field object.Path) {
	if pointer, ok := strings.CutPrefix(expression, "/"); ok {
		for name := range strings.SplitSeq(pointer, "/") {
			field = append(field, jsonpointer.Unescape(name))
		}
		return field
	}
	for rest := strings.TrimSpace(expression); rest != ""; {
		step := jqStep().FindStringSubmatch(rest)
		if step == nil {
			return nil
		}
		field, rest = append(field, cmp.Or(step[1:]...)), rest[len(step[0]):]
	}
	return field
}

// application reads one of an Application's sources, which lies at field.
type application struct {
	*snapshot
	revision *Revision
	all      []applicationSource
	applicationSource
	field   object.Path
	project string
}

func (a application) line(field ...string) object.Position {
	return a.revision.resource.line(a.field.Child(field...))
}

func (a application) declare() error {
	r := a.revision
	p := &part{From: a.origin(), line: a.line("targetRevision")}
	r.parts = append(r.parts, p)
	if err := a.override(p.From); err != nil {
		return err
	}
	if a.Plugin != nil {
		return r.resource.errorf(a.field.Child("plugin"), "a plugin renders it, and vestige runs no programs")
	}
	p.ReleaseName, p.Namespace, p.SkipSchema = cmp.Or(a.Helm.ReleaseName, r.ID.Name), a.Helm.Namespace, a.Helm.SkipSchemaValidation
	p.Kustomize, p.Directory = a.Kustomize, a.Directory
	r.KubeVersion, r.APIVersions = cmp.Or(r.KubeVersion, a.Helm.KubeVersion), append(r.APIVersions, a.Helm.APIVersions...)
	r.ArgoCD.SkipCRDs = r.ArgoCD.SkipCRDs || a.Helm.SkipCrds
	if err := a.weigh(r, p, false); err != nil {
		return err
	}
	return a.addValues(p)
}

func (a application) origin() origin {
	switch url := strings.TrimSuffix(a.RepoURL, "/"); {
	case a.Chart != "" && strings.Contains(url, "://"):
		return origin{Repository: url, Chart: a.Chart, Version: a.TargetRevision}
	case a.Chart != "":
		return origin{Repository: "oci://" + url, Chart: a.Chart, Version: a.TargetRevision}
	case strings.HasPrefix(url, "oci://") && isRange(a.TargetRevision):
		repository, chart := path.Split(url)
		return origin{Repository: repository, Chart: chart, Version: a.TargetRevision}
	case strings.HasPrefix(url, "oci://"):
		separator := ":"
		if strings.Contains(a.TargetRevision, ":") {
			separator = "@"
		}
		return origin{Repository: url, Version: a.TargetRevision, Image: separator + cmp.Or(a.TargetRevision, "latest"), Path: cleanPath(a.Path)}
	}
	return a.gitOrigin(a.RepoURL, a.TargetRevision, cleanPath(a.Path))
}

// override merges the files in which Argo CD Image Updater, for one, keeps its changes.
func (a *application) override(from origin) error {
	for _, name := range [...]string{".argocd-source.yaml", ".argocd-source-" + a.revision.ID.Name + ".yaml"} {
		name = path.Join(from.Path, name)
		if from.files == nil || !exists(notingFS{from.files, a.revision.reads}, name) {
			continue
		}
		patch, err := fs.ReadFile(notingFS{from.files, a.revision.reads}, name)
		if err == nil {
			patch, err = yaml.YAMLToJSON(patch)
		}
		text, _ := json.Marshal(a.applicationSource)
		if err == nil {
			text, err = jsonpatch.MergePatch(text, patch)
		}
		a.applicationSource = applicationSource{}
		if err != nil || json.Unmarshal(text, &a.applicationSource) != nil {
			return history.Broken(fmt.Errorf("%s: it does not hold the settings of a source", name))
		}
	}
	return nil
}

// addValues keeps the order of helm template: files, then --set, --set-string and --set-file.
func (a application) addValues(p *part) error {
	r, helm := a.revision, a.Helm
	for _, name := range helm.ValueFiles {
		if err := a.addFiles(p, name, layer{Optional: helm.IgnoreMissingValueFiles}); err != nil {
			return err
		}
	}
	if helm.ValuesObject != nil {
		p.Layers = append(p.Layers, layer{Values: helm.ValuesObject, line: r.resource.under(a.field.Child("helm", "valuesObject")...)})
	} else if helm.Values != "" {
		line := r.resource.inText(helm.Values, a.field.Child("helm", "values")...)
		values, err := parseValues(line(nil), helm.Values)
		if err != nil {
			return err
		}
		p.Layers = append(p.Layers, layer{Values: values, line: line})
	}
	for _, asString := range [...]bool{false, true} {
		for i, parameter := range helm.Parameters {
			if parameter.ForceString == asString {
				p.Layers = append(p.Layers, layer{
					Set: parameter.Name + "=" + escapeCommas(a.expand(parameter.Value)), AsString: asString,
					line: func(object.Path) object.Position { return a.line("helm", "parameters", strconv.Itoa(i), "value") },
				})
			}
		}
	}
	for _, parameter := range helm.FileParameters {
		if err := a.addFiles(p, parameter.Path, layer{Set: parameter.Name}); err != nil {
			return err
		}
	}
	return nil
}

// escapeCommas leaves a list in braces as it is.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
}

// expand fills in Argo CD's build environment. The revision stays as written, so that not every commit is a change.
func (a application) expand(text string) string {
	return os.Expand(text, func(name string) string {
		if strings.HasPrefix(name, "ARGOCD_APP_REVISION") {
			return cmp.Or(a.TargetRevision, "HEAD")
		}
		return map[string]string{
			"$": "$", "ARGOCD_APP_NAME": a.revision.ID.Name, "ARGOCD_APP_NAMESPACE": a.revision.Namespace, "ARGOCD_APP_PROJECT_NAME": a.project,
			"ARGOCD_APP_SOURCE_REPO_URL": a.RepoURL, "ARGOCD_APP_SOURCE_PATH": a.Path, "ARGOCD_APP_SOURCE_TARGET_REVISION": a.TargetRevision,
		}[name]
	})
}

// addFiles adds the layers of an entry of valueFiles or fileParameters.
func (a application) addFiles(p *part, name string, l layer) error {
	r := a.revision
	var from origin
	switch ref, rest, _ := strings.Cut(name, "/"); {
	case strings.HasPrefix(name, "secrets") && strings.Contains(name, "://"):
		// The helm-secrets plugin names its file last.
		file := name[max(strings.LastIndex(name, "?"), strings.Index(name, "://")+2)+1:]
		var sealed []byte
		if p.From.files != nil {
			sealed, _ = fs.ReadFile(notingFS{p.From.files, r.reads}, cleanPath(path.Join(p.From.Path, file)))
		}
		r.addGap("the values in "+file, whyEncrypted, string(sealed))
		return nil
	case strings.Contains(name, "://"):
		from = origin{URL: name}
	case slices.ContainsFunc(a.all, func(s applicationSource) bool { return s.Ref != "" && "$"+s.Ref == ref }):
		source := a.all[slices.IndexFunc(a.all, func(s applicationSource) bool { return "$"+s.Ref == ref })]
		name = cleanPath(a.expand(rest))
		// Its first folder tells which repository it is, also where the file is optional or a pattern.
		top, _, _ := strings.Cut(name, "/")
		from = a.gitOrigin(source.RepoURL, source.TargetRevision, top).at(name)
	case strings.HasPrefix(name, "/"):
		from = p.From.at(cleanPath(a.expand(name)))
	default:
		from = p.From.at(cleanPath(path.Join(p.From.Path, a.expand(name))))
	}
	if from.files == nil || !strings.ContainsAny(from.Path, "*?[") {
		return a.addFile(r, p, from, l)
	}
	matches := matching(notingFS{from.files, r.reads}, from.Path, false)
	if len(matches) == 0 && !l.Optional {
		return history.Broken(r.resource.errorf(a.field.Child("helm", "valueFiles"), "no file matches %s", from.Path))
	}
	for _, match := range matches {
		if err := a.addFile(r, p, from.at(match), l); err != nil {
			return err
		}
	}
	return nil
}

// matching returns the files, or the folders, that match a pattern in which only ** crosses folders.
func matching(fsys fs.FS, pattern string, folders bool) (names []string) {
	compiled, err := glob.Compile(strings.ReplaceAll(pattern, "**/", "{,**/}"), '/')
	if err != nil {
		return nil
	}
	fixed := pattern[:strings.IndexAny(pattern+"*", "*?[{")]
	_ = fs.WalkDir(fsys, path.Dir(fixed), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if err == nil && entry.IsDir() == folders && compiled.Match(name) {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// kustomizeOptions and directoryOptions say how Argo CD renders a folder that is no chart.
type kustomizeOptions struct {
	NamePrefix        string            `json:"namePrefix"`
	NameSuffix        string            `json:"nameSuffix"`
	Namespace         string            `json:"namespace"`
	Images            []string          `json:"images"`
	CommonLabels      map[string]string `json:"commonLabels"`
	CommonAnnotations map[string]string `json:"commonAnnotations"`
	Patches           []types.Patch     `json:"patches"`
	Components        []string          `json:"components"`

	LabelWithoutSelector, LabelIncludeTemplates bool
}

type directoryOptions struct {
	Recurse          bool
	Include, Exclude string
}
