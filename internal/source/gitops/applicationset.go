package gitops

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// maxApplications bounds what one ApplicationSet makes, as a matrix multiplies.
const maxApplications = 1000

// applicationSet makes Applications from the generators that need only the repository.
type applicationSet struct {
	*snapshot
	*resource
	goTemplate bool
}

// expand returns the Applications of an ApplicationSet, and any other resource as it is.
func (s *snapshot) expand(r *resource) []*resource {
	if r.err != nil || r.Object.Kind() != "ApplicationSet" {
		return []*resource{r}
	}
	set := applicationSet{s, r, r.Object.Get("spec", "goTemplate") == true}
	applications, err := set.applications()
	if err != nil {
		r.err = r.errorf(object.Path{"spec", "generators"}, "its Applications cannot be made: %s", err)
		if _, isBroken := errors.AsType[*history.BrokenError](err); isBroken {
			r.err = history.Broken(r.err)
		}
		return []*resource{r}
	}
	return applications
}

func (set applicationSet) applications() (made []*resource, err error) {
	written := set.Doc
	for _, generator := range set.Object.Items("spec", "generators") {
		all, err := set.generate(generator)
		if err != nil {
			return nil, err
		}
		for _, parameters := range all {
			o, err := set.application(parameters)
			if err != nil {
				return nil, err
			}
			// The controller adds the finalizer to a template that has none.
			if len(o.List("metadata", "finalizers")) == 0 && set.Object.Get("spec", "syncPolicy", "preserveResourcesOnDeletion") != true {
				o = o.With([]any{resourcesFinalizer}, "metadata", "finalizers")
			}
			r := *set.resource
			r.set = set.resource
			r.Doc = manifest.Doc{Object: o, Position: written.Position, Source: func(field object.Path) *manifest.Doc {
				line, _ := written.Locate(object.Path{"spec", "template"}.Child(field...))
				return &manifest.Doc{Position: line}
			}}
			made = append(made, &r)
		}
	}
	return made, nil
}

func (set applicationSet) application(parameters object.Object) (object.Object, error) {
	o, err := set.fill(set.Object.Map("spec", "template"), parameters)
	if patch := set.Object.Text("spec", "templatePatch"); err == nil && patch != "" {
		o, err = set.patched(o, patch, parameters)
	}
	if err == nil && o.Name() == "" {
		err = errors.New("its template has no name")
	}
	return o.With(argoGroup+"/v1alpha1", "apiVersion").With("Application", "kind").With(set.Object.Namespace(), "metadata", "namespace"), err
}

func (set applicationSet) patched(o object.Object, patch string, parameters object.Object) (patched object.Object, err error) {
	if patch, err = set.render(patch, parameters); err != nil {
		return nil, err
	}
	changes, err := yaml.YAMLToJSON([]byte(patch))
	if err != nil || string(changes) == "null" {
		return o, err
	}
	text, _ := json.Marshal(o)
	if text, err = jsonpatch.MergePatch(text, changes); err == nil {
		err = json.Unmarshal(text, &patched)
	}
	return patched, err
}

// generate returns the parameters of each Application.
func (set applicationSet) generate(generator object.Object) (all []object.Object, err error) {
	kinds := slices.Sorted(maps.Keys(generator))
	if len(kinds) != 1 {
		return nil, fmt.Errorf("a generator with %s is not supported", strings.Join(kinds, " and "))
	}
	settings := generator.Map(kinds[0])
	switch {
	case settings["template"] != nil || settings["elementsYaml"] != nil || settings["pathParamPrefix"] != nil:
		err = errors.New("a generator's own template, elementsYaml and pathParamPrefix are not supported")
	case kinds[0] == "list":
		all = settings.Items("elements")
	case kinds[0] == "git":
		all, err = set.fromGit(settings)
	case kinds[0] == "matrix" && len(settings.Items("generators")) == 2:
		all, err = set.matrix(settings.Items("generators"))
	case kinds[0] == "clusters":
		// One stands for all. A template that reads its labels fails for want of them.
		all = []object.Object{{"name": "in-cluster", "nameNormalized": "in-cluster", "server": "https://kubernetes.default.svc", "project": ""}}
	default:
		err = fmt.Errorf("the generator %s is not supported", kinds[0])
	}
	for i := 0; err == nil && i < len(all) && settings["values"] != nil; i++ {
		var values object.Object
		values, err = set.fill(settings.Map("values"), all[i])
		all[i] = all[i].With(values, "values")
	}
	return all, err
}

// matrix fills each result of the first generator into the second.
func (set applicationSet) matrix(generators []object.Object) (all []object.Object, err error) {
	firsts, err := set.generate(generators[0])
	for _, first := range firsts {
		// Its values may need its own parameters too, and are filled later.
		second := generators[1]
		if filled, err := set.fill(second, first); err == nil {
			second = filled
		}
		seconds, err := set.generate(second)
		if err != nil {
			return nil, err
		}
		for _, parameters := range seconds {
			all = append(all, object.Object(history.Values(parameters).Under(history.Values(first))))
		}
		if len(all) > maxApplications {
			return nil, fmt.Errorf("they are more than the limit of %d", maxApplications)
		}
	}
	return all, err
}

