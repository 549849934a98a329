package dump

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

func fromText(t *testing.T, text string) (*snapshot.Snapshot, error) {
	return Read(t.Context(), []string{Stdin}, strings.NewReader(text), snapshot.Options{})
}

const (
	podA = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a","namespace":"n"}}`
	podB = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"b","namespace":"n"}}`
)

func spellings() map[string]string {
	const list = "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Pod\n  metadata: &m {name: a, namespace: 'n'}\n- " + podB + "\nkind: List\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(list)
	const logs = "==== START logs for container c of pod n/a ====\n{ not: [json\n---\nlast line==== END logs for container c of pod n/a ====\n"
	return map[string]string{
		"a YAML list":                     list,
		"CRLF and a byte order mark":      "\ufeff" + strings.ReplaceAll(list, "\n", "\r\n"),
		"UTF-16, as PowerShell saves it":  utf16,
		"YAML documents":                  "# two\n---\napiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: 'n'}\n---\n---\n" + podB,
		"JSON documents between dashes":   podA + "\n---\n" + podB,
		"flow style":                      "{apiVersion: v1, kind: List, items: [" + podA + ", " + podB + "]}",
		"kubectl's warnings before JSON":  "Warning: v1 Endpoints is deprecated: use another\n" + podA + podB,
		"kubectl's warnings before YAML":  "Warning: v1 Endpoints is deprecated: use another\n" + list,
		"objects appended without dashes": "apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: 'n'}\napiVersion: v1\nkind: Pod\nmetadata: {name: b, namespace: 'n'}\n",
		"lists appended without dashes":   "apiVersion: v1\nitems:\n- " + podA + "\nkind: List\napiVersion: v1\nitems: []\nkind: List\napiVersion: v1\nitems:\n- " + podB + "\nkind: List\n",
		"a JSON list":                     `{"apiVersion":"v1","items":[` + podA + "," + podB + `],"kind":"List"}`,
		"a JSON stream":                   podA + podB,
		"a JSON array":                    "[" + podA + "," + podB + "]",
		"the same object twice":           podA + podB + podA,
		"items without their type":        "apiVersion: v1\nitems:\n  - metadata: {name: a, namespace: 'n'}\n  - metadata: {name: b, namespace: 'n'}\nkind: PodList\n",
		"a cluster-info dump": `{"kind":"PodList","apiVersion":"v1","items":[{"metadata":{"name":"a","namespace":"n"}}]}` + "\n" + logs +
			`{"kind":"NodeList","apiVersion":"v1","items":null}` + podB,
		"a cluster-info dump in YAML": "apiVersion: v1\nitems:\n- " + podA + "\nkind: PodList\n" + logs + "---\n" + podB,
	}
}

func TestEverySpellingGivesTheSameObjects(t *testing.T) {
	for name, text := range spellings() {
		s, err := fromText(t, text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := fmt.Sprint(s.Objects.IDs()); got != "[Pod n/a Pod n/b]" || s.Complete("", "Pod", "n") {
			t.Errorf("%s: got %s, complete %v", name, got, s.Complete("", "Pod", "n"))
		}
	}
}

// longList spans several batches, with four lines an item from line 3.
func longList(items int, tail string) string {
	var b strings.Builder
	b.WriteString("apiVersion: v1\nitems:\n")
	for i := range items {
		fmt.Fprintf(&b, "- metadata: {name: c%d}\n  data:\n    text: |\n      - %s\n", i, strings.Repeat("x", 1000))
	}
	return b.String() + tail
}

func TestALongListIsReadInBatches(t *testing.T) {
	s, err := fromText(t, longList(2000, "kind: ConfigMapList\n---\n"+podA))
	if err != nil || len(s.Objects) != 2001 {
		t.Fatalf("got %v", err)
	}
}

func TestAnAppendedObjectKeepsTheKeysThatSortBeforeItsVersion(t *testing.T) {
	s, err := fromText(t, "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n"+
		"allowHostIPC: true\nallowHostPID: true\napiVersion: security.openshift.io/v1\nkind: SecurityContextConstraints\nmetadata: {name: b}\n")
	if err != nil {
		t.Fatal(err)
	}
	scc := s.Objects[object.ID{Group: "security.openshift.io", Kind: "SecurityContextConstraints", Name: "b"}]
	if len(s.Objects[object.NamespaceID("a")]) != 3 || scc["allowHostIPC"] != true {
		t.Errorf("got %v", s.Objects)
	}
}

func TestBadInputNamesItsLine(t *testing.T) {
	for _, test := range []struct{ name, text, want string }{
		{"nothing", "", "no Kubernetes object found"},
		{"a table", "NAME   READY\nweb    1/1\n", "no Kubernetes object found"},
		{"broken YAML in a later document", "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n---\nkind: Pod\n\tx: 1\n", "input:6: invalid YAML"},
		{"broken YAML in a later batch", longList(1500, "- a: b: c\n") + longList(1500, "")[22:], "input:6003: invalid YAML"},
		{"a bad item after the batches", longList(1500, "- metadata: {}\nkind: ConfigMapList\n"), "input:6003: the ConfigMap has no metadata.name"},
		{"a YAML list cut short", "apiVersion: v1\nitems:\n- " + podA + "\n", "input:1: the list that starts here has no kind"},
		{"JSON cut short", "{\"items\":[\n" + podA + ",\n{", "input:3: invalid JSON: the file is cut short"},
		{"broken JSON", "{\"items\":[\n" + podA + ",\n{\n\"a\" 1}]}", "input:4: invalid JSON"},
		{"a bad object appended to another", "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\naction: x\napiVersion: v1\nkind: Pod\nmetadata: {}\n", "input:4: the Pod has no metadata.name"},
		{"a stray document", "a: 1\n---\n" + podA, "input:1: this is not a Kubernetes object"},
		{"a label that is a number", "apiVersion: v1\nkind: Namespace\nmetadata: {name: a, labels: {level: 1}}", "metadata.labels.level must be a string"},
		{"deep JSON", `{"a":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}", "limit of 200 levels"},
		{"very deep JSON", `{"a":` + strings.Repeat("[", 20000), "limit of 200 levels"},
		{"xz", "\xfd7zXZ\x00", "xz -dc"},
	} {
		if _, err := fromText(t, test.text); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.name, err, test.want)
		}
	}
}

