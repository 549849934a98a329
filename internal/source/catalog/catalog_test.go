package catalog

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/source/bundle"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

const sample = `schema: olm.package
name: app
defaultChannel: stable
---
{schema: olm.channel, package: app, name: stable, entries: [{name: app.v1, skipRange: "<1.0.0"}]}
---
schema: olm.bundle
package: app
name: app.v1
properties: [{type: olm.package, value: {version: 1.0.0}}, {type: olm.bundle.object, value: {data: e30=}}]
`

func treeOf(text string) tree.Tree {
	return tree.Tree{FS: fstest.MapFS{"index.yaml": {Data: []byte(text)}}}
}

func TestIs(t *testing.T) {
	for text, want := range map[string]bool{
		sample:                                   true,
		"name: app\r\nschema: 'olm.package'\r\n": true,
		"{\n    \"schema\": \"olm.package\",\n":  true,
		`{"name":"app","schema":"olm.package"}`:  true,
		"schema: olm.template.basic\nentries:\n- schema: olm.package\n":           false,
		"apiVersion: v1\nkind: ConfigMap\ndata:\n  a: |\n    schema: olm.package": false,
	} {
		if got := Is(treeOf(text), ""); got != want {
			t.Errorf("Is(%q) = %v", text, got)
		}
	}
}

func FuzzList(f *testing.F) {
	f.Add(sample)
	f.Add(strings.Replace(sample, "name: app\n", "", 1))
	f.Add(strings.Replace(sample, "name: app\n", "name: other\n", 1))
	f.Fuzz(func(t *testing.T, text string) {
		listing, err := Catalog{Tree: treeOf(text)}.List(t.Context())
		if err == nil && len(listing.Entries) == 0 {
			t.Error("no releases, and no error")
		}
	})
}

func FuzzPackage(f *testing.F) {
	f.Add("updateGraph: semver-mode", "schema: olm.template.basic\nentries: [{schema: olm.channel, name: a, entries: [{name: app.v2, replaces: app.v1}]}]")
	f.Add("fbc: {catalog_mapping: [{template_name: a.yaml}]}", "Schema: olm.semver\nStable: {Bundles: [{Image: 'app:1'}, {Image: 'app:2'}]}")
	f.Fuzz(func(t *testing.T, ci, template string) {
		folder := fstest.MapFS{"ci.yaml": {Data: []byte(ci)}, "catalog-templates/a.yaml": {Data: []byte(template)}, "2/release-config.yaml": {Data: []byte(ci)}}
		linked, _, _ := Package{Folders: []tree.Tree{{FS: folder}}, Bundles: []Bundle{
			{Upgrades: bundle.Upgrades{Name: "app.v1"}, Label: "1"}, {Upgrades: bundle.Upgrades{Name: "app.v2"}, Label: "2"},
		}}.Link()
		for i, b := range linked {
			if len(b.Previous) > i {
				t.Errorf("a hop leads backwards, or is there twice: %v", linked)
			}
		}
	})
}