func (set applicationSet) fromGit(settings object.Object) (all []object.Object, err error) {
	var names []string
	folders := settings["directories"] != nil
	var files notingFS
	for _, item := range slices.Concat(settings.Items("directories"), settings.Items("files")) {
		pattern := cleanPath(item.Text("path"))
		top, _, _ := strings.Cut(pattern, "/")
		from := set.gitOrigin(settings.Text("repoURL"), settings.Text("revision"), top)
		if from.files == nil {
			return nil, errors.New("its git generator reads another repository")
		}
		files = notingFS{from.files, set.reads}
		if matches := matching(files, pattern, folders); item["exclude"] == true {
			names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(matches, name) })
		} else {
			names = append(names, matches...)
		}
	}
	for _, name := range names {
		if folders {
			all = append(all, set.withPath(nil, name, ""))
			continue
		}
		data, err := tree.Tree{FS: files}.ReadFile(name)
		if err == nil {
			err = manifest.Check(name, data)
		}
		if err != nil {
			return nil, err
		}
		entries := make([]object.Object, 1)
		if yaml.Unmarshal(manifest.UTF8(data), &entries[0]) != nil && yaml.Unmarshal(manifest.UTF8(data), &entries) != nil {
			return nil, fmt.Errorf("%s holds neither a map nor a list of maps", name)
		}
		for _, entry := range entries {
			all = append(all, set.withPath(entry, path.Dir(name), path.Base(name)))
		}
	}
	return all, nil
}

func (set applicationSet) withPath(parameters object.Object, dir, file string) object.Object {
	normalized := strings.NewReplacer("_", "-", " ", "-").Replace
	about := object.Object{
		"path": dir, "basename": path.Base(dir), "basenameNormalized": normalized(strings.ToLower(path.Base(dir))),
		"filename": file, "filenameNormalized": normalized(strings.ToLower(file)),
	}
	var segments []any
	for i, segment := range strings.Split(dir, "/") {
		segments = append(segments, segment)
		parameters = parameters.With(segment, fmt.Sprintf("path[%d]", i))
	}
	if set.goTemplate {
		return parameters.With(about.With(segments, "segments"), "path")
	}
	for key, value := range about {
		parameters = parameters.With(value, "path."+key)
	}
	return parameters.With(dir, "path")
}

// fill renders every string of a template.
func (set applicationSet) fill(o, parameters object.Object) (_ object.Object, err error) {
	var fill func(v any) any
	fill = func(v any) any {
		switch v := v.(type) {
		case string:
			text, fault := set.render(v, parameters)
			err = cmp.Or(err, fault)
			return text
		case []any:
			list := make([]any, len(v))
			for i, item := range v {
				list[i] = fill(item)
			}
			return list
		case map[string]any:
			m := make(map[string]any, len(v))
			for key, child := range v {
				m[fill(key).(string)] = fill(child)
			}
			return m
		}
		return v
	}
	filled := fill(map[string]any(o)).(map[string]any)
	return filled, err
}

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{\s*([^{}\s]+)\s*\}\}`) })

// functions leave out the environment, the network and the clock.
var functions = sync.OnceValue(func() template.FuncMap {
	funcs := sprig.HermeticTxtFuncMap()
	funcs["normalize"] = func(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }
	funcs["toYaml"] = func(v any) (string, error) {
		text, err := yaml.Marshal(v)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	return funcs
})

func (set applicationSet) render(text string, parameters object.Object) (_ string, err error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	if !set.goTemplate {
		// Argo CD leaves a placeholder that it has no value for.
		text = placeholder().ReplaceAllStringFunc(text, func(whole string) string {
			name := strings.Trim(whole, "{} \t")
			if value := cmp.Or(parameters[name], parameters.Get(strings.Split(name, ".")...)); value != nil {
				return fmt.Sprint(value)
			}
			if strings.HasPrefix(name, "metadata.") {
				err = fmt.Errorf("only the cluster has %s", name)
			}
			return whole
		})
		return text, err
	}
	t, err := template.New("template").Funcs(functions()).Parse(text)
	var out strings.Builder
	// Argo CD has a few functions more, and the same syntax.
	if err != nil && !strings.Contains(err.Error(), "not defined") {
		return "", history.Broken(err)
	}
	if err == nil {
		err = t.Execute(&out, map[string]any(parameters))
	}
	if err == nil && strings.Contains(out.String(), "<no value>") {
		switch spec := finding.Text(set.Object.Map("spec").Without("template")); {
		case strings.Contains(spec, `"clusters":`):
			err = errors.New("its template reads a parameter that only the cluster has")
		case strings.Contains(spec, "missingkey=error"):
			err = history.Broken(errors.New("its template reads a parameter that no generator gives"))
		}
	}
	return out.String(), err
}
