package object

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
)

func parse(t testing.TB, text string) (o Object) {
	t.Helper()
	var m map[string]any
	if err := json.Unmarshal([]byte(strings.ReplaceAll(text, "'", `"`)), &m); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestDiff(t *testing.T) {
	shape := &Shape{Fields: map[string]*Shape{"ports": {Keys: []string{"port", "protocol"}}}}
	for name, c := range map[string]struct {
		left, right string
		want        []string
	}{
		"maps are followed to their leaves": {`{'m':{'a':'1','b':''}}`, `{}`, []string{"m.a 1 <nil>", "m.b  <nil>"}},
		"null and empty are absent":         {`{'a':null,'b':{},'c':[],'d':{'e':{}}}`, `{}`, nil},
		"false and zero are values":         {`{'a':false,'b':0}`, `{}`, []string{"a false <nil>", "b 0 <nil>"}},
		"a plain list is one value":         {`{'l':[1,2]}`, `{'l':[2,1]}`, []string{"l [1 2] [2 1]"}},
		"an empty item is an item":          {`{'l':[{}]}`, `{'l':[]}`, []string{"l [map[]] <nil>"}},
		"keyed items ignore order":          {`{'ports':[{'port':1},{'port':2}]}`, `{'ports':[{'port':2},{'port':1}]}`, nil},
		"a keyed item on one side is whole": {`{'ports':[{'port':1,'protocol':'UDP'}]}`, `{}`, []string{"ports[port=1,protocol=UDP] map[port:1 protocol:UDP] <nil>"}},
		"keyed items are followed":          {`{'ports':[{'port':1,'name':'a'}]}`, `{'ports':[{'port':1,'name':'b'}]}`, []string{"ports[port=1,protocol=TCP].name a b"}},
		"a repeated key unkeys the list":    {`{'ports':[{'port':1},{'port':1}]}`, `{'ports':[{'port':1}]}`, []string{"ports [map[port:1] map[port:1]] [map[port:1]]"}},
		"a change of type":                  {`{'a':{'b':1}}`, `{'a':'x'}`, []string{"a map[b:1] x"}},
		"one number in two forms":           {`{'a':1}`, `{'a':1.0}`, nil},
	} {
		var got []string
		for _, d := range Diff(parse(t, c.left), parse(t, c.right), shape) {
			got = append(got, fmt.Sprintf("%s %v %v", d.Path, d.Left, d.Right))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWithAtLeavesTheOriginalAlone(t *testing.T) {
	const original = `{'m':{'a':1},'l':[{'name':'x,y','v':1},{'name':'z'}]}`
	for _, c := range []struct {
		path  Path
		value any
		want  string
	}{
		{Path{"m", "b", "c"}, "n", `{'m':{'a':1,'b':{'c':'n'}},'l':[{'name':'x,y','v':1},{'name':'z'}]}`},
		{Path{"m", "a"}, nil, `{'m':{},'l':[{'name':'x,y','v':1},{'name':'z'}]}`},
		{Path{"l", "name=x,y", "v"}, "n", `{'m':{'a':1},'l':[{'name':'x,y','v':'n'},{'name':'z'}]}`},
		{Path{"l", "name=x,y"}, nil, `{'m':{'a':1},'l':[{'name':'z'}]}`},
		{Path{"l", "name=w", "v"}, "n", `{'m':{'a':1},'l':[{'name':'x,y','v':1},{'name':'z'},{'name':'w','v':'n'}]}`},
		{Path{"gone", "name=w", "v"}, nil, original},
	} {
		o := parse(t, original)
		got := o.WithAt(c.path, c.value)
		if v, _ := got.At(c.path); !Equal(got, parse(t, c.want)) || v != c.value || !Equal(o, parse(t, original)) {
			t.Errorf("%s: got %v, and the original is %v", c.path, got, o)
		}
	}
}

func TestIdentitySurvivesAChangeOfGroupOrVersion(t *testing.T) {
	for _, pair := range [][3]string{
		{"Deployment", "extensions/v1beta1", "apps/v1"},
		{"Ingress", "extensions/v1beta1", "networking.k8s.io/v1"},
		{"SecurityContextConstraints", "v1", "security.openshift.io/v1"},
		{"Widget", "example.com/v1alpha1", "example.com/v1"},
	} {
		if a, b := (Object{"kind": pair[0], "apiVersion": pair[1]}).ID(), (Object{"kind": pair[0], "apiVersion": pair[2]}).ID(); a != b {
			t.Errorf("%+v is not %+v", a, b)
		}
	}
}

func TestRedactedKeepsOnlyASecretsKeys(t *testing.T) {
	secret := parse(t, `{'apiVersion':'v1','kind':'Secret','data':{'a':'hush'},'stringData':{'b':'hush'}}`).With("hush", "metadata", "annotations", LastApplied)
	got := secret.Redacted()
	if _, hasKey := got.Map("data")["a"]; !hasKey || strings.Contains(fmt.Sprint(got), "hush") {
		t.Errorf("got %v", got)
	}
}

func FuzzPath(f *testing.F) {
	f.Add("l", "name=x", "v")
	f.Add("l", "0", "a=b,c")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		const original = `{'m':{'a':1},'l':[{'name':'x','v':1}]}`
		o, path := parse(t, original), Path{a, b, c}
		_, _ = o.At(path)
		_, _ = o.WithAt(path, "new").WithAt(path, nil), path.String()
		if !Equal(o, parse(t, original)) {
			t.Errorf("%q changed the original to %v", path, o)
		}
	})
}
