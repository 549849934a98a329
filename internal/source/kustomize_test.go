package source_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source"
)

var overlay = files{
	"base/kustomization.yaml": "resources:\n- app.yaml\n",
	"base/app.yaml":           app(versions[1]),
	"prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-\ncommonLabels:\n  tier: gold\npatches:\n- path: scale.yaml\n" +
		"configMapGenerator:\n- name: settings\n  literals: [a=1]\n  options: {disableNameSuffixHash: true}\n",
	"prod/scale.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: example}\nspec:\n  replicas: 3\n",
}

func TestKustomizeTracesFieldsToTheirLines(t *testing.T) {
	r := newRepository(t).commit(overlay, "v1.0.0")
	for name, in := range map[string]input{
		"on disk":      from(overlay.write(t) + "/prod"),
		"in git":       from(r.path("prod")),
		"in a history": from(overlay.under("1.0").write(t)).with(source.Options{Paths: []string{"prod"}}),
	} {
		for _, release := range in.mustOpen(t).Releases {
			got := map[string]string{}
			for _, m := range release.Manifests {
				got[m.Object.Name()] = fmt.Sprint(m.Position)
				for _, path := range []string{"spec/replicas", "spec/selector/matchLabels/tier", "spec/template/spec/containers/name=web/image"} {
					if position, exact := m.Locate(object.Path(strings.Split(path, "/"))); exact {
						got[path] = position.String()
					}
				}
			}
			want := map[string]string{
				"prod-web": "../base/app.yaml:1", "prod-settings": "kustomization.yaml:8", "spec/replicas": "scale.yaml:5",
				"spec/selector/matchLabels/tier": "kustomization.yaml:4", "spec/template/spec/containers/name=web/image": "../base/app.yaml:12",
			}
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s, %s:\n got %v\nwant %v", name, release.Name, got, want)
			}
		}
	}
}

func TestKustomizeTracesGeneratedObjectsToTheirOwnEntries(t *testing.T) {
	const text = "configMapGenerator:\n- name: app\n- name: app-env\nsecretGenerator:\n- name: app\ngeneratorOptions: {disableNameSuffixHash: true}\n"
	got := map[string]int{}
	for _, m := range from(files{"kustomization.yaml": text}.write(t)).mustOpen(t).Releases[0].Manifests {
		got[m.Object.Kind()+" "+m.Object.Name()] = m.Line
	}
	if want := "map[ConfigMap app:2 ConfigMap app-env:3 Secret app:5]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestKustomizeFaults(t *testing.T) {
	bomb := "a: &a [x, x, x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c < 'j'; c++ {
		bomb += fmt.Sprintf("%c: &%[1]c [%s]\n", c, strings.Repeat(fmt.Sprintf("*%c, ", c-1), 10))
	}
	for name, test := range map[string]struct {
		change files
		want   outcome
	}{
		"a broken base":                  {files{"base/app.yaml": configMap("a") + "data: [\n"}, failure("base/app.yaml:6")},
		"a broken kustomization":         {files{"base/kustomization.yaml": "resources:\n- a\n b: c\n"}, failure("base/kustomization.yaml:3")},
		"an unknown field":               {files{"base/kustomization.yaml": "resorces: []\n"}, failure("base/kustomization.yaml", "resorces")},
		"a missing file":                 {files{"base/kustomization.yaml": "resources: [gone.yaml]\n"}, failure("gone.yaml")},
		"a file outside":                 {files{"prod/kustomization.yaml": "resources: [../base/app.yaml]\n"}, failure("security")},
		"a link to outside":              {files{"prod/kustomization.yaml": "resources: [a.yaml]\n", "prod/a.yaml": "-> ../base/app.yaml"}, failure("security")},
		"a chart":                        {files{"prod/kustomization.yaml": "helmCharts: [{name: a}]\n"}, failure("runs no programs")},
		"aliases in a file of any name":  {files{"base/kustomization.yaml": "resources: [a.txt]\n", "base/a.txt": configMap("a") + bomb}, failure("base/a.txt", "limit")},
		"a base with no name":            {files{"base/app.yaml": "apiVersion: v1\nkind: Secret\n"}, failure("base/app.yaml:1: the Secret has no metadata.name")},
		"a number that kustomize quotes": {files{"base/app.yaml": app(versions[1]) + "---\n" + configMap("a") + "  annotations: {limit-rps: 10}\n"}, releases("prod")},
		"a folder named like a repository": {files{"prod/kustomization.yaml": "resources: [app@v1/a/b]\n"}.and(overlay.under("prod/app@v1/a"),
			files{"prod/app@v1/a/b/kustomization.yaml": "resources: [../base]\n"}), releases("prod")},
		"too many aliases": {files{"base/app.yaml": configMap("a") + bomb}, failure("base/app.yaml", "limit")},
	} {
		t.Run(name, func(t *testing.T) { from(overlay.and(test.change).write(t)+"/prod").expect(t, test.want) })
	}
	from(overlay.write(t)).expect(t, failure("kustomizations", "(prod)"))
	t.Run("a base outside the repository", func(t *testing.T) {
		r := newRepository(t).commit(overlay.and(files{"prod/kustomization.yaml": "resources: [../../base]\n"}), "v1.0.0")
		from().with(source.Options{Git: r.dir, Paths: []string{"prod"}}).expect(t, failure("escapes"))
	})
}

