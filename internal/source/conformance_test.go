package source_test

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
)

var versions = []string{"1.0.0", "1.2.0", "1.10.0"}

// app drops a ClusterRole in its second release and changes a selector in its third.
func app(version string) string {
	text := "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n  namespace: example\n  annotations:\n" +
		"    include.release.openshift.io/self-managed-high-availability: 'true'\nspec:\n" + deploymentSpec(version, "  ")
	if version == versions[0] {
		text += "---\n" + oldRole
	}
	return text
}

const oldRole = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: old
  annotations:
    include.release.openshift.io/self-managed-high-availability: 'true'
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
`

func deploymentSpec(version, indent string) string {
	label := "web"
	if version == versions[2] {
		label = "site"
	}
	return fmt.Sprintf("%[1]sselector: {matchLabels: {app: %[2]s}}\n%[1]stemplate:\n%[1]s  metadata: {labels: {app: %[2]s}}\n"+
		"%[1]s  spec: {containers: [{name: web, image: 'web:%[3]s'}]}\n", indent, label, version)
}

// format packages one release of app.
type format func(version string) files

func asManifests(version string) files { return files{"app.yaml": app(version)} }

func asKustomization(version string) files {
	return files{"kustomization.yaml": "resources: [base]\n", "base/kustomization.yaml": "resources: [app.yaml]\n", "base/app.yaml": app(version)}
}

func asChart(version string) files {
	return files{"Chart.yaml": chartOf("app", version)["Chart.yaml"], "templates/app.yaml": app(version)}
}

func asPayload(version string) files {
	previous := `"` + strings.Join(versions[:slices.Index(versions, version)], `","`) + `"`
	own, others, _ := strings.Cut(app(version), "---\n")
	return files{
		"manifests/0000_00_operator.yaml":    own,
		"release-manifests/0000_50_app.yaml": others,
		"release-manifests/release-metadata": fmt.Sprintf(`{"kind": "cincinnati-metadata-v0", "version": %q, "previous": [%s]}`, version, previous),
	}
}

func asBundle(version string) files {
	bundle := files{
		"metadata/annotations.yaml": "annotations:\n  operators.operatorframework.io.bundle.package.v1: app\n",
		"manifests/csv.yaml": fmt.Sprintf(`apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: app.v%[1]s
  annotations: {olm.skipRange: "<%[1]s"}
spec:
  version: %[1]s
  install:
    spec:
      clusterPermissions: [{serviceAccountName: web, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}]
      deployments:
      - name: web
        spec:
%[2]s`, version, deploymentSpec(version, "          ")),
	}
	if version == versions[0] {
		bundle["manifests/role.yaml"] = oldRole
	}
	return bundle
}

func (f format) folders() files {
	all := files{}
	for _, version := range versions {
		all = all.and(f(version).under(version))
	}
	return all
}

func (f format) tagged(t *testing.T) repository {
	r := newRepository(t)
	for _, version := range versions {
		r.commit(f(version).under("deploy"), version)
	}
	return r
}

func (f format) images(t *testing.T) map[string]v1.Image {
	images := map[string]v1.Image{}
	for _, version := range versions {
		images[version] = releaseImage(t, f(version))
	}
	return images
}

func (f format) pushed(t *testing.T, suffix string) (s *server, references []string) {
	s = serveRegistry(t)
	for _, version := range versions {
		references = append(references, s.push(t, "app:"+version+suffix, releaseImage(t, f(version))))
	}
	return s, references
}

// catalogOf writes a file-based catalog, given the fields that place each bundle's manifests.
func catalogOf(content func(version string) (image string, properties string)) files {
	text := "schema: olm.package\nname: app\ndefaultChannel: stable\n---\nschema: olm.channel\npackage: app\nname: stable\nentries:\n"
	for _, version := range versions {
		text += fmt.Sprintf("- {name: app.v%[1]s, skipRange: '<%[1]s'}\n", version)
	}
	for _, version := range versions {
		image, properties := content(version)
		text += fmt.Sprintf("---\nschema: olm.bundle\npackage: app\nname: app.v%[1]s\nimage: %[2]q\nproperties:\n"+
			"- {type: olm.package, value: {packageName: app, version: %[1]s}}\n%[3]s", version, image, properties)
	}
	return files{"app/catalog.yaml": text}
}

func inlineCatalog(t *testing.T) files {
	return catalogOf(func(version string) (image, properties string) {
		for name, text := range asBundle(version) {
			if strings.HasPrefix(name, "manifests/") {
				data, err := yaml.YAMLToJSON([]byte(text))
				check(t, err)
				properties += "- {type: olm.bundle.object, value: {data: " + base64.StdEncoding.EncodeToString(data) + "}}\n"
			}
		}
		return "", properties
	})
}

// medium stores a history and returns how to read it.
type medium func(*testing.T, format) input

// everyFormat holds the media that can keep any format.
var everyFormat = map[string]medium{
	"directory": func(t *testing.T, f format) input { return from(f.folders().write(t)) },
	"several directories": func(t *testing.T, f format) input {
		dir := f.folders().write(t)
		return from(dir+"/"+versions[2], dir+"/"+versions[0], dir+"/"+versions[1])
	},
	"archive of the history": func(t *testing.T, f format) input {
		return from(files{"all.tgz": f.folders().under("releases").tgz(t)}.write(t) + "/all.tgz")
	},
	"archive for each release": func(t *testing.T, f format) input {
		all := files{}
		for _, version := range versions {
			all["app-"+version+".tgz"] = f(version).under("app").tgz(t)
		}
		return from(all.write(t))
	},
	"git tags": func(t *testing.T, f format) input {
		return from(f.tagged(t).path("deploy")).with(source.Options{Until: versions[2]})
	},
	"bare git repository": func(t *testing.T, f format) input {
		return from().with(source.Options{Git: f.tagged(t).clone("--bare").dir, Paths: []string{"deploy"}})
	},
	"remote git repository": func(t *testing.T, f format) input {
		return from().with(source.Options{Git: serveGit(t, f.tagged(t)).URL + "/.git", Paths: []string{"deploy"}})
	},
}

var manifestMedia = map[string]medium{
	"file for each release": func(t *testing.T, _ format) input {
		all := files{"README.md": "Releases."}
		for _, version := range versions {
			all["install-"+version+".yaml"] = app(version)
		}
		return from(all.write(t))
	},
	"URL for each release": func(t *testing.T, f format) (in input) {
		s := serveFiles(t, f.folders().write(t))
		for _, version := range versions {
			in.args = append(in.args, s.URL+"/"+version+"/app.yaml")
		}
		return in
	},
}

var chartMedia = map[string]medium{
	"Helm packages": func(t *testing.T, f format) input {
		return from(packageCharts(t, f(versions[0]), f(versions[1]), f(versions[2])))
	},
	"Helm repository": func(t *testing.T, f format) input {
		return from(serveFiles(t, packageCharts(t, f(versions[0]), f(versions[1]), f(versions[2]))).URL + "/app")
	},
	"OCI registry": func(t *testing.T, f format) input {
		return from("oci://" + pushCharts(t, packageCharts(t, f(versions[0]), f(versions[1]), f(versions[2]))).host() + "/charts/app")
	},
}

var payloadMedia = map[string]medium{
	"images by tag": func(t *testing.T, f format) input {
		_, references := f.pushed(t, "-x86_64")
		return from(references...)
	},
	"images whose tags are no versions": func(t *testing.T, f format) (in input) {
		s := serveRegistry(t)
		for i, version := range versions {
			in.args = append(in.args, s.push(t, "app:"+[]string{"old", "current", "next"}[i], releaseImage(t, f(version))))
		}
		return in
	},
	"repository of images": func(t *testing.T, f format) input {
		s, _ := f.pushed(t, "-x86_64")
		s.push(t, "app:"+versions[0]+"-s390x", imageOf(t, nil, files{"other": "architecture"}))
		return from("docker://" + s.host() + "/app")
	},
	"OCI layout": func(t *testing.T, f format) input { return from(writeLayout(t, f.images(t))) },
	"OCI archive for each release": func(t *testing.T, f format) input {
		all := files{}
		for version, image := range f.images(t) {
			all[version+".tar.gz"] = readFiles(t, writeLayout(t, map[string]v1.Image{"latest": image})).tgz(t)
		}
		return from(all.write(t))
	},
	"docker archive": func(t *testing.T, f format) input {
		tagged := map[name.Reference]v1.Image{}
		for version, image := range f.images(t) {
			tag, err := name.NewTag("registry.example/app:" + version)
			check(t, err)
			tagged[tag] = image
		}
		path := filepath.Join(t.TempDir(), "images.tar")
		check(t, tarball.MultiRefWriteToFile(path, tagged))
		return from(path)
	},
	"Cincinnati graph": func(t *testing.T, f format) input {
		_, r := f.pushed(t, "")
		graph := fmt.Sprintf(`{"nodes": [{"version": %q, "payload": %q}, {"version": %q, "payload": %q}, {"version": %q, "payload": %q}],
			"edges": [[1, 2], [2, 0], [1, 0]]}`, versions[2], r[2], versions[0], r[0], versions[1], r[1])
		return from(serveFiles(t, files{"graph": graph}.write(t)).URL + "/graph?channel=stable")
	},
}

var bundleMedia = map[string]medium{
	"bundle images": func(t *testing.T, f format) input {
		_, references := f.pushed(t, "")
		return from(references...)
	},
	"catalog with inline objects": func(t *testing.T, _ format) input { return from(inlineCatalog(t).write(t)) },
	"catalog image with bundle images": func(t *testing.T, f format) input {
		s, references := f.pushed(t, "")
		catalog := catalogOf(func(version string) (string, string) { return references[slices.Index(versions, version)], "" })
		labels := map[string]string{"operators.operatorframework.io.index.configs.v1": "/configs"}
		return from(s.push(t, "catalog:v4.18", imageOf(t, labels, catalog.under("configs"))))
	},
}

func findingsOf(t testing.TB, in input) []finding.Finding {
	t.Helper()
	engine, err := replay.Open(t.Context(), in.mustOpen(t), scenario.Options{})
	check(t, err)
	report, err := engine.Report(t.Context())
	check(t, err)
	return report.Findings
}

// summary leaves out only the file and line, which depend on the medium.
func summary(findings []finding.Finding) string {
	var b strings.Builder
	for _, f := range findings {
		fmt.Fprintln(&b, f.Key, f.Type, f.Severity, f.ID, f.Path, f.Value, f.FreshValue, f.At, f.BornIn, f.Via, f.Cause.DroppedIn, f.Cause.Applier)
	}
	return b.String()
}

func TestEveryMediumGivesTheSameFindings(t *testing.T) {
	const blocked, orphan = "upgrade-blocked Deployment example/web", "orphan ClusterRole old"
	for name, test := range map[string]struct {
		format format
		media  map[string]medium
		want   []string
	}{
		"manifests":     {asManifests, manifestMedia, []string{orphan, blocked}},
		"kustomization": {asKustomization, nil, []string{orphan, blocked}},
		"chart":         {asChart, chartMedia, []string{blocked}},
		"payload":       {asPayload, payloadMedia, []string{orphan, blocked}},
		"bundle":        {asBundle, bundleMedia, []string{orphan, blocked}},
	} {
		t.Run(name, func(t *testing.T) {
			reference := findingsOf(t, from(test.format.folders().write(t)))
			var got []string
			for _, f := range reference {
				got = append(got, fmt.Sprint(f.Type, " ", f.ID))
			}
			if slices.Sort(got); !slices.Equal(got, test.want) {
				t.Fatalf("findings = %q, want %q", got, test.want)
			}
			for _, media := range []map[string]medium{everyFormat, test.media} {
				for name, store := range media {
					t.Run(name, func(t *testing.T) {
						if got, want := summary(findingsOf(t, store(t, test.format))), summary(reference); got != want {
							t.Errorf("findings:\n%swant:\n%s", got, want)
						}
					})
				}
			}
		})
	}
}
