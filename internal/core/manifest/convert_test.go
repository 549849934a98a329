package manifest

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

var trickyDocuments = []string{
	"a: [y, Y, yes, on, ON, n, No, off, 'yes', \"on\", yEs, true, TRUE, tRue]",
	"a: [~, null, Null, 'null', '']\nb:",
	"a: [0644, 0o17, 0x1F, 0b101, -0b11, 1_000, +5, 09, 1e3, 1.0, 1.5, .5, -.5, 5., 1e, 0x, _1, -, +, ., 1.2.3]",
	"a: [9223372036854775807, 9223372036854775808, 0xFFFFFFFFFFFFFFFF, 1e400, 1e20, 12:30:45]",
	"a: [2024-01-02, 2024-01-02T03:04:05Z, 2024-01-02 03:04:05]",
	"{on: 1, 1: 2, 1.5: 3, 0x10: 4, 'y': 5, no: 6}",
	"a: [!!str 5, !!int '5', !!float 1, !!binary aGk=, !custom 5, !!bool 'yes']",
	"a: |\n  5\nb: >-\n  yes\n",
	"base: &b {x: 1, z: 1}\nabove: {x: 2, <<: *b}\nbelow: {<<: *b, x: 2}\nmany: {<<: [{x: 3}, *b]}\nquoted: {'<<': *b}",
	"a: 1\na: {b: 2}\na: {c: 3}",
	"k: &k key\n*k : v",
	"a: {b: -}\nc: 'd'#e",
	"a: [apply, -f, -]\nb: [http://a.example/b, a:b, c: d]\ne: {f: g:h}",
}

func both(text string) (ours, theirs any, ourErr, theirErr error) {
	roots, ourErr := Nodes([]byte(text))
	if ourErr == nil && len(roots) > 0 {
		ours, _, ourErr = Value(roots[0])
	}
	data, theirErr := yaml.YAMLToJSON([]byte(text))
	if theirErr == nil {
		theirErr = json.Unmarshal(data, &theirs)
	}
	return ours, theirs, ourErr, theirErr
}

func TestValuesAreReadAsKubectlReadsThem(t *testing.T) {
	for _, text := range trickyDocuments {
		if ours, theirs, ourErr, theirErr := both(text); ourErr != nil || theirErr != nil || !object.Equal(ours, theirs) {
			t.Errorf("%s:\n got %#v, %v\nwant %#v, %v", text, ours, ourErr, theirs, theirErr)
		}
	}
}

// FuzzScalar holds every one-word value to kubectl's reading.
func FuzzScalar(f *testing.F) {
	for _, seed := range []string{"0644", "1_0.5e+3", "on", "-0x_f", ".1_1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, word string) {
		for _, r := range word {
			if r != '+' && r != '-' && r != '.' && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') {
				return
			}
		}
		if ours, theirs, ourErr, theirErr := both("a: " + word); (ourErr == nil) != (theirErr == nil) || ourErr == nil && !object.Equal(ours, theirs) {
			t.Errorf("got %#v, %v; want %#v, %v", ours, ourErr, theirs, theirErr)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, text := range trickyDocuments {
		f.Add([]byte(configMap + text))
	}
	f.Add([]byte(`{"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "\ud83d\ude00"}}]} {}`))
	f.Add([]byte("apiVersion: v1\nkind: List\n<<: {items: [&a {apiVersion: v1, kind: Pod, metadata: {name: a}}, *a]}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse("a.yaml", data)
		if err != nil {
			return
		}
		for _, doc := range file.Docs {
			if doc.Object.DeepCopy().ID().Name == "" {
				t.Error("an object has no name")
			}
			for key := range doc.Object.Map("metadata") {
				if at, exact := doc.Locate(object.Path{"metadata", key}); !exact || at.Line < 1 {
					t.Errorf("metadata.%s is at %s, exact %v", key, at, exact)
				}
			}
		}
	})
}
