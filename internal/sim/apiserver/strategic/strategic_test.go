package strategic

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
)

// chooser draws the same choices from one seed, but for a few, so that objects are mostly alike.
type chooser struct{ common, own *rand.Rand }

func (c chooser) of(options ...any) any {
	i := c.common.IntN(len(options))
	if c.own.IntN(25) == 0 {
		i = c.own.IntN(len(options))
	}
	return options[i]
}

type fields = map[string]any

// some leaves out a field, or makes it null, now and then.
func (c chooser) some(pairs ...any) fields {
	m := fields{}
	for i := 0; i < len(pairs); i += 2 {
		if v := c.of(pairs[i+1], pairs[i+1], pairs[i+1], pairs[i+1], pairs[i+1], pairs[i+1], nil, "absent"); !object.Equal(v, "absent") {
			m[pairs[i].(string)] = v
		}
	}
	return m
}

func (c chooser) list(key string, item func() fields) any {
	a, b, third, twin := item(), item(), item(), item()
	a[key], b[key], third[key], twin[key] = "a", "b", "c", "a"
	return c.of([]any{a, b}, []any{a, b}, []any{a, b}, []any{third, a, b}, []any{b, third}, []any{b, a}, []any{a}, []any{}, []any{a, b, twin})
}

func (c chooser) deployment() object.Object {
	container := func() fields {
		return c.some("image", c.of("x", "y"), "args", c.of([]any{"1"}, []any{"2"}, []any{}), "resources", c.some("limits", c.some("cpu", "1")),
			"env", c.list("name", func() fields { return c.some("value", c.of("1", "2")) }))
	}
	volume := func() fields {
		return c.some("emptyDir", fields{}, "secret", c.some("secretName", "s", "defaultMode", int64(420)))
	}
	return object.Object{
		"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": c.some("labels", c.some("a", c.of("1", "2"), "b", "1"), "finalizers", c.of([]any{"a"}, []any{"b", "a"})),
		"spec": c.some("replicas", c.of(int64(1), int64(2)), "strategy", c.some("type", c.of("Recreate", "RollingUpdate"), "rollingUpdate", c.some("maxSurge", "1")),
			"template", fields{"spec": fields{"containers": c.list("name", container), "volumes": c.list("name", volume)}}),
	}
}

func TestPatchesActAsTheLibrarysDo(t *testing.T) {
	for seed := range uint64(3000) {
		draw := func(n uint64) object.Object {
			return chooser{rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, n))}.deployment()
		}
		original, modified, live := draw(1), draw(2), draw(1+seed%2*2).WithoutNulls()
		meta, before := builtin.Lookup(live.GVK()).PatchMeta(), fmt.Sprint(original, modified, live)
		patch, err := Create(meta, original, modified, live)
		wantPatch, wantErr := createByLibrary(meta, original, modified, live)
		var got, byLibrary, want object.Object
		if err == nil {
			byLibrary, _ = applyByLibrary(meta, live, patch)
			got, err = Apply(meta, live, patch)
		}
		if wantErr == nil {
			want, wantErr = applyByLibrary(meta, live, wantPatch)
		}
		if (err == nil) != (wantErr == nil) || err == nil && (!object.Equal(got, want) || !object.Equal(byLibrary, want)) {
			t.Fatalf("seed %d:\npatch %v\n want %v\n  got %v, %v\n want %v, %v", seed, patch, wantPatch, got, err, want, wantErr)
		}
		if fmt.Sprint(original, modified, live) != before {
			t.Fatalf("seed %d: an argument was changed", seed)
		}
	}
}
