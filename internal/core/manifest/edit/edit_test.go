package edit

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

const head = "apiVersion: v1\nkind: Thing\n"

var label = object.Path{"metadata", "labels", "a.io/b"}

func docOf(f *File, i int) manifest.Doc {
	return manifest.Doc{Object: f.docs[i].Object, Position: object.Position{Line: f.starts[i]}}
}

// set edits the last object in text.
func set(text string, path object.Path, value any) (string, error) {
	f, err := Open("f.yaml", []byte(text))
	if err != nil || len(f.docs) == 0 {
		return text, err
	}
	last := len(f.docs) - 1
	setErr := f.Set(Setting{docOf(f, last), path, value})
	change, err := f.Change()
	if err != nil {
		return "", err
	}
	return string(change.After), setErr
}

// In each text, «new» is what the edit adds and ‹old› what it removes.
var cases = []struct {
	name  string
	path  object.Path
	value any
	text  string
}{
	{"adds to a map, after a comment", label, "", head + "metadata:\n  labels:\n    # why\n    x: z # note«\n    a.io/b: \"\"»\n\n  # next\n  name: n1\n"},
	{"creates the parents", label, "", head + "metadata:\n  name: n1«\n  labels:\n    a.io/b: \"\"»\nspec: {}\n"},
	{"follows the file's indent", label, "1", head + "metadata:\n    name: n1«\n    labels:\n        a.io/b: \"1\"»\n"},
	{"fills an empty value", label, "yes", head + "metadata:\n  labels: # none«\n    a.io/b: \"yes\"»\n  name: n1\n"},
	{"fills an empty map", label, "", head + "metadata:\n  labels:‹ {}›«\n    a.io/b: \"\"»\n  name: n1\n"},
	{"adds after an empty value", label, "", head + "metadata:\n  name: n1\n  annotations:«\n  labels:\n    a.io/b: \"\"»\nspec: {}\n"},
	{"replaces a value and keeps its comment", label, "", head + "metadata:\n  name: n1\n  labels:\n    a.io/b: ‹'it''s'›«\"\"»  # old\n"},
	{"replaces the last of duplicate keys", label, "c", head + "metadata:\n  name: n1\n  labels:\n    a.io/b: a\n    a.io/b: ‹b›«c»\n"},
	{"writes null", object.Path{"spec", "x"}, nil, head + "metadata: {name: n1}\nspec:\n  x:‹\n    a: 1›« null»\n  z: 1\n"},
	{"adds after a block scalar", label, "", head + "metadata:\n  name: n1\n  labels:\n    x: |\n      one\n\n      # two«\n    a.io/b: \"\"»\n"},
	{"adds to a flow map", label, "", head + "metadata: {name: é, labels: {x: \"}\"«, a.io/b: \"\"»}}\n"},
	{"creates the parents in a flow map", label, "no", head + "metadata: {name: n1«, labels: {a.io/b: \"no\"}»}\n"},
	{"quotes what would end a flow map", label, "s0:c1,c0", head + "metadata: {name: n1, labels: {a.io/b: ‹z›«'s0:c1,c0'»}}\n"},
	{"adds with no final newline", label, "", head + "metadata:\n  name: n1«\n  labels:\n    a.io/b: \"\"»"},
	{"keeps CRLF", label, "", "apiVersion: v1\r\nkind: Thing\r\nmetadata:\r\n  name: n1«\r\n  labels:\r\n    a.io/b: \"\"»\r\n"},
	{"keeps CR", label, "", "apiVersion: v1\rkind: Thing\rmetadata:\r  name: n1«\r  labels:\r    a.io/b: \"\"»\r"},
	{"keeps JSON as JSON", label, "", "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"Thing\",\n\t\"metadata\": {\n\t\t\"name\": \"n1\"«,\n\t\t\"labels\":{\"a.io/b\":\"\"}»\n\t}\n}\n"},
	{"edits only its own document", label, "", head + "metadata: {name: a}\n---\n" + head + "metadata:\n  name: b«\n  labels:\n    a.io/b: \"\"»\n---\n"},
	{"edits an item of a List", label, "", "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: Thing\n  metadata:\n    name: b«\n    labels:\n      a.io/b: \"\"»\n"},
	{"finds a list item by key", object.Path{"spec", "c", "name=a", "p"}, int64(1), head + "metadata: {name: n1}\nspec:\n  c:\n  - name: a\n    image: {{.ReleaseImage}}«\n    p: 1»\n  - name: b\n"},
	{"appends a list item", object.Path{"spec", "c", "name=b", "v"}, "", head + "metadata: {name: n1}\nspec:\n  c:\n    - name: a«\n    - name: b\n      v: \"\"»\n"},
	{"expands an alias rather than edit its anchor", label, "", head + "spec: &l {x: z}\nmetadata:\n  name: n1\n  labels:‹ *l›«\n    a.io/b: \"\"\n    x: z»\n"},
	{"overrides a merged key", label, "", head + "spec: &l {a.io/b: z}\nmetadata:\n  name: n1\n  labels:\n    <<: *l«\n    a.io/b: \"\"»\n"},
	{"leaves a value that is already there", label, "z", head + "metadata:\n  name: n1\n  labels: {a.io/b:   'z'}\n"},
}

