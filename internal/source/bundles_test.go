package source_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/source"
)

// bundleIn is a version's folder in a package.
func bundleIn(channels, version, spec string) files {
	annotations := "annotations:\n  operators.operatorframework.io.bundle.channels.v1: " + channels + "\n"
	return csv(version, "", spec).and(files{"metadata/annotations.yaml": annotations}).under(version)
}

func TestAPackageOffersOnlyItsDeclaredHops(t *testing.T) {
	declaring := bundleIn("one", "1.0.0", "").and(bundleIn("one", "1.1.0", "replaces: app.v1.0.0"), bundleIn("two", "2.0.0", ""), bundleIn("two", "2.1.0", "replaces: app.v2.0.0"))
	silent := bundleIn("stable,fast", "1.0.0", "").and(bundleIn("fast", "1.1.0", ""), bundleIn("fast", "1.1.1", ""), bundleIn("stable, fast", "2.0.0", ""))
	const basic = `schema: olm.template.basic
entries:
- {schema: olm.package, name: app}
- {schema: olm.channel, name: stable, entries: [{name: app.v1.0.0}, {name: app.v2.0.0, replaces: app.v1.0.0, skipRange: nonsense}]}
`
	const semver = `Schema: olm.semver
GenerateMajorChannels: true
Stable: {Bundles: [{Image: "images.example/app:1.0.0"}, {Image: "images.example/app:1.1.0"}, {Image: "images.example/app:v1.1.1"}, {Image: "images.example/app:2.0.0"}]}
`
	for name, test := range map[string]struct {
		content        files
		channel        string
		hops, releases string
	}{
		"two lines":            {declaring, "", "1.0.0>1.1.0 2.0.0>2.1.0", "1.0.0 1.1.0 2.0.0 2.1.0"},
		"one channel":          {declaring, "one", "1.0.0>1.1.0", "1.0.0 1.1.0"},
		"a replaced bundle":    {declaring.and(bundleIn("three", "3.0.0", "replaces: app.v1.1.0")), "three", "1.0.0>1.1.0 1.1.0>3.0.0", "1.0.0 1.1.0 3.0.0"},
		"semver-mode":          {silent.and(files{"ci.yaml": "updateGraph: semver-mode"}), "", "1.0.0>1.1.0 1.1.0>1.1.1 1.0.0>2.0.0 1.1.1>2.0.0", "1.0.0 1.1.0 1.1.1 2.0.0"},
		"its stable channel":   {silent.and(files{"ci.yaml": "\ufeffupdateGraph: semver-mode\r\n"}), "stable", "1.0.0>2.0.0", "1.0.0 2.0.0"},
		"replaces-mode":        {silent.and(files{"ci.yaml": "updateGraph: replaces-mode"}), "stable", "", "1.0.0 2.0.0"},
		"a basic template":     {declaring.and(files{"catalog-templates/basic.yaml": basic}), "stable", "1.0.0>2.0.0", "1.0.0 2.0.0"},
		"templates turned off": {declaring.and(files{"catalog-templates/basic.yaml": basic, "ci.yaml": "fbc: {enabled: false}"}), "two", "2.0.0>2.1.0", "2.0.0 2.1.0"},
		"a bundle on its way": {declaring.and(files{
			"catalog-templates/basic.yaml": basic, "2.1.0/release-config.yaml": "catalog_templates: [{template_name: basic.yaml, channels: [stable], replaces: app.v1.0.0}]",
		}), "stable", "1.0.0>2.0.0 1.0.0>2.1.0", "1.0.0 2.0.0 2.1.0"},
		"a semver template": {silent.and(files{"catalog-templates/semver.yaml": semver}), "", "1.0.0>1.1.1 1.1.0>1.1.1", "1.0.0 1.1.0 1.1.1 2.0.0"},
		"a package manifest": {csv("1.0.0", "", "").under("1.0.0").and(csv("1.1.0", "", "replaces: app.v1.0.0").under("1.1.0"), csv("2.0.0", "", "").under("2.0.0"),
			files{"app.package.yaml": "channels: [{name: old, currentCSV: app.v1.1.0}]"}), "old", "1.0.0>1.1.0", "1.0.0 1.1.0"},
		"empty folders":                 {declaring.and(files{"0.9.0/.keep": "", "3.0.0/README.md": "soon"}), "", "1.0.0>1.1.0 2.0.0>2.1.0", "1.0.0 1.1.0 2.0.0 2.1.0"},
		"a bundle that no template has": {declaring.and(bundleIn("preview", "3.0.0", ""), files{"catalog-templates/basic.yaml": basic}), "", "1.0.0>1.1.0 1.0.0>2.0.0 2.0.0>2.1.0", "1.0.0 1.1.0 2.0.0 2.1.0"},
		"a lower version that replaces": {bundleIn("one", "1.0.1", "").and(bundleIn("one", "1.0.1-1", "replaces: app.v1.0.1")), "", "1.0.1>1.0.1-1", "1.0.1 1.0.1-1"},
		"a wrapped bundle": {declaring.and(csv("2.2.0", "", "replaces: app.v2.1.0").under("2.2.0/bundle")),
			"", "1.0.0>1.1.0 2.0.0>2.1.0 2.1.0>2.2.0", "1.0.0 1.1.0 2.0.0 2.1.0 2.2.0"},
		"a second release of a version": {bundleIn("one", "1.0.0", "").and(files{
			"1.0.0-1/manifests/app.clusterserviceversion.yaml": strings.Replace(csv("1.0.0", "", "release: 1, replaces: app.v1.0.0")["manifests/app.clusterserviceversion.yaml"], "name: app.v", "name: again.v", 1),
		}), "", "1.0.0>1.0.0-1", "1.0.0 1.0.0-1"},
	} {
		t.Run(name, func(t *testing.T) {
			h := from(test.content.write(t)).with(source.Options{Channels: strings.Fields(test.channel)}).mustOpen(t)
			if got, names := hops(h), strings.Join(h.Names(), " "); got != test.hops || names != test.releases {
				t.Errorf("hops = %q among %s, want %q among %s", got, names, test.hops, test.releases)
			}
			for _, r := range h.Releases {
				if r.Previous == nil {
					t.Errorf("%s would follow the release before it", r.Name)
				}
			}
		})
	}
	channel := source.Options{Channels: []string{"nine"}}
	from(declaring.write(t)).with(channel).expect(t, failure(`"nine"`, "one, two"))
	from(holding("1.0", "2.0").write(t)).with(channel).expect(t, failure("--channel is for"))
	from(declaring.and(files{"2.1.0/metadata/annotations.yaml": "annotations:\n\ta: b"}).write(t)).expect(t, failure("annotations.yaml:2"))
	from(declaring.and(files{"ci.yaml": "---\nupdateGraph: newest"}).write(t)).expect(t, failure("ci.yaml:2", "updateGraph"))
	from(declaring.and(files{"catalog-templates/a.yaml": "schema: olm.semver\nstable: 7"}).write(t)).expect(t, failure("a.yaml:2", "stable"))
}

