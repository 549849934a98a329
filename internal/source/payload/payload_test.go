package payload

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

const profile = `include.release.openshift.io/self-managed-high-availability: "true", `

type files map[string]string

func (f files) tree(name string) tree.Tree {
	fsys := fstest.MapFS{}
	for file, text := range f {
		fsys[file] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree.Tree{FS: fsys, Name: name}
}

func (f files) load(t *testing.T, name string, options Options) *history.Release {
	t.Helper()
	release, err := Load(f.tree(name), options)
	if err != nil {
		t.Fatal(err)
	}
	return release
}

func configMap(name, annotations string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  namespace: shop\n  annotations: { %s }\n", name, annotations)
}

func names(manifests []history.Manifest) string {
	var list []string
	for _, m := range manifests {
		list = append(list, m.Object.Name())
	}
	return strings.Join(list, " ")
}

func TestSelection(t *testing.T) {
	override := func(group string, unmanaged ...bool) (o Options) {
		for _, u := range unmanaged {
			o.Overrides = append(o.Overrides, Override{object.ID{Group: group, Kind: "ConfigMap", Namespace: "shop", Name: "it"}, u})
		}
		return o
	}
	preview := Options{FeatureSet: techPreview}
	for name, c := range map[string]struct {
		release, annotations string
		options              Options
		want                 bool
	}{
		"no profile needed in 4.6":        {"4.6", "", Options{}, true},
		"profile needed from 4.7":         {"4.7", "", Options{}, false},
		"pinned rules":                    {"1.0", "", Options{CVOVersion: "4.6"}, true},
		"profile must be exactly true":    {"4.7", strings.Replace(profile, "true", "True", 1), Options{}, false},
		"excluded for a hosted cluster":   {"4.3", `exclude.release.openshift.io/x: "true"`, Options{ExcludeID: "x"}, false},
		"not excluded for others":         {"4.3", `exclude.release.openshift.io/x: "true"`, Options{}, true},
		"gate unread in 4.9":              {"4.9", profile + "release.openshift.io/feature-gate: TechPreviewNoUpgrade", Options{}, true},
		"gate closed":                     {"4.11.0-fc.3", profile + "release.openshift.io/feature-gate: TechPreviewNoUpgrade", Options{}, false},
		"gate open":                       {"4.10", profile + "release.openshift.io/feature-gate: TechPreviewNoUpgrade", preview, true},
		"gate unread from 4.12":           {"4.12", profile + "release.openshift.io/feature-gate: TechPreviewNoUpgrade", Options{}, true},
		"feature set listed":              {"4.12", profile + `release.openshift.io/feature-set: "Default,TechPreviewNoUpgrade"`, preview, true},
		"feature set not listed":          {"4.12", profile + "release.openshift.io/feature-set: Default", preview, false},
		"feature sets are not trimmed":    {"4.12", profile + `release.openshift.io/feature-set: "Default, TechPreviewNoUpgrade"`, Options{}, false},
		"all capabilities by default":     {"4.14", profile + "capability.openshift.io/name: Console+Build", Options{}, true},
		"every capability is needed":      {"4.14", profile + "capability.openshift.io/name: Console+Build", Options{Capabilities: []string{"Console"}}, false},
		"baseline set plus one":           {"4.14", profile + "capability.openshift.io/name: Console+Build", Options{Capabilities: []string{"v4.12", "Build"}}, true},
		"capabilities unread before 4.11": {"4.10", profile + "capability.openshift.io/name: Console", Options{Capabilities: []string{"None"}}, true},
		"unmanaged":                       {"4.9", profile, override("", true), false},
		"the first override decides":      {"4.9", profile, override("", false, true), true},
		"group unread in 4.8":             {"4.8", profile, override("apps", true), false},
		"group compared from 4.9":         {"4.9", profile, override("apps", true), true},
		"a delete manifest stays":         {"4.9", profile + `release.openshift.io/delete: "true"`, Options{}, true},
	} {
		t.Run(name, func(t *testing.T) {
			release := files{"release-manifests/a.yaml": configMap("it", c.annotations), "release-manifests/b.yaml": configMap("other", profile)}.load(t, c.release, c.options)
			if got := names(release.Manifests); (got == "it other") != c.want {
				t.Errorf("selected %q", got)
			}
		})
	}
}

func TestLayoutOrderAndTemplates(t *testing.T) {
	const braces = "data:\n  a: '{{.ReleaseImage}}'\n"
	f := files{
		"manifests/z.yaml": configMap("own", profile) + "data:\n  a: {{ .ClusterProfile }} {{index .Images \"cli\"}} {{`{{ $v }}`}}\n",
		"release-manifests/0000_00_cluster-version-operator_a.yaml": configMap("mixed-in", profile) + braces,
		"release-manifests/0000_50_x_a.yml":                         configMap("other", profile) + braces,
		"release-manifests/B.YAML":                                  configMap("upper", profile),
		"release-manifests/sub/a.yaml":                              configMap("nested", profile),
		"release-manifests/image-references":                        `{"spec": {"tags": [{"name": "cli", "from": {"name": "images.example/cli"}}]}}`,
		"release-manifests/release-metadata":                        "\ufeff" + `{"kind": "cincinnati-metadata-v0", "version": "4.8.2", "previous": ["4.7.1"]}`,
		"operands/op/deep/a.yaml":                                   configMap("operand", ""),
	}
	release := f.load(t, "extracted", Options{})
	if got := names(release.Manifests); got != "own mixed-in other operand" || release.Manifests[3].Role != history.Operand {
		t.Fatalf("read %q", got)
	}
	for i, want := range []string{DefaultProfile + " images.example/cli {{ $v }}", PlaceholderImage, "{{.ReleaseImage}}"} {
		if got := release.Manifests[i].Object.Text("data", "a"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if release.Name != "4.8.2" || !slices.Equal(release.Previous, []string{"4.7.1"}) || len(release.Warnings) != 1 || release.SkippedFiles != 1 {
		t.Errorf("got %+v", release)
	}
}

func TestFlatExtraction(t *testing.T) {
	f := files{"a.yaml": configMap("a", profile), "release-metadata": `{"kind": "cincinnati-metadata-v0"}`}
	if release := f.load(t, "4.9", Options{}); !Is(f.tree("")) || names(release.Manifests) != "a" || release.Previous == nil {
		t.Errorf("got %+v", release)
	}
	if Is(files{"manifests/a.yaml": ""}.tree("")) {
		t.Error("a folder of manifests passes for a payload")
	}
}

func TestAnUpgradeTurnsOnTheCapabilityOfAnObjectAlreadyThere(t *testing.T) {
	const console = profile + "capability.openshift.io/name: Console"
	release := files{"release-manifests/a.yaml": configMap("old", console), "release-manifests/b.yaml": configMap("new", console)}.
		load(t, "4.12", Options{Capabilities: []string{"None", "Consol"}})
	upgraded, err := release.Template.Render(history.Env{Upgrade: true, Lookup: func(id object.ID) []object.Object {
		if id.Name == "old" {
			return []object.Object{{}}
		}
		return nil
	}})
	if err != nil || len(release.Manifests) != 0 || names(upgraded.Manifests) != "old new" {
		t.Errorf("fresh %q, upgraded %q, %v", names(release.Manifests), names(upgraded.Manifests), err)
	}
	if len(release.Warnings) != 1 || !strings.Contains(release.Warnings[0].Cause, `"Consol"`) {
		t.Errorf("warnings are %v", release.Warnings)
	}
}

func TestSelectLetsPlainManifestsNameNoProfile(t *testing.T) {
	release := files{
		"release-manifests/a.yaml": configMap("any", ""),
		"release-manifests/b.yaml": configMap("elsewhere", `include.release.openshift.io/hypershift: "true"`),
	}.load(t, "4.1", Options{})
	if err := Select(release, Options{}); err != nil || names(release.Manifests) != "any" {
		t.Errorf("got %q, %v", names(release.Manifests), err)
	}
}

func TestFaultsNameFileLineAndCause(t *testing.T) {
	for want, f := range map[string]files{
		"a.yaml:8: ConfigMap shop/a is also at line 1":                      {"release-manifests/a.yaml": configMap("a", profile) + "---\n" + configMap("a", profile)},
		`a.yaml:6: release.openshift.io/delete is "yes"`:                    {"release-manifests/a.yaml": configMap("a", profile+`release.openshift.io/delete: "yes"`)},
		"release-metadata:2: not the JSON expected here":                    {"release-metadata": "{\n,"},
		"release-metadata:1: not the JSON expected here: unexpected string": {"release-metadata": `{"previous": "4.9"}`},
		`release-metadata: kind is ""`:                                      {"release-metadata": "{}"},
		"none of the 1 manifests of release 4.10":                           {"release-manifests/a.yaml": configMap("a", "")},
		`manifests/a.yaml:2: undefined variable "$value"`:                   {"release-manifests/x": "", "manifests/a.yaml": "\n{{ $value }}"},
		"range and template actions are not supported":                      {"release-manifests/x": "", "manifests/a.yaml": "{{if 1}}{{range 9999999999999}}{{end}}{{end}}"},
	} {
		if _, err := Load(f.tree("4.10"), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestParseOverride(t *testing.T) {
	for text, want := range map[string]object.ID{
		"Deployment.apps/shop/web":                  {Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"},
		"ClusterRole.rbac.authorization.k8s.io/a:b": {Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "a:b"},
		"deployment/web":                            {}, "Namespace": {}, "/a": {}, "A/b/c/d": {},
	} {
		if got, err := ParseOverride(text); got.ID != want || (err != nil) != (want == object.ID{}) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(configMap("a", profile)+"data: {a: {{.ReleaseImage}} }", `{"kind": "cincinnati-metadata-v0", "version": "4.9.0"}`)
	f.Add("{{", "{")
	f.Fuzz(func(t *testing.T, own, metadata string) {
		release, err := Load(files{"manifests/a.yaml": own, "release-manifests/release-metadata": metadata}.tree("x"), Options{})
		if err == nil && release.Previous == nil {
			t.Error("the metadata was not read")
		}
	})
}
