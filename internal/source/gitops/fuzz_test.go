package gitops

import (
	"crypto/sha256"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/source/fetch"
	"github.com/vestige-k8s/vestige/internal/source/gitrepo"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// FuzzDeclarations requires every declaration to end as something to deploy or as an error.
func FuzzDeclarations(f *testing.F) {
	f.Add(`{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}, spec: {chartRef: {kind: OCIRepository, name: a},
  values: {b: "${B:=c}"}, valuesFrom: [{kind: Secret, name: a, targetPath: "a[0]"}]}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: a}, spec: {url: "oci://localhost/a", ref: {semver: 1.x}}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}, spec: {sourceRef: {name: flux-system}, postBuild: {substitute: {B: d}}}}`)
	f.Add(`{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: a}, spec: {generators: [{list: {elements: [{a: b}]}}], template:
  {metadata: {name: "{{a}}"}, spec: {ignoreDifferences: [{jqPathExpressions: ['.a["b"][0]']}], source: {chart: a, helm: {values: "a: b", parameters: [{name: a}]}}}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		r := &Repository{
			tag: func(string) *gitrepo.Commit { return nil }, disk: medium.Files{FS: fstest.MapFS{"apps/a.yaml": {Data: []byte(text)}}},
			reader:    source.NewReader(source.Options{Downloads: fetch.Options{Offline: true, CacheDir: t.TempDir()}}),
			byContent: map[[sha256.Size]byte]*file{}, builds: map[string][]*build{},
		}
		defer r.reader.Close()
		for _, revision := range r.snapshot(t.Context(), nil).under([]string{"."}) {
			if revision.Err == nil && len(revision.parts) == 0 {
				t.Errorf("%s deploys nothing, and has no error", revision.ID)
			}
			revision.Line("spec")
		}
	})
}
