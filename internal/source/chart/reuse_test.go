package chart_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

const storedKey = `(dig "data" "key" "none" (lookup "v1" "ConfigMap" "example" "stored"))`

func upgradeOf(t *testing.T, label, key string) history.Env {
	live := testenv.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: stored, namespace: example, labels: {l: "+label+"}}, data: {key: "+key+"}}")
	return history.Env{Upgrade: true, Lookup: func(object.ID) []object.Object { return []object.Object{live} }}
}

func TestClustersThatGetTheSameManifestsShareARendering(t *testing.T) {
	release := load(t, files{"templates/a.yaml": configMap("a", "v: {{ "+storedKey+" }}"), "templates/b.yaml": configMap("b", "v: fixed")}, options{})
	first, relabelled, other := render(t, release, upgradeOf(t, "a", "one")), render(t, release, upgradeOf(t, "b", "one")), render(t, release, upgradeOf(t, "a", "two"))
	if got := fmt.Sprint(summary(other.Manifests)); first != relabelled || got != "[templates/a.yaml a=two templates/b.yaml b=fixed]" {
		t.Errorf("shared: %t; the other cluster gets %s", first == relabelled, got)
	}
}

func TestEachTemplateFollowsItsOwnLookups(t *testing.T) {
	label := `{{ dig "metadata" "labels" "version" "none" (lookup "v1" "ConfigMap" .Release.Namespace "other") }}`
	release := load(t, files{"templates/a.yaml": configMap("a", "v: {{ "+storedKey+" }}"), "templates/b.yaml": configMap("b", "v: "+label)}, options{})
	keys := map[string]history.Env{"one": upgradeOf(t, "a", "one"), "two": upgradeOf(t, "a", "two")}
	others := map[string]object.Object{"x": object.Object{}.With("x", "metadata", "labels", "version"), "z": object.Object{}.With("z", "metadata", "labels", "version")}
	for _, other := range []string{"x", "z"} {
		for _, key := range []string{"one", "two"} {
			env := keys[key]
			env.Lookup = func(query object.ID) []object.Object {
				if query.Name == "other" {
					return []object.Object{others[other]}
				}
				return keys[key].Lookup(query)
			}
			if got, want := fmt.Sprint(summary(render(t, release, env).Manifests)), "[templates/a.yaml a="+key+" templates/b.yaml b="+other+"]"; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}

func TestWhatOneTemplateSetsReachesTheNext(t *testing.T) {
	// Helm runs z.yaml before a.yaml.
	for setter, reader := range map[string]string{
		`set .Values.deep "k" $key`:                                      ".Values.deep.k",
		`mergeOverwrite (dict) .Values (dict "deep" (dict "k" $key))`:    ".Values.deep.k",
		`merge (dict "deep" .Values.deep) (dict "deep" (dict "k" $key))`: ".Values.deep.k",
		`set $ "k" $key`:        "$.k",
		`set .Release "k" $key`: ".Release.k",
	} {
		release := load(t, files{
			"values.yaml":      "deep: {other: 1}",
			"templates/z.yaml": `{{ $key := ` + storedKey + ` }}{{ if ne $key "none" }}{{ $_ := ` + setter + ` }}{{ end }}`,
			"templates/a.yaml": configMap("a", "v: x{{ "+reader+" }}"),
		}, options{})
		for _, key := range []string{"one", "two"} {
			if got := render(t, release, upgradeOf(t, "a", key)).Manifests[0].Object.Text("data", "v"); got != "x"+key {
				t.Errorf("%s: got %s, want x%s", setter, got, key)
			}
		}
	}
}

func TestRenderingsForOldValuesAreDropped(t *testing.T) {
	release := load(t, files{"templates/a.yaml": configMap("a", "v: x{{ .Values.v }}")}, options{})
	kept := history.Env{Values: history.Values{"v": "early"}}
	early := render(t, release, kept)
	for i := range 20 {
		render(t, release, history.Env{Values: history.Values{"v": fmt.Sprint(i)}})
	}
	if again := render(t, release, kept); again == early || again.Manifests[0].Object.Text("data", "v") != "xearly" {
		t.Errorf("kept: %t; got %v", again == early, summary(again.Manifests))
	}
}

func TestDefaultValuesReadAsHelmReadsThem(t *testing.T) {
	for _, text := range []string{
		"# c\n---\na: 1\nb:\n- y\n- {c: null}\n# d\nc: |\n  text\n\n\"d\": 1e9\ne: |+\n  kept\n\nf: 0o17",
		"a: \"open\nb: 1\nc: closed\"\n", "a: [1,\nb]\n", "a: {x: 1}\na: {y: 2}\n", "a: {x: 1}\n---\na: {y: 2}\n", "a: &x {k: 1}\nb: *x\n",
		"a: &x.y {k: 1}\nb: 2\n", "a: 1\n...\nb: 2\n", "  a: 1\nb: 2\n", "a: 1\nword\n", "a: 1\n<<: {a: 2}\nb: 1\n<<: {a: 3}\n", "a: 1\r\nb: 2\r\n", "{a: 1,\nb: 2}", "null\nb: 1\n",
	} {
		values, wantErr := loader.LoadValues(strings.NewReader(text))
		want, _ := json.Marshal(values)
		release, err := chart.Load(treeOf(files{"values.yaml": text}), nil)
		var got []byte
		if err == nil {
			input, _ := chart.Of(release).ForHelm(history.Env{})
			got, _ = json.Marshal(input.Chart.Values)
		}
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Errorf("%q:\n got %s, %v\nwant %s, %v", text, got, err, want, wantErr)
		}
	}
}
