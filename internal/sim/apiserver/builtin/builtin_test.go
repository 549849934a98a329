package builtin

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/histgen"
)

func deployment(t *testing.T, container string) object.Object {
	t.Helper()
	return testenv.Object(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: ["+container+"]}}}}")
}

func TestStoredFormIsWhatTheGoTypeHolds(t *testing.T) {
	for seed := range uint64(300) {
		for _, o := range histgen.Generate(seed, histgen.Options{}).Releases[0].Objects {
			kind := Lookup(o.GVK())
			if kind == nil {
				continue
			}
			written := o.DeepCopy()
			stored, err := kind.Stored(o, nil)
			if err != nil {
				t.Fatal(err)
			}
			if !object.Equal(o, written) {
				t.Fatalf("%s: the input was changed", o.ID())
			}
			if again, _ := kind.Stored(stored, nil); !object.Same(again, stored) {
				t.Errorf("%s: a stored object was copied or changed: %v", o.ID(), object.Diff(stored, again, nil))
			}
			typed := reflect.New(kind.goType).Interface()
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored, typed); err != nil {
				t.Fatal(err)
			}
			encoded, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
			if want := object.Object(encoded).WithoutNulls().Without("status"); err != nil || !object.Equal(stored.Without("status"), want) {
				t.Errorf("stored as %s\nbut encoded as %s (%v)", finding.Text(stored), finding.Text(want), err)
			}
		}
	}
}

func TestEveryDefaultBelongsToATypeAndFitsIt(t *testing.T) {
	kinds := slices.AppendSeq([]schema.GroupVersionKind{
		{Group: object.CRDGroup, Version: "v1", Kind: object.CRDKind},
		{Group: object.CRDGroup, Version: "v1beta1", Kind: object.CRDKind},
		{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
		{Group: "autoscaling", Version: "v2beta1", Kind: "HorizontalPodAutoscaler"},
	}, maps.Keys(scheme.Scheme.AllKnownTypes()))
	c := newCompiler()
	for _, gvk := range kinds {
		if goType, _ := goType(gvk); gvk.Version != runtime.APIVersionInternal {
			c.compile(goType)
		}
	}
	used := map[string]bool{}
	for goType, f := range c.forms {
		types := []reflect.Type{goType}
		if f.class == record {
			for field := range goType.Fields() {
				if field.Anonymous {
					types = append(types, field.Type)
				}
			}
		}
		for _, owner := range types {
			for _, key := range typeKeys(owner) {
				used[key] = true
			}
			for name := range c.defaults.of(owner).values {
				if fd := f.fields[name]; fd != nil {
					used[name] = true
					if fd.absent == nil {
						t.Errorf("the default of %s.%s does not fit", owner, name)
					}
				}
			}
		}
	}
	for key, d := range c.defaults {
		for _, name := range slices.AppendSeq([]string{key}, maps.Keys(d.values)) {
			if !used[name] {
				t.Errorf("defaults of %s: nothing is named %s", key, name)
			}
		}
	}
}

func TestContainerFields(t *testing.T) {
	for name, tc := range map[string]struct {
		container string
		path      object.Path
		want      any
	}{
		"unknown field is dropped":     {"{name: a, terminationGracePeriodSeconds: 2}", object.Path{"terminationGracePeriodSeconds"}, nil},
		"false is dropped":             {"{name: a, tty: false}", object.Path{"tty"}, nil},
		"optional false is kept":       {"{name: a, securityContext: {privileged: false}}", object.Path{"securityContext", "privileged"}, false},
		"empty text gets the default":  {"{name: a, terminationMessagePolicy: ''}", object.Path{"terminationMessagePolicy"}, "File"},
		"quantity is canonical":        {"{name: a, resources: {limits: {cpu: 0.5}}}", object.Path{"resources", "limits", "cpu"}, "500m"},
		"placeholder quantity replays": {"{name: a, resources: {limits: {cpu: '${CPU}'}}}", object.Path{"resources", "limits", "cpu"}, "${CPU}"},
		"placeholder number replays":   {"{name: a, ports: [containerPort: '${PORT}']}", object.Path{"ports", "0", "containerPort"}, "${PORT}"},
		"placeholder image is pinned":  {"{name: a, image: '${IMAGE}'}", object.Path{"imagePullPolicy"}, "IfNotPresent"},
		"registry port is not a tag":   {"{name: a, image: 'example.com:5000/web'}", object.Path{"imagePullPolicy"}, "Always"},
	} {
		t.Run(name, func(t *testing.T) {
			o := deployment(t, tc.container)
			stored, err := Lookup(o.GVK()).Stored(o, nil)
			if got, _ := stored.At(object.Path{"spec", "template", "spec", "containers", "0"}.Child(tc.path...)); err != nil || got != tc.want {
				t.Errorf("got %v, %v; want %v", got, err, tc.want)
			}
		})
	}
}

func TestWrongTypeNamesTheField(t *testing.T) {
	for container, want := range map[string]string{
		"{name: a, env: [{name: PORT, value: 80}]}":   "env[0].value must be a string, not a number; put the value in quotes",
		"{name: a, ports: [containerPort: http]}":     "ports[0].containerPort must be a whole number, not text",
		"{name: a, args: {a: b}}":                     "args must be a list, not a map",
		"{name: a, resources: {limits: {cpu: lots}}}": "resources.limits.cpu must be a quantity such as 500m or 1Gi, not text",
		"{name: a, tty: 1, stdin: 1, workingDir: []}": "stdin must be true or false, not a number",
	} {
		o := deployment(t, container)
		_, err := Lookup(o.GVK()).Stored(o, nil)
		if _, ok := errors.AsType[*TypeError](err); !ok || err.Error() != "spec.template.spec.containers[0]."+want {
			t.Errorf("%s: got %v, want %s", container, err, want)
		}
	}
}

func TestCRDSchemaIsShared(t *testing.T) {
	crd := testenv.Object(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a.example.com},
		spec: {versions: [{name: v1, schema: {openAPIV3Schema: {type: object, nullable: false, properties: {a: {type: string}}}}}]}}`)
	schemas := new(Schemas)
	schemaOf := func(o object.Object) object.Object {
		stored, err := Lookup(o.GVK()).Stored(o, schemas)
		if err != nil {
			t.Fatal(err)
		}
		return stored.Items("spec", "versions")[0].Map("schema", "openAPIV3Schema")
	}
	first, second := schemaOf(crd), schemaOf(crd.With("b", "metadata", "labels", "a"))
	if first["nullable"] != nil || !object.Same(first, second) ||
		!object.Same(first.Map("properties"), crd.Items("spec", "versions")[0].Map("schema", "openAPIV3Schema", "properties")) {
		t.Errorf("got %v and %v; want one map, without nullable, that shares the manifest's properties", first, second)
	}
}

func FuzzStored(f *testing.F) {
	for seed := range uint64(40) {
		f.Add(finding.Text(histgen.Generate(seed, histgen.Options{}).Releases[0].Objects[0]))
	}
	f.Fuzz(func(t *testing.T, text string) {
		var o map[string]any
		if json.Unmarshal([]byte(text), &o) != nil {
			return
		}
		kind := Lookup(object.Object(o).GVK())
		if kind == nil {
			return
		}
		if stored, err := kind.Stored(o, nil); err == nil {
			if _, err := kind.Stored(stored, nil); err != nil {
				t.Errorf("the stored form is rejected: %v", err)
			}
		}
	})
}