func without(text, open, closing string) string {
	before, rest, _ := strings.Cut(text, open)
	_, after, _ := strings.Cut(rest, closing)
	return strings.NewReplacer("«", "", "»", "", "‹", "", "›", "").Replace(before + after)
}

func TestSetChangesNothingElse(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			got, err := set(without(c.text, "«", "»"), c.path, c.value)
			if want := without(c.text, "‹", "›"); err != nil || got != want {
				t.Errorf("got %v\n%s\nwant\n%s", err, got, want)
			}
		})
	}
}

func TestSetWritesManyFieldsOfOneObjectAtOnce(t *testing.T) {
	paths := []object.Path{{"spec", "x"}, {"metadata", "annotations", "a"}, {"metadata", "labels", "b"}, {"metadata", "annotations", "c"}, {"metadata", "labels", "d"}}
	const added = "  annotations:\n    a: v\n    c: v\nspec:\n  x: v\n"
	for text, want := range map[string]string{
		"metadata:\n  name: n1\n  labels:\n    b: old\n": "metadata:\n  name: n1\n  labels:\n    b: v\n    d: v\n" + added,
		"metadata:\n  name: n1\n  labels:\n":             "metadata:\n  name: n1\n  labels:\n    b: v\n    d: v\n" + added,
		"metadata: {name: n1, labels: {b: old}}\n":       "metadata: {name: n1, labels: {b: v, d: v}, annotations: {a: v, c: v}}\nspec:\n  x: v\n",
	} {
		f, err := Open("f.yaml", []byte(head+text))
		if err != nil {
			t.Fatal(err)
		}
		var settings []Setting
		for _, path := range paths {
			settings = append(settings, Setting{docOf(f, 0), path, "v"})
		}
		if err := f.Set(settings...); err != nil || string(f.text) != head+want {
			t.Errorf("got %v\n%s\nwant\n%s", err, f.text, want)
		}
	}
}

func TestSetKeepsTheEncoding(t *testing.T) {
	for name, e := range map[string]encoding.Encoding{"BOM": unicode.UTF8BOM, "UTF-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		before, _ := e.NewEncoder().String(without(cases[0].text, "«", "»"))
		want, _ := e.NewEncoder().String(without(cases[0].text, "‹", "›"))
		if got, err := set(before, label, ""); err != nil || got != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestSetRefusesToChangeWhatAnAnchorShares(t *testing.T) {
	text := head + "metadata:\n  name: n1\n  labels: &l\n    x: z\nspec:\n  selector: *l\n"
	if got, err := set(text, label, ""); err == nil || !strings.Contains(err.Error(), "anchor") || got != text {
		t.Errorf("got %v\n%s", err, got)
	}
}

func TestDiffOfANewFile(t *testing.T) {
	const want = "--- /dev/null\n+++ d/f.yaml\n@@ -0,0 +1,1 @@\n+a: 1\n"
	if got := (Change{Path: "d/f.yaml", After: []byte("a: 1\n")}).Diff(); got != want {
		t.Errorf("got %q", got)
	}
}

func TestDiffShowsNoLineOfASecret(t *testing.T) {
	const (
		secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\nstringData: {p: hunter2}\n"
		thing  = head + "metadata:\n  name: n1\n"
		added  = "+  labels:\n+    a.io/b: z\n"
		names  = "--- f.yaml\n+++ f.yaml\n"
		hidden = "# The edit to \"f.yaml\", line 1, is left out, as it may show a Secret's value; --write makes it.\n"
		flow   = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {p: hunter2}}"
	)
	for name, test := range map[string]struct{ text, want string }{
		"before, in and after one": {thing + "---\n" + secret + "---\n" + thing,
			names + "@@ -5,1 +5,3 @@\n" + added + " ---\n@@ -9,0 +12,2 @@\n" + added + "@@ -15,0 +20,2 @@\n" + added},
		"a replaced line beside one": {head + "metadata: {name: n1}\n---\n" + secret,
			names + "@@ -3,2 +3,2 @@\n-metadata: {name: n1}\n+metadata: {name: n1, labels: {a.io/b: z}}\n ---\n@@ -8,0 +9,2 @@\n" + added},
		"left out before another": {flow + "\n---\n" + thing + "spec: {}",
			hidden + names + "@@ -7,1 +7,3 @@\n" + added + " spec: {}\n\\ No newline at end of file\n"},
		"on its only line":     {flow, hidden},
		"lines that end in CR": {strings.ReplaceAll(thing+"---\n"+secret, "\n", "\r"), hidden},
	} {
		t.Run(name, func(t *testing.T) {
			f, err := Open("f.yaml", []byte(test.text))
			if err != nil {
				t.Fatal(err)
			}
			var settings []Setting
			for i := range f.docs {
				settings = append(settings, Setting{docOf(f, i), label, "z"})
			}
			if err := f.Set(settings...); err != nil {
				t.Fatal(err)
			}
			if change, _ := f.Change(); change.Diff() != test.want {
				t.Errorf("got\n%s", change.Diff())
			}
		})
	}
}

func FuzzSet(f *testing.F) {
	for _, c := range cases {
		f.Add(without(c.text, "«", "»"), "v")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		got, err := set(text, label, value)
		if err != nil || got == text {
			return
		}
		if again, err := set(got, label, value); err != nil || again != got {
			t.Errorf("a second edit gave %v\n%s", err, again)
		}
	})
}
