package gitops_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

var versions = []string{"0.8.0", "1.0.0", "1.0.1", "1.1.0", "1.2.0"}

// chartFiles has a claim under persistence.enabled, which 1.1.0 renames to storage.enabled. 1.2.0 needs the value owner.
// The value tier is in the selector. Only an old Helm takes the schema of 0.8.0.
func chartFiles(version string) map[string]string {
	key, guard, examples := "persistence", "", "[]"
	if version == "0.8.0" {
		examples = "{}"
	}
	if version >= "1.1.0" {
		key = "storage"
	}
	if version == "1.2.0" {
		guard = `{{ $_ := required "name an owner" .Values.owner }}`
	}
	return map[string]string{
		"Chart.yaml":         "apiVersion: v2\nname: shop\nversion: " + version + "\n",
		"values.yaml":        "tier: front\ngreeting: hi\n" + key + ": {enabled: false}\n",
		"values.schema.json": `{"properties": {"replicas": {"type": "integer", "examples": ` + examples + `}}}`,
		"values-bare.yaml":   "greeting: hi\n" + key + ": {enabled: false}\n",
		"values-disk.yaml":   "persistence: {enabled: true}\n",
		"templates/all.yaml": guard + `
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {tier: {{ .Values.tier | default "none" | quote }}}}
  template:
    metadata: {labels: {tier: {{ .Values.tier | default "none" | quote }}}}
    spec: {containers: [{name: main, image: "web:1", args: [{{ .Values.greeting | quote }}]}]}
{{- if .Values.` + key + `.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Release.Name }}-data, annotations: {{ .Values.marks | default dict | toJson }}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
{{- if .Values.crd }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Cart, plural: carts}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
{{- end }}
`,
	}
}

func packaged(t *testing.T, version string) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	files := tar.NewWriter(zipped)
	for name, text := range chartFiles(version) {
		must(t, files.WriteHeader(&tar.Header{Name: "shop/" + name, Size: int64(len(text)), Mode: 0o644}))
		_, err := io.WriteString(files, text)
		must(t, err)
	}
	must(t, files.Close())
	must(t, zipped.Close())
	return out.Bytes()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serveCharts returns the address of a Helm repository that is also a registry, with the chart at charts/shop.
func serveCharts(t *testing.T) string {
	mux, index := http.NewServeMux(), "apiVersion: v1\nentries:\n  shop:\n"
	mux.Handle("/v2/", registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	mux.HandleFunc("/index.yaml", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, index) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	for _, version := range versions {
		tgz := packaged(t, version)
		index += fmt.Sprintf("  - {apiVersion: v2, name: shop, version: %s, urls: [shop-%[1]s.tgz]}\n", version)
		mux.HandleFunc("/shop-"+version+".tgz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(tgz) })
		base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), "application/vnd.cncf.helm.config.v1+json")
		image, err := mutate.AppendLayers(base, static.NewLayer(tgz, "application/vnd.cncf.helm.chart.content.v1.tar+gzip"))
		must(t, err)
		tag, err := name.NewTag(host + "/charts/shop:" + version)
		must(t, err)
		must(t, remote.Write(tag, image))
	}
	return host
}

// files maps paths to their text, in which HOST stands for the charts' server. An empty text removes the file.
type files map[string]string

func (f files) with(other files) files {
	all := files{}
	for _, each := range []files{f, other} {
		for name, text := range each {
			all[name] = text
		}
	}
	return all
}

// repository is a working tree, which is the test's folder.
type repository struct {
	*testing.T
	host string
}

func newRepository(t *testing.T, host string) repository {
	t.Chdir(t.TempDir())
	t.Setenv("VESTIGE_CACHE_DIR", t.TempDir())
	r := repository{t, host}
	r.git("init", "-q", "-b", "main")
	return r
}

func (r repository) git(args ...string) {
	r.Helper()
	settings := []string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}
	if out, err := exec.CommandContext(r.Context(), "git", append(settings, args...)...).CombinedOutput(); err != nil {
		r.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

func (r repository) write(changed files) {
	for name, text := range changed {
		must(r.T, os.MkdirAll(filepath.Dir(name), 0o755))
		if text == "" {
			must(r.T, os.Remove(name))
		} else {
			must(r.T, os.WriteFile(name, []byte(strings.ReplaceAll(text, "HOST", r.host)), 0o644))
		}
	}
}

func (r repository) commit(changes ...files) {
	for _, changed := range changes {
		r.write(changed)
		r.git("add", "-A")
		r.git("commit", "-q", "--allow-empty", "-m", "change")
	}
}

// replay returns the report, and each finding that counts from medium up as "TYPE NAMESPACE/NAME at FILE: THE LINE'S TEXT".
func (r repository) replay(status int, args ...string) (report finding.Report, found []string, printed string) {
	r.Helper()
	out := clitest.Run(r, "", append([]string{"replay", "-o", "json"}, args...)...).Want(r, status)
	if out.Stdout == "" {
		return report, nil, out.Stderr
	}
	must(r.T, json.Unmarshal([]byte(out.Stdout), &report))
	for _, f := range report.Findings {
		if f.Suppressed == nil && f.Severity.AtLeast(finding.Medium) {
			text, err := os.ReadFile(f.Location.File)
			if os.IsNotExist(err) {
				text, err = []byte("(deleted)"), nil
			}
			must(r.T, err)
			line := strings.TrimSpace(strings.Split(string(text), "\n")[f.Location.Line-1])
			found = append(found, fmt.Sprintf("%s %s/%s at %s: %s", f.Type, f.Namespace, f.Name, f.Location.File, line))
		}
	}
	slices.Sort(found)
	return report, found, out.Stdout + out.Stderr
}

// gateCase is some commits and a working tree, each given by the files that it changes.
type gateCase struct {
	name    string
	commits []files
	working files
	// args default to the file app.
	args   string
	status int
	want   []string
	// says must be printed, and never must not.
	says, never string
}

const app = "apps/store.yaml"

func run(t *testing.T, cases []gateCase) {
	host := serveCharts(t)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r := newRepository(t, host)
			r.commit(c.commits...)
			r.write(c.working)
			if c.args == "" {
				c.args = app
			}
			_, found, printed := r.replay(c.status, strings.Fields(c.args)...)
			if !slices.Equal(found, c.want) {
				t.Errorf("got:\n%s\nwant:\n%s", strings.Join(found, "\n"), strings.Join(c.want, "\n"))
			}
			if !strings.Contains(printed, c.says) || c.never != "" && strings.Contains(printed, c.never) {
				t.Errorf("the output must have %q and not %q:\n%s", c.says, c.never, printed)
			}
		})
	}
}