func TestAMalformedSkipRangeIsPassedOver(t *testing.T) {
	h := from(csv("1.0.0", "", "").under("1.0.0").and(csv("1.1.0", "olm.skipRange: '0.1.0 || || 0.2.0'", "replaces: app.v1.0.0").under("1.1.0")).write(t)).mustOpen(t)
	wantText(t, hops(h), "1.0.0>1.1.0")
	wantText(t, h.Releases[1].Warnings[0].Error(), "clusterserviceversion.yaml:3: skipRange")

	catalog := inlineCatalog(t)
	catalog["app/catalog.yaml"] = strings.Replace(catalog["app/catalog.yaml"], "'<1.2.0'", "before", 1)
	from(catalog.write(t)).expect(t, releases("1.0.0 1.2.0 1.10.0").noting(`entry app.v1.2.0: skipRange "before"`))
}

func TestBundlesOfOneVersionAreToldApartByTheirRelease(t *testing.T) {
	catalog := inlineCatalog(t)
	catalog["app/catalog.yaml"] = strings.NewReplacer(
		"version: 1.2.0}", "version: 1.0.0, release: '9'}", "version: 1.10.0}", "version: 1.0.0, release: 10}", "skipRange: '<1.10.0'", "replaces: app.v1.2.0",
	).Replace(catalog["app/catalog.yaml"])
	wantText(t, hops(from(catalog.write(t)).expect(t, releases("1.0.0 1.0.0+9 1.0.0+10"))), "1.0.0+9>1.0.0+10")
}

func TestABundlesImageComesBeforeItsInlineObjects(t *testing.T) {
	s := serveRegistry(t)
	images := []string{s.push(t, "app:1.0.0", imageOf(t, nil, asBundle("1.0.0").and(holding("manifests")))), s.host() + "/app:gone", ""}
	catalog := inlineCatalog(t)
	for _, image := range images {
		catalog["app/catalog.yaml"] = strings.Replace(catalog["app/catalog.yaml"], `image: ""`, "image: '"+image+"'", 1)
	}
	dir := catalog.write(t)
	h := from(dir).expect(t, releases("1.0.0 1.2.0 1.10.0").noting("images cannot be had: 1.2.0 ("))
	inline := from(inlineCatalog(t).write(t)).mustOpen(t)
	if got := []int{len(h.Releases[0].Manifests) - len(inline.Releases[0].Manifests), len(h.Releases[1].Manifests) - len(inline.Releases[1].Manifests)}; !slices.Equal(got, []int{1, 0}) {
		t.Errorf("objects beyond the inline ones = %v, want one from the image alone", got)
	}
}
