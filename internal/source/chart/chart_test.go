package chart_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

type files = map[string]string

func metadata(name, rest string) string {
	return "apiVersion: v2\nname: " + name + "\nversion: 1.2.3\n" + rest
}

// configMap is a template whose data lines start on line 6.
func configMap(name string, data ...string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  " + strings.Join(data, "\n  ") + "\n"
}

// treeOf puts the chart in app/, so that names starting with ../ are its neighbours.
func treeOf(content files) tree.Tree {
	fsys := fstest.MapFS{"app/Chart.yaml": {Data: []byte(metadata("app", ""))}}
	t := tree.Tree{FS: fsys, Root: "app"}
	for name, text := range content {
		fsys[t.Path(name)] = &fstest.MapFile{Data: []byte(text)}
	}
	return t
}

// options are a user's arguments to Helm.
type options struct {
	Env    history.Env
	Values chart.Values
	Fetch  chart.Fetch
}

// install reads a chart and renders a fresh install of it.
func install(content files, o options) (*history.Release, error) {
	release, err := chart.Load(treeOf(content), o.Fetch)
	if err != nil {
		return nil, err
	}
	o.Env.Values, err = o.Values.Merge()
	if err != nil {
		return nil, err
	}
	return release.Rendered(o.Env)
}

func load(t *testing.T, content files, o options) *history.Release {
	t.Helper()
	release, err := install(content, o)
	if err != nil {
		t.Fatal(err)
	}
	return release
}

func render(t *testing.T, release *history.Release, env history.Env) *history.Rendering {
	t.Helper()
	rendering, err := release.Render(env)
	if err != nil {
		t.Fatal(err)
	}
	return rendering
}

