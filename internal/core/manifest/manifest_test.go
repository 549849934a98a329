package manifest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

const configMap = `apiVersion: v1
kind: ConfigMap
metadata:
  name: café
data:
  mode: fast
`

func utf16Text(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEveryFormOfAFileGivesTheSameObjectAndLine(t *testing.T) {
	const asJSON = "{\"apiVersion\": \"v1\",\n\t\"kind\": \"ConfigMap\",\n\"metadata\":\n{\"name\": \"caf\\u00e9\"},\n\"data\": {\n\"mode\": \"fast\"}}"
	want := object.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "café"}, "data": map[string]any{"mode": "fast"}}
	crlf := strings.ReplaceAll(configMap, "\n", "\r\n")
	indented := strings.ReplaceAll(strings.TrimSpace(configMap), "\n", "\n  ")
	for name, c := range map[string]struct {
		text string
		line int
	}{
		"plain":                {configMap, 6},
		"CRLF":                 {crlf, 6},
		"byte order mark":      {"\ufeff" + configMap, 6},
		"PowerShell's UTF-16":  {utf16Text(binary.LittleEndian, crlf), 6},
		"big-endian UTF-16":    {utf16Text(binary.BigEndian, configMap), 6},
		"empty documents":      {"---\n# nothing\n---\n{}\n---\n" + configMap + "---\n", 11},
		"JSON with tabs":       {asJSON, 6},
		"JSON in UTF-16":       {utf16Text(binary.LittleEndian, asJSON), 6},
		"a List":               {"apiVersion: v1\nkind: List\nitems:\n- " + indented, 9},
		"a typed list":         {"apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: café}\n  data:\n    mode: fast", 6},
		"a bare array":         {"- " + indented, 6},
		"a flow map":           {"{apiVersion: v1, kind: ConfigMap,\n metadata: {name: café}, data: {mode: fast}}", 2},
		"a merge":              {"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: café}\ndata:\n  <<:\n    mode: fast", 6},
		"the last of two keys": {strings.Replace(configMap, "  mode", "  mode: slow\n  mode", 1), 7},
	} {
		t.Run(name, func(t *testing.T) {
			file, err := Parse("a.yaml", []byte(c.text))
			if err != nil {
				t.Fatal(err)
			}
			if len(file.Docs) != 1 || !object.Equal(file.Docs[0].Object, want) {
				t.Fatalf("got %+v", file)
			}
			if at, exact := file.Docs[0].Locate(object.Path{"data", "mode"}); !exact || at != (object.Position{File: "a.yaml", Line: c.line}) {
				t.Errorf("data.mode is at %s (exact %v), want line %d", at, exact, c.line)
			}
		})
	}
}