func TestKustomizeRemoteResourcesGoThroughTheCache(t *testing.T) {
	git := serveGit(t, newRepository(t).commit(overlay, "v1.0.0").commit(files{"README.md": "gone"}))
	web := serveFiles(t, files{"cm.yaml": configMap("fetched")}.write(t))
	in := from(files{"kustomization.yaml": fmt.Sprintf("resources:\n- %s/.git//prod?ref=v1.0.0\n- %s/cm.yaml\n", git.URL, web.URL)}.write(t))
	in.options.Downloads.CacheDir = t.TempDir()
	for _, offline := range []bool{false, true} {
		in.options.Downloads.Offline = offline
		if got := objects(in.mustOpen(t).Releases[0]); got != "ConfigMap fetched, ConfigMap prod-settings, Deployment example/prod-web" {
			t.Errorf("objects = %s", got)
		}
		if n := git.count("") + web.count(""); offline != (n == 0) {
			t.Errorf("%d requests with offline %v", n, offline)
		}
	}
}

func TestKustomizeFetchesNothingByItself(t *testing.T) {
	const builtin = "apiVersion: builtin\nmetadata: {name: x}\n"
	served := files{"patch.yaml": configMap("a") + "data: {from: web}\n", "from": "web", "schema.json": `{"definitions": {}}`}.write(t)
	for name, content := range map[string]files{
		"a transformer's file":  {"kustomization.yaml": "resources: [a.yaml]\ntransformers: [in/t.yaml]\n", "in/t.yaml": builtin + "kind: PatchTransformer\npath: URL/patch.yaml\n"},
		"an inline transformer": {"kustomization.yaml": fmt.Sprintf("resources: [a.yaml]\ntransformers: [%q]\n", builtin+"kind: PatchStrategicMergeTransformer\npaths: [URL/patch.yaml]\n")},
		"a generator's file":    {"kustomization.yaml": "generators: [g.yaml]\n", "g.yaml": builtin + "kind: ConfigMapGenerator\nfiles: [from=URL/from]\n"},
		"a URL patched into a transformer": {
			"kustomization.yaml": "resources: [a.yaml]\ntransformers: [in]\n", "in/t.yaml": builtin + "kind: PatchTransformer\npath: local.yaml\n",
			"in/kustomization.yaml": "resources: [t.yaml]\npatches:\n- target: {kind: PatchTransformer}\n  patch: '[{\"op\": \"replace\", \"path\": \"/path\", \"value\": \"URL/patch.yaml\"}]'\n",
		},
		"a linked kustomization": {"kustomization.yaml": "-> real.txt", "real.txt": "resources: [a.yaml]\npatches: [{path: URL/patch.yaml}]\n"},
		"a schema":               {"kustomization.yaml": "resources: [a.yaml]\nopenapi: {path: URL/schema.json}\npatches: [{path: 'URL/patch.yaml?ref=main'}]\n"},
	} {
		t.Run(name, func(t *testing.T) {
			web := serveFiles(t, served)
			for file, text := range content {
				content[file] = strings.ReplaceAll(text, "URL", web.URL)
			}
			in := from(content.and(files{"a.yaml": configMap("a")}).write(t))
			in.options.Downloads.CacheDir, in.options.Downloads.Offline = t.TempDir(), true
			in.expect(t, failure("not in the cache"))
			for _, offline := range []bool{false, true} {
				in.options.Downloads.Offline = offline
				if got := in.mustOpen(t).Releases[0].Manifests[0].Object.Text("data", "from"); got != "web" {
					t.Errorf("data.from = %q", got)
				}
				if n := web.count(""); offline != (n == 0) {
					t.Errorf("%d requests with offline %v", n, offline)
				}
			}
		})
	}
}