func packaged(t *testing.T, content files) []byte {
	t.Helper()
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(zipped)
	for name, text := range content {
		err := archive.WriteHeader(&tar.Header{Name: "top/" + name, Size: int64(len(text))})
		if _, writeErr := archive.Write([]byte(text)); errors.Join(err, writeErr) != nil {
			t.Fatal(err, writeErr)
		}
	}
	if err := errors.Join(archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

// summary lists each object as "file name=data.v".
func summary(manifests []history.Manifest) []string {
	var lines []string
	for _, m := range manifests {
		lines = append(lines, m.File+" "+m.Object.Name()+"="+m.Object.Text("data", "v"))
	}
	return lines
}

func TestValuesAndCapabilities(t *testing.T) {
	userFiles := func(name string) ([]byte, error) { return []byte("a: from-" + name), nil }
	for name, test := range map[string]struct {
		expression, metadata string
		options              options
		want                 string
	}{
		"defaults":                  {expression: `list .Values.a .Release.Name .Release.Namespace | join " "`, want: "default app example"},
		"release and namespace":     {expression: `print .Release.Name .Release.Namespace`, options: options{Env: history.Env{Name: "r", Namespace: "n"}}, want: "rn"},
		"the later file wins":       {expression: `.Values.a`, options: options{Values: chart.Values{Files: []string{"x", "y"}, ReadFile: userFiles}}, want: "from-y"},
		"set beats a file":          {expression: `.Values.a`, options: options{Values: chart.Values{Files: []string{"x"}, Set: []string{"a=set"}, ReadFile: userFiles}}, want: "set"},
		"set-string keeps a string": {expression: `kindOf .Values.a`, options: options{Values: chart.Values{SetString: []string{"a=1"}}}, want: "string"},
		"set-json":                  {expression: `.Values.b.c`, options: options{Values: chart.Values{SetJSON: []string{`{"b":{"c":"json"}}`}}}, want: "json"},
		"set-file":                  {expression: `.Values.a`, options: options{Values: chart.Values{SetFile: []string{"a=f"}, ReadFile: userFiles}}, want: "a: from-f"},
		"set-literal":               {expression: `.Values.a`, options: options{Values: chart.Values{SetLiteral: []string{"a=x,y"}}}, want: "x,y"},
		"the default version":       {expression: `.Capabilities.KubeVersion.Version`, want: "v1.34.0"},
		"a short version":           {expression: `.Capabilities.KubeVersion.Version`, options: options{Env: history.Env{KubeVersion: "1.21"}}, want: "v1.21.0"},
		"a version the chart takes": {expression: `.Capabilities.KubeVersion.Minor`, metadata: "kubeVersion: <1.22.0-0", want: "21"},
		"an API that is gone":       {expression: `.Capabilities.APIVersions.Has "policy/v1beta1"`, want: "false"},
		"an API of its time":        {expression: `.Capabilities.APIVersions.Has "policy/v1beta1/PodSecurityPolicy"`, options: options{Env: history.Env{KubeVersion: "1.24"}}, want: "true"},
		"an API from the user":      {expression: `.Capabilities.APIVersions.Has "x.io/v1"`, options: options{Env: history.Env{APIVersions: []string{"x.io/v1"}}}, want: "true"},
		"no name is resolved":       {expression: `getHostByName "localhost"`, want: ""},
		"keys are in order":         {expression: `dict "e" 1 "d" 1 "c" 1 "b" 1 "a" 1 | keys | join ""`, want: "abcde"},
		"encryption can be undone":  {expression: `encryptAES "key" "plain" | decryptAES "key"`, want: "plain"},
		"ignored files are absent":  {expression: `print (.Files.Get "kept.txt") (.Files.Get "tmp/x.txt")`, want: "kept"},
	} {
		t.Run(name, func(t *testing.T) {
			release := load(t, files{
				"Chart.yaml": metadata("app", test.metadata), "values.yaml": "a: default",
				".helmignore": "tmp/", "kept.txt": "kept", "tmp/x.txt": "ignored",
				"templates/NOTES.txt": "not: [yaml", "templates/.hidden.yaml": "not: [yaml",
				"templates/a.yaml": configMap("a", "v: {{ "+test.expression+" | quote }}"),
			}, test.options)
			if got := release.Manifests[0].Object.Text("data", "v"); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

const widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.x.io}
spec:
  group: x.io
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true}]
`

func TestRolesAndOrder(t *testing.T) {
	hook := func(name, events string) string {
		return "apiVersion: v1\nkind: Pod\nmetadata:\n  name: " + name + "\n  annotations: {helm.sh/hook: " + events + "}\n"
	}
	release := load(t, files{
		"crds/w.yaml":      widgetCRD,
		"templates/a.yaml": "apiVersion: x.io/v1\nkind: Widget\nmetadata: {name: w}\n---" + hook("hook", "pre-install") + "---\n" + hook("unknown", "crd-install"),
		"templates/b.yaml": "# nothing\n---\n" + configMap("map", "v: x"),
	}, options{})
	type entry struct {
		name string
		role history.Role
	}
	var got []entry
	for _, m := range release.Manifests {
		got = append(got, entry{m.Object.Name(), m.Role})
	}
	want := []entry{{"widgets.x.io", history.ChartCRD}, {"map", history.Regular}, {"hook", history.Hook}, {"w", history.Regular}}
	if !slices.Equal(got, want) || release.Name != "1.2.3" || release.Format != history.Chart {
		t.Errorf("release %s (%s) has %v, want %v", release.Name, release.Format, got, want)
	}
}

func TestDependencies(t *testing.T) {
	sub := files{"Chart.yaml": metadata("sub", ""), "values.yaml": "v: own", "templates/s.yaml": configMap("{{ .Chart.Name }}", "v: {{ .Values.v }}")}
	under := func(dir string) files {
		out := files{}
		for name, text := range sub {
			out[dir+name] = text
		}
		return out
	}
	fetch := func(d chart.Dependency) ([]byte, error) {
		if d != (chart.Dependency{Name: "sub", Version: "1.2.3", Repository: "https://charts.example"}) {
			return nil, errors.New("no such chart")
		}
		return packaged(t, sub), nil
	}
	for name, test := range map[string]struct {
		dependencies, values string
		files                files
		want                 []string
	}{
		"a folder":             {"", "sub: {v: parent}", under("charts/sub/"), []string{"charts/sub/templates/s.yaml sub=parent"}},
		"an archive":           {"", "", files{"charts/sub-1.2.3.tgz": string(packaged(t, sub))}, []string{"charts/sub-1.2.3.tgz/templates/s.yaml sub=own"}},
		"a neighbour":          {"{name: sub, version: 1.x, repository: file://../lib}", "", under("../lib/"), []string{"../lib/templates/s.yaml sub=own"}},
		"a false condition":    {"{name: sub, version: 1.x, condition: sub.enabled}", "sub: {enabled: false}", under("charts/sub/"), nil},
		"disabled and not had": {"{name: gone, version: 1.x, condition: gone.enabled, repository: 'https://charts.example'}", "gone: {enabled: false}", nil, nil},
		"two aliases":          {"{name: sub, version: 1.x, alias: a}, {name: sub, version: 1.x, alias: b}", "b: {v: second}", under("charts/sub/"), []string{"charts/sub/templates/s.yaml a=own", "charts/sub/templates/s.yaml b=second"}},
		"two versions": {
			"{name: sub, version: 1.x, alias: a, repository: 'https://charts.example'}, {name: sub, version: 2.x, alias: b, repository: file://../two}", "",
			files{
				"Chart.lock": "dependencies: [{name: sub, version: 1.2.3}]", "../two/Chart.yaml": "name: sub\nversion: 2.0.0",
				"../two/templates/s.yaml": configMap("{{ .Chart.Name }}", "v: two"),
			}, []string{"charts/sub/templates/s.yaml a=own", "../two/templates/s.yaml b=two"},
		},
		"fetched as it is locked": {"{name: sub, version: 1.x, repository: 'https://charts.example'}", "", files{"Chart.lock": "dependencies: [{name: sub, version: 1.2.3}]"}, []string{"charts/sub/templates/s.yaml sub=own"}},
	} {
		t.Run(name, func(t *testing.T) {
			content := files{"Chart.yaml": metadata("app", "dependencies: ["+test.dependencies+"]"), "values.yaml": test.values}
			maps.Copy(content, test.files)
			if got := summary(load(t, content, options{Fetch: fetch}).Manifests); !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAStaleDependencyWarns(t *testing.T) {
	for version, want := range map[string]int{"1.x": 0, "2.x": 1} {
		release := load(t, files{
			"Chart.yaml":            metadata("app", "dependencies: [{name: sub, repository: 'https://charts.example', version: "+version+"}]"),
			"charts/sub/Chart.yaml": metadata("sub", ""),
		}, options{})
		if len(release.Warnings) != want {
			t.Errorf("%s warns of %v", version, release.Warnings)
		}
	}
}

func TestFaultsNameFileAndLine(t *testing.T) {
	dependsOn := func(d string) string { return metadata("app", "dependencies: [{version: 1.x, "+d+"}]") }
	for name, test := range map[string]struct {
		files   files
		options options
		want    string
	}{
		"template syntax":           {files: files{"templates/a.yaml": "\n\n{{ if }}"}, want: "templates/a.yaml:3: missing value for if"},
		"a required value":          {files: files{"templates/a.yaml": configMap("a", `v: {{ required "give a host" .Values.host }}`)}, want: "templates/a.yaml:6: give a host (if the chart needs values"},
		"a fault in a helper":       {files: files{"templates/_h.tpl": "{{ define \"h\" }}\n{{ .Values.a.b }}{{ end }}", "templates/a.yaml": `{{ include "h" . }}`}, want: "templates/_h.tpl:2: "},
		"rendered YAML":             {files: files{"templates/a.yaml": "{{/*\n\n*/ -}}\n" + configMap("a", "v: a: b")}, want: "templates/a.yaml:9: once rendered: invalid YAML"},
		"not an object":             {files: files{"templates/a.yaml": configMap("a", "v: x") + "---\nstray: text"}, want: "templates/a.yaml:8: once rendered, this is not a Kubernetes object"},
		"the environment":           {files: files{"templates/a.yaml": `{{ env "HOME" }}`}, want: `templates/a.yaml:1: function "env" not defined`},
		"values":                    {files: files{"values.yaml": "a: 1\nb: c: d"}, want: "values.yaml:2: invalid YAML"},
		"values in a code fence":    {files: files{"values.yaml": "```yaml\na: 1\n```"}, want: "values.yaml:1: invalid YAML"},
		"values that are a list":    {files: files{"values.yaml": "- a"}, want: "values.yaml: the file must hold a map"},
		"a password with a star":    {files: files{"values.yaml": "a: 1\np: *hunter2"}, want: "values.yaml:2: invalid YAML: an alias names no anchor"},
		"a password in braces":      {files: files{"values.yaml": "p: {{hunter2}}"}, want: "values.yaml:1: a map or list is used as a key"},
		"a field of the wrong type": {files: files{"Chart.yaml": metadata("app", "keywords: a")}, want: "Chart.yaml: cannot read this string into Go struct field"},
		"deep values": {options: options{Values: chart.Values{Files: []string{"mine.yaml"}, ReadFile: func(string) ([]byte, error) {
			return []byte("a: " + strings.Repeat("[", 201) + strings.Repeat("]", 201)), nil
		}}}, want: "--values mine.yaml:1: nested deeper than the limit"},
		"no version":             {files: files{"Chart.yaml": "name: app"}, want: "Chart.yaml: chart.metadata.version is required"},
		"a library":              {files: files{"Chart.yaml": metadata("app", "type: library")}, want: "Chart.yaml: a library chart cannot be installed"},
		"a missing dependency":   {files: files{"Chart.yaml": dependsOn("name: db, alias: store")}, want: "Chart.yaml: dependency db 1.x is not in charts/: there is no repository"},
		"a path out of the tree": {files: files{"Chart.yaml": dependsOn("name: db, repository: file://../../db")}, want: "Chart.yaml: dependency db 1.x is not in charts/: file://../../db lies outside the source"},
		"a loop":                 {files: files{"Chart.yaml": dependsOn("name: app, repository: file://.")}, want: "dependencies nest more than 16 deep"},
		"a broken archive":       {files: files{"charts/x.tgz": "text"}, want: "charts/x.tgz: not a chart archive"},
		"a missing values file":  {options: options{Values: chart.Values{Files: []string{"absent.yaml"}}}, want: "--values absent.yaml: no such file"},
		"the user's values":      {options: options{Values: chart.Values{Files: []string{"mine.yaml"}, ReadFile: func(string) ([]byte, error) { return []byte("a: 1\nb: c: d"), nil }}}, want: "--values mine.yaml:2: invalid YAML"},
		"a bad --set":            {options: options{Values: chart.Values{Set: []string{"a"}}}, want: `--set: key "a" has no value`},
		"a bad version":          {options: options{Env: history.Env{KubeVersion: "new"}}, want: `--kube-version: "new" is not a Kubernetes version`},
		"the schema, without the value": {
			files: files{"values.yaml": "password: hunter2", "values.schema.json": `{"properties": {"password": {"pattern": "^x"}}}`},
			want:  `values.schema.json: the values do not meet the schema: password: does not match the pattern "^x"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := install(test.files, test.options); err == nil || !strings.HasPrefix(err.Error(), test.want) {
				t.Errorf("got %v, want %s…", err, test.want)
			}
		})
	}
}

func TestSchemaReferencesAreNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was fetched") }))
	defer server.Close()
	local := t.TempDir() + "/never.json"
	if err := os.WriteFile(local, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, url := range []string{server.URL + "/s.json", "file://" + local} {
		release := load(t, files{"values.schema.json": `{"$ref": "` + url + `"}`}, options{})
		if len(release.Warnings) != 1 || !strings.Contains(release.Warnings[0].Cause, url) {
			t.Errorf("warnings for %s: %v", url, release.Warnings)
		}
	}
}

func TestCIValuesLieUnderTheUsers(t *testing.T) {
	release := load(t, files{
		".helmignore": "ci/", "ci/b-values.yaml": "{a: ci, b: ci}", "ci/a-values.yaml": "", "ci/notes.yaml": "[",
		"templates/a.yaml": configMap("a", "v: x{{ .Values.a }}-{{ .Values.b }}"),
	}, options{Values: chart.Values{Set: []string{"b=user"}}})
	configurations := chart.Of(release).Tests()
	if len(configurations) != 2 {
		t.Fatal(configurations)
	}
	again, err := release.Rendered(history.Env{Values: configurations[1].Values.Under(history.Values{"b": "user"})})
	if err != nil {
		t.Fatal(err)
	}
	if got := again.Manifests[0].Object.Text("data", "v") + " " + release.Manifests[0].Object.Text("data", "v"); got != "xci-user x-user" {
		t.Errorf("got %q", got)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(configMap("a", "v: {{ .Values.a | quote }}", "r: {{ randAlpha 3 }}"), "a: 1", metadata("app", ""))
	f.Add(`{{- define "x" }}a: {{ . }}{{ end -}}`+configMap("a", `{{ template "x" 1 }}`), "- a", metadata("app", "dependencies: [{name: x}]"))
	f.Fuzz(func(t *testing.T, template, values, metadata string) {
		release, err := install(files{"templates/a.yaml": template, "values.yaml": values, "Chart.yaml": metadata}, options{})
		if err != nil {
			return
		}
		for _, m := range release.Manifests {
			if at, _ := m.Locate(object.Path{"kind"}); at.Line > strings.Count(template, "\n")+1 {
				t.Errorf("%s is past the end of the template", at)
			}
		}
	})
}