func TestBrokenManifestsNameTheLineAndCause(t *testing.T) {
	const head = "apiVersion: v1\nkind: ConfigMap\n"
	bomb := head + "metadata: {name: a}\na0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 9; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	for name, c := range map[string]struct{ text, want string }{
		"a tab":                              {head + "metadata:\n\tname: a", "a.yaml:4: invalid YAML"},
		"an unknown alias":                   {head + "metadata: *nope", "a.yaml:3: invalid YAML"},
		"Latin-1":                            {head + "metadata: {name: caf\xe9 }\n", "a.yaml:3: invalid YAML"},
		"cut-off JSON":                       {"{\"kind\": \"Pod\",\n\"apiVersion\": ", "a.yaml:2: invalid JSON: unexpected EOF"},
		"miscased keys":                      {"apiversion: v1\nKind: Pod\nmetadata: {name: a}", "a.yaml:1: the object has no apiVersion"},
		"a password that starts with a star": {"kind: Secret\nstringData:\n  p: *hush", "a.yaml:3: invalid YAML: an alias names no anchor; if the value starts with *, put it in quotes"},
		"no kind":                            {"apiVersion: v1\nmetadata: {name: a}", "a.yaml:1: the object has no kind"},
		"no apiVersion":                      {"# c\nkind: Pod\nmetadata: {name: a}", "a.yaml:2: the object has no apiVersion"},
		"no name":                            {head + "metadata:\n  labels: {}", "a.yaml:3: the ConfigMap has no metadata.name"},
		"no metadata":                        {head + "data: {}", "a.yaml:1: the ConfigMap has no metadata.name"},
		"a numeric label":                    {head + "metadata:\n  name: a\n  labels:\n    level: 1", "a.yaml:6: metadata.labels.level must be a string, not a number"},
		"a boolean name":                     {head + "metadata:\n  name: no", "a.yaml:4: metadata.name must be a string, not a boolean"},
		"a template":                         {head + "metadata:\n  name: {{.Name}}", "a.yaml:4: a map or list is used as a key"},
		"a stray document":                   {configMap + "---\nreplicas: 2", "a.yaml:8: this document is not a Kubernetes object"},
		"a stray list item":                  {"apiVersion: v1\nkind: List\nitems:\n- 5", "a.yaml:4: this document is not a Kubernetes object"},
		"a merge of a scalar":                {configMap + "  <<: 3", "a.yaml:7: a merge key"},
		"infinity":                           {configMap + "  n: .inf", "a.yaml:7: .inf is not a number"},
		"deep YAML":                          {configMap + "x: " + strings.Repeat("[", 201) + strings.Repeat("]", 201), "a.yaml:7: nested deeper than the limit of 200"},
		"very deep YAML":                     {configMap + "x: " + strings.Repeat("[", 100000), "a.yaml:7: nested deeper than the limit of 200"},
		"deep JSON":                          {`{"kind": ` + strings.Repeat("[", 100000), "a.yaml:1: nested deeper than the limit of 200"},
		"an alias of itself":                 {configMap + "x: &x [*x]", "a.yaml:7: nested deeper than the limit of 200"},
		"an alias bomb":                      {bomb, "aliases expand to more than the limit of 1,000,000 nodes"},
		"a Git LFS pointer":                  {"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n", "a.yaml: a Git LFS pointer"},
		"a huge file":                        {strings.Repeat(" ", MaxFileSize+1), "a.yaml: larger than the limit of 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Parse("a.yaml", []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestADocumentWithTooManyEntriesIsRefused(t *testing.T) {
	many := func(entry string) string { return strings.Repeat(entry, maxDocumentEntries+1) }
	for name, c := range map[string]struct{ text, want string }{
		"a List":          {configMap + "---\nkind: List\nitems:\n" + many("- a\n"), "a.yaml:7: more keys and list items than the limit of 500,000"},
		"a flow sequence": {"[" + many("a,") + "]", "limit of 500,000"},
		"JSON":            {`{"items":[` + many("1,") + "1]}", "limit of 500,000"},
		"bare returns":    {many("-\r"), "limit of 500,000"},
		"many documents":  {strings.Repeat("--- ["+strings.Repeat("a,", 1000)+"]\n", 5000), "limit of 5,000,000"},
	} {
		for _, err := range []error{Check("a.yaml", []byte(c.text)), second(Parse("a.yaml", []byte(c.text)))} {
			if !BeyondLimit(err) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: got %v, want %q", name, err, c.want)
			}
		}
	}
}

func TestEachValueOfAJSONStreamIsADocument(t *testing.T) {
	value := `{"text": "` + strings.Repeat(",", maxDocumentEntries/2) + "\"\n}\n"
	if roots, err := Nodes([]byte(strings.Repeat(value, 8))); err != nil || len(roots) != 8 || roots[7].Line != 15 {
		t.Errorf("%d values, %v", len(roots), err)
	}
}

func second(_ *File, err error) error { return err }