func gather() fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"timestamp":                                 "2021",
		"etcd_info/members.json":                    `{"header": `,
		"namespaces/n/n.yaml":                       "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: 'n'}\n",
		"namespaces/n/._n.yaml":                     "\x00\x05",
		"namespaces/n/core/pods.yaml":               "---\napiVersion: v1\nitems:\n- " + podA + "\nkind: PodList\n",
		"namespaces/n/core/services.yaml":           "apiVersion: v1\nitems: []\nkind: ServiceList\n",
		"namespaces/n/core/configmaps.yaml":         "apiVersion: v1\nitems:\n- metadata: {name: 'cut",
		"namespaces/n/pods/a/a.yaml":                `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a","namespace":"n","resourceVersion":"10"}}`,
		"namespaces/n/pods/a/c/c/logs/current.log":  podB,
		"insights/config/clusteroperator/etcd.json": `{"metadata":{"name":"etcd"}}`,
	} {
		files["must-gather.local.1/image/"+name] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
	}
	return files
}

func TestAGatherReadsAlikeFromEveryMedium(t *testing.T) {
	dir := t.TempDir()
	var tarred, zipped bytes.Buffer
	compressor := gzip.NewWriter(&tarred)
	tarWriter, zipWriter := tar.NewWriter(compressor), zip.NewWriter(&zipped)
	if err := errors.Join(
		os.CopyFS(filepath.Join(dir, "tree"), gather()),
		tarWriter.AddFS(gather()), tarWriter.Close(), compressor.Close(), zipWriter.AddFS(gather()), zipWriter.Close(),
		os.WriteFile(filepath.Join(dir, "g.tar.gz"), tarred.Bytes(), 0o600), os.WriteFile(filepath.Join(dir, "g.zip"), zipped.Bytes(), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{filepath.Join(dir, "tree"), filepath.Join(dir, "g.tar.gz"), filepath.Join(dir, "g.zip"), Stdin} {
		s, err := Read(t.Context(), []string{path}, &tarred, snapshot.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.Objects.IDs()); got != "[ClusterOperator etcd Namespace n Pod n/a]" || !s.Stripped || s.SkippedFiles != 4 {
			t.Errorf("%s: got %s, stripped %v, %d skipped", path, got, s.Stripped, s.SkippedFiles)
		}
		if s.Objects[object.ID{Kind: "Pod", Namespace: "n", Name: "a"}].Text("metadata", "resourceVersion") != "10" {
			t.Errorf("%s: the older copy of the pod won", path)
		}
		if len(s.Unread) != 1 || !strings.Contains(s.Unread[0].Why, "configmaps.yaml:4: invalid YAML") {
			t.Errorf("%s: unread is %v", path, s.Unread)
		}
		for id, want := range map[object.ID]bool{
			{Kind: "Service", Namespace: "n", Name: "x"}:     true,
			{Kind: "Service", Namespace: "other", Name: "x"}: false,
			{Kind: "ConfigMap", Namespace: "n", Name: "x"}:   false,
			object.NamespaceID("other"):                      false,
		} {
			if s.Gone(id) != want {
				t.Errorf("%s: %s is gone: %v", path, id, !want)
			}
		}
	}
}

func TestALinkOutOfTheDumpIsNotFollowed(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "b.json")
	if err := errors.Join(os.WriteFile(outside, []byte(podB), 0o600), os.WriteFile(filepath.Join(dir, "a.json"), []byte(podA), 0o600), os.Symlink(outside, filepath.Join(dir, "b.json"))); err != nil {
		t.Fatal(err)
	}
	s, err := Read(t.Context(), []string{dir}, nil, snapshot.Options{})
	if err != nil || len(s.Objects) != 1 || len(s.Unread) != 1 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestAFileAboveTheLimitIsRefusedUnread(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "all.json")
	if err := errors.Join(os.WriteFile(path, []byte(podA), 0o600), os.Truncate(path, MaxFileSize+1)); err != nil {
		t.Fatal(err)
	}
	for _, from := range []string{path, dir} {
		if _, err := Read(t.Context(), []string{from}, nil, snapshot.Options{}); !errors.Is(err, errTooLarge) {
			t.Errorf("%s: got %v", from, err)
		}
	}
}

func TestAFailingStreamIsAnError(t *testing.T) {
	for _, text := range []string{podA, "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"} {
		stdin := io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := Read(t.Context(), []string{Stdin}, stdin, snapshot.Options{}); err == nil {
			t.Errorf("%q was taken for whole", text)
		}
	}
}

func TestValuesThatMayBeSecretAreDropped(t *testing.T) {
	s, err := fromText(t, `apiVersion: v1
kind: Secret
metadata: {name: s, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}
stringData: {k: hunter2}
---
{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, args: [hunter2], env: [{name: K, value: hunter2}]}]}}`)
	if err != nil || len(s.Objects) != 2 {
		t.Fatal(err)
	}
	for _, o := range s.Objects {
		if text := finding.Text(o); strings.Contains(text, "hunter2") {
			t.Error(text)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range spellings() {
		f.Add(text)
	}
	f.Add(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"},"spec":{"volumes":[1],"containers":[{"env":[2]}]},"status":3}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := fromText(t, text)
		if err != nil {
			return
		}
		for id := range s.Objects {
			if id.Kind == "" || id.Name == "" {
				t.Errorf("kept %#v", id)
			}
		}
	})
}