func TestKustomizesOwnGitReachesNoServer(t *testing.T) {
	git := serveGit(t, newRepository(t).commit(overlay, "v1.0.0"))
	t.Setenv("TMPDIR", t.TempDir())
	in := from(files{"kustomization.yaml": "-> real.txt", "real.txt": fmt.Sprintf("components: ['%s/org/repo.git//prod?ref=v1.0.0']\n", git.URL)}.write(t))
	in.options.Downloads.Offline = true
	in.expect(t, failure("would run git"))
	if n := git.count(""); n != 0 {
		t.Errorf("%d requests", n)
	}
}

func TestKustomizeKeepsASchemaToItsOwnRelease(t *testing.T) {
	const schema = `{"definitions": {"w": {"x-kubernetes-group-version-kind": [{"group": "x.io", "version": "v1", "kind": "W"}], "properties": {"parts":
		{"type": "array", "items": {"type": "object"}, "x-kubernetes-patch-merge-key": "id", "x-kubernetes-patch-strategy": "merge"}}}}}`
	const head, kustomization = "apiVersion: x.io/v1\nkind: W\nmetadata: {name: w}\n", "resources: [w.yaml]\npatches: [{path: p.yaml}]\n"
	for i, extra := range []string{"", "openapi: {path: s.json}\n", ""} {
		dir := files{"kustomization.yaml": kustomization + extra, "s.json": schema, "w.yaml": head + "parts: [{id: a}]\n", "p.yaml": head + "parts: [{id: b}]\n"}.write(t)
		if parts := from(dir).mustOpen(t).Releases[0].Manifests[0].Object.List("parts"); len(parts) != 1+i%2 {
			t.Errorf("build %d gives %v", i, parts)
		}
	}
}

func TestKustomizeFaultsQuoteNoSecret(t *testing.T) {
	const secret = "resources: [s.yaml]\n"
	for text, want := range map[string]string{
		"secretGenerator: [{name: s, literals: [p=hunter2, hunter2]}]":                 "literals must be KEY=VALUE",
		"secretGenerator: [{name: s, envs: [bad.env]}]":                                "bad.env]: a line is not UTF-8",
		secret + "patches: [{patch: '- {op: add, path: /data/p, value: hunter2}'}]":    "must specify a target",
		secret + `patches: [{patch: "kind: Secret\nstringData:\n  p: hunter2"}]`:       "unable to parse",
		secret + `patchesStrategicMerge: ["{kind: Secret, stringData: {p: hunter2}}"]`: "PatchStrategicMergeTransformer",
	} {
		dir := files{"kustomization.yaml": text, "bad.env": "\xff=hunter2", "s.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"}.write(t)
		if _, err := from(dir).open(t); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