func TestALongFileKeepsItsLines(t *testing.T) {
	long := strings.Repeat(configMap+"  text: "+strings.Repeat("x", pieceSize)+"\n---\n", 2)
	file, err := Parse("a.yaml", []byte(long+configMap))
	if err != nil || len(file.Docs) != 3 {
		t.Fatal(err)
	}
	for i, doc := range file.Docs {
		if at, _ := doc.Locate(object.Path{"data", "mode"}); doc.Line != 8*i+1 || at.Line != 8*i+6 {
			t.Errorf("document %d is on line %d, and its mode on %d", i, doc.Line, at.Line)
		}
	}
	if _, err := Parse("a.yaml", []byte(long+configMap+"\tx: y")); err == nil || !strings.HasPrefix(err.Error(), "a.yaml:23: ") {
		t.Errorf("got %v", err)
	}
}

func TestOtherFilesAreSkipped(t *testing.T) {
	for name, text := range map[string]string{
		"values":                  "replicas: 2\nkind: Deployment\nimage: {tag: v1}",
		"chart metadata":          "apiVersion: v2\nname: app\nversion: 1.0.0",
		"a Skaffold file":         "apiVersion: skaffold/v4beta6\nkind: Config\nmetadata: {name: a}",
		"a catalog entry":         "apiVersion: backstage.io/v1alpha1\nkind: Component\nmetadata: {name: a}\nspec: {type: service}",
		"a kustomization":         "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nmetadata: {name: a}",
		"a tool's config":         "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration",
		"a JSON patch":            `[{"op": "remove", "path": "/spec"}]`,
		"another tool's template": "version: 3\nvars:\n  X: {{.Y}}",
		"prose":                   "just words",
		"broken, no marks":        "a: b: c",
	} {
		if file, err := Parse("a.yaml", []byte(text)); err != nil || !file.Skipped || len(file.Docs) > 0 {
			t.Errorf("%s: got %+v, %v", name, file, err)
		}
	}
}

func TestOnlyDuplicateKeysWarn(t *testing.T) {
	file, err := Parse("a.yaml", []byte(configMap+"  mode: slow\nbase: &b {x: 1}\nother:\n  <<: *b\n  x: 2\n"))
	if err != nil {
		t.Fatal(err)
	}
	if len(file.Warnings) != 1 || file.Warnings[0].Error() != `a.yaml:7: duplicate key "mode"; the last one wins` {
		t.Errorf("warnings: %v", file.Warnings)
	}
}

func TestLocateFollowsKeyedItemsAndStopsAtTheNearestParent(t *testing.T) {
	file, err := Parse("a.yaml", []byte(configMap+`---
apiVersion: v1
kind: Service
metadata: {name: dns}
spec:
  ports:
  - port: 53
    protocol: UDP
  - port: 53
    name: tcp
`))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"spec ports port=53,protocol=TCP name": "a.yaml:16 true",
		"spec ports port=53,protocol=UDP":      "a.yaml:13 true",
		"spec ports 1":                         "a.yaml:15 true",
		"spec ports port=80,protocol=TCP":      "a.yaml:12 false",
		"status":                               "a.yaml:8 false",
	} {
		if at, exact := file.Docs[1].Locate(strings.Fields(path)); fmt.Sprint(at, exact) != want {
			t.Errorf("%s: got %s %v, want %s", path, at, exact, want)
		}
	}
}

func TestTheCacheSharesObjectsButNotNames(t *testing.T) {
	var cache Cache
	a, errA := cache.Parse("a.yaml", []byte(configMap))
	b, errB := cache.Parse("b.yaml", bytes.Clone([]byte(configMap)))
	if errA != nil || errB != nil {
		t.Fatal(errA, errB)
	}
	if !object.Same(a.Docs[0].Object, b.Docs[0].Object) || !slices.Equal([]string{a.Docs[0].File, b.Docs[0].File}, []string{"a.yaml", "b.yaml"}) {
		t.Errorf("got %+v and %+v", a, b)
	}
}
