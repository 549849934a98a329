package object

import (
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/json"
)

func patched(t *testing.T, o Object, operations []PatchOperation) (Object, error) {
	t.Helper()
	text, _ := json.Marshal(operations)
	patch, err := jsonpatch.DecodePatch(text)
	if err != nil {
		t.Fatal(err)
	}
	before, _ := json.Marshal(o)
	after, err := patch.Apply(before)
	if err != nil {
		return nil, err
	}
	return parse(t, string(after)), nil
}

func TestJSONPatchReachesTheWantedObject(t *testing.T) {
	for name, c := range map[string]struct {
		from, to string
		path     Path
	}{
		"a false value":            {`{'a':true}`, `{'a':false}`, Path{"a"}},
		"a key with a slash":       {`{'m':{'x/y~':'1','z':'2'}}`, `{'m':{'z':'2'}}`, Path{"m", "x/y~"}},
		"a key like an item":       {`{'m':{'a=b':'1'}}`, `{'m':{'a=b':'2'}}`, Path{"m", "a=b"}},
		"a missing parent":         {`{}`, `{'m':{'n':{'a':0}}}`, Path{"m", "n", "a"}},
		"a field of an item":       {`{'l':[{'name':'a'},{'name':'b','v':1}]}`, `{'l':[{'name':'a'},{'name':'b'}]}`, Path{"l", "name=b", "v"}},
		"an item by its place":     {`{'l':[{'v':1},{'v':2}]}`, `{'l':[{'v':1},{'v':3}]}`, Path{"l", "1", "v"}},
		"a new item":               {`{'l':[{'name':'a'}]}`, `{'l':[{'name':'a'},{'name':'b'}]}`, Path{"l", "name=b"}},
		"the first item of a list": {`{}`, `{'l':[{'name':'b'}]}`, Path{"l", "name=b"}},
	} {
		from, to := parse(t, c.from), parse(t, c.to)
		value, _ := to.At(c.path)
		got, err := patched(t, from, from.JSONPatch(from.WithAt(c.path, value), c.path))
		if err != nil || !Equal(got, to) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, to)
		}
	}
}

func TestJSONPatchFailsOnAListInAnotherOrder(t *testing.T) {
	patch := parse(t, `{'l':[{'name':'a'},{'name':'b'}]}`).JSONPatch(parse(t, `{'l':[{'name':'a'}]}`), Path{"l", "name=b"})
	if got, err := patched(t, parse(t, `{'l':[{'name':'b'},{'name':'a'}]}`), patch); err == nil {
		t.Errorf("it removed another item, leaving %v", got)
	}
}
