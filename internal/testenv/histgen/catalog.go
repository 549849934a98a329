package histgen

import (
	"embed"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

//go:embed kinds
var files embed.FS

// template is a valid object with choices, any combination of which is valid too.
// Its text may hold $NAME, $NODE_PORT and $CLUSTER_IP, which differ between histories.
type template struct {
	Base    map[string]any `json:"base"`
	Choices []choice       `json:"choices"`
	// Pod is where the kind has a pod spec; FrozenPod says that it cannot change.
	Pod       []string `json:"pod"`
	FrozenPod bool     `json:"frozenPod"`
	// Weight is how often the kind is drawn, if more than once.
	Weight        int  `json:"weight"`
	ClusterScoped bool `json:"clusterScoped"`
	// Lasting objects are never dropped: deleting one takes a controller.
	Lasting bool `json:"lasting"`
	// Excludes names a kind that admission would mix up with this one.
	Excludes string `json:"excludes"`
	// Definition is a custom resource's CRD.
	Definition *template `json:"definition"`
}

// choice is a set of overlays, of which at most one is laid over the base.
type choice struct {
	Any      []map[string]any `json:"any"`
	Required bool             `json:"required"`
	// Rare choices change an immutable field.
	Rare bool `json:"rare"`
	// ClientSide choices fail any server-side apply.
	ClientSide bool `json:"clientSide"`
}

func (t *template) kind() string { return object.Object(t.Base).Kind() }

var templates = sync.OnceValue(func() []*template {
	pod := load[template]("pod")
	var all []*template
	for _, name := range [...]string{"workloads", "core", "policy", "extensions"} {
		all = append(all, load[[]*template](name)...)
	}
	for _, t := range all {
		t.Choices = append(t.Choices, choice{Any: []map[string]any{
			{"metadata": map[string]any{"labels": map[string]any{"team": "core", "tier": "front"}}},
			{"metadata": map[string]any{"labels": map[string]any{"team": "edge"}, "annotations": map[string]any{"example.com/note": "kept"}}},
			{"metadata": map[string]any{"annotations": map[string]any{"example.com/note": ""}}},
		}})
		if t.Pod != nil {
			t.addPod(pod)
		}
	}
	return all
})

// load panics on a fault, as the files are part of this package.
func load[T any](name string) (value T) {
	data, err := files.ReadFile("kinds/" + name + ".yaml")
	if err == nil {
		data, err = yaml.YAMLToJSON(data)
	}
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		panic(fmt.Sprintf("kinds/%s.yaml: %v", name, err))
	}
	return value
}

func (t *template) addPod(pod template) {
	t.Base = overlay(t.Base, object.Object{}.With(pod.Base, t.Pod...))
	for _, c := range pod.Choices {
		c.Rare, c.Any = t.FrozenPod, slices.Clone(c.Any)
		for i, spec := range c.Any {
			c.Any[i] = object.Object{}.With(spec, t.Pod...)
		}
		t.Choices = append(t.Choices, c)
	}
}

// overlay merges maps by key, and lists by their items' names; other items are appended.
func overlay(base, top object.Object) object.Object {
	for key, value := range top {
		switch value := value.(type) {
		case map[string]any:
			merged := overlay(base.Map(key), value)
			if merged == nil {
				merged = object.Object{}
			}
			base = base.With(merged, key)
		case []any:
			base = base.With(overlayList(base.List(key), value), key)
		default:
			base = base.With(value, key)
		}
	}
	return base
}

func overlayList(base, top []any) []any {
	out := append([]any{}, base...)
	for _, value := range top {
		item, _ := value.(map[string]any)
		if i := object.FindItem(base, "name="+object.Object(item).Text("name")); i >= 0 && item["name"] != nil {
			out[i] = map[string]any(overlay(base[i].(map[string]any), item))
		} else {
			out = append(out, value)
		}
	}
	return out
}

// Kinds lists the kinds that histories are made of.
func Kinds() []string {
	var kinds []string
	for _, t := range templates() {
		kinds = append(kinds, t.kind())
	}
	return kinds
}
