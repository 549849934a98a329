package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

var largeBody = "spec:\n  text: " + strings.Repeat("x", 2000) + "\n  last: 1\n"

func head(name string) string { return "apiVersion: v1\nkind: A\nmetadata:\n  name: " + name + "\n" }

func TestAFileReadInPartsIsTheSameFile(t *testing.T) {
	describe := func(file *manifest.File, err error) string {
		if err != nil {
			return err.Error()
		}
		text := fmt.Sprint(file.Skipped, file.Warnings, file.Unread)
		for _, doc := range file.Docs {
			line, exact := doc.Locate(object.Path{"spec", "last"})
			text += fmt.Sprint(doc.Object, doc.Position, line, exact)
		}
		return text
	}
	var cache manifest.Cache
	for _, text := range []string{
		head("a") + largeBody, "# c\n---\n" + head("a") + largeBody + "---\n# none\n--- \n" + head("b") + "  labels: {}\n" + largeBody,
		head("a") + largeBody + "kind: B\n", head("a") + largeBody + "  last: 2\n", head("&n a") + largeBody + "  alias: *n\n",
		head("a") + "  note: 'open\n" + largeBody + "end'\n", head("a") + "...\n" + largeBody, head("a") + largeBody + "...\nmore: 1\n",
		head("a") + largeBody + "<<: {kind: B}\n", head("1") + largeBody, head("a") + largeBody + "---\nstray: 1\n", head("a") + largeBody + "---\n[\n",
		head("a") + largeBody + "  block: |\n    a\n---x: 1\n", "%YAML 1.1\n---\n" + head("a") + largeBody, strings.ReplaceAll(head("a")+largeBody+"---\n"+head("b")+largeBody, "\n", "\r\n"),
		"apiVersion: v1\nkind: List\nmetadata: {}\n" + largeBody + "items:\n- {apiVersion: v1, kind: A, metadata: {name: a}}\n",
	} {
		if got, want := describe(cache.Parse("f", []byte(text))), describe(manifest.Parse("f", []byte(text))); got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestEqualPartsOfObjectsShareMemory(t *testing.T) {
	var cache manifest.Cache
	spec := func(text string) object.Object {
		file, err := cache.Parse("f", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return file.Docs[0].Object.Map("spec")
	}
	first := spec(head("a") + "spec: {list: [{a: 1}], b: 1}")
	if !object.Same(first, spec(head("b")+"spec:\n  b: 1\n  list:\n  - a: 1")) || object.Same(first, spec(head("a")+`spec: {list: [{a: "1"}], b: 1}`)) {
		t.Error("only equal maps should be one")
	}
}
