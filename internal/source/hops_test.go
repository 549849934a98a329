package source_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source"
)

func hops(h *history.History) string {
	var all []string
	for _, release := range h.Releases {
		for _, previous := range release.Previous {
			all = append(all, previous+">"+release.Name)
		}
	}
	return strings.Join(all, " ")
}

func TestGraphGivesTheHops(t *testing.T) {
	dir := holding("r/4.8", "r/4.9", "r/4.10").and(files{
		"graph.json": `{"nodes": [{"version": "4.8.1"}, {"version": "4.8.11"}, {"version": "4.9.0"}, {"version": "4.10.3"}], "edges": [[0, 1], [1, 2], [0, 2]],
			"conditionalEdges": [{"edges": [{"from": "4.8.11", "to": "4.10.3"}], "risks": []}]}`,
		"broken.json": "{\"nodes\": [],\n\"edges\": [],}",
		"other.json":  `{"nodes": [{"version": "4.1.0"}, {"version": "4.2.0"}], "edges": [[0, 1]]}`,
	}).write(t)
	for name, in := range map[string]input{
		"as a source": from(dir+"/r", dir+"/graph.json"),
		"as a file":   from(dir + "/r").with(source.Options{Graphs: []string{dir + "/graph.json"}}),
		"as a URL":    from(dir + "/r").with(source.Options{Graphs: []string{serveFiles(t, dir).URL + "/graph.json"}}),
	} {
		if got := hops(in.mustOpen(t)); got != "4.8>4.9 4.8>4.10" {
			t.Errorf("%s: hops = %s", name, got)
		}
	}
	from(dir+"/r", dir+"/broken.json").expect(t, failure("broken.json:2: not an update graph"))
	from(dir+"/r", dir+"/other.json").expect(t, failure("no hop between any of the releases"))
}

func csv(version, annotations, spec string) files {
	return files{"app.clusterserviceversion.yaml": fmt.Sprintf(`apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: app.v%[1]s, annotations: {%[2]s}}
spec: {version: %[1]s, install: {spec: {permissions: [{serviceAccountName: app}]}}, %[3]s}
`, version, annotations, spec)}.under("manifests")
}

func TestBundlesGiveTheHops(t *testing.T) {
	dir := csv("1.0.0", "", "").under("1.0.0").and(
		csv("1.1.0", "", "replaces: app.v1.0.0").under("1.1.0"),
		csv("1.2.0", "", "replaces: app.v1.0.0, skips: [app.v1.1.0, app.v0.0.1]").under("1.2.0"),
		csv("2.0.0", "olm.skipRange: '>=1.1.0 <2.0.0'", "replaces: app.v1.9.0").under("2.0.0"),
	).write(t)
	if got, want := hops(from(dir).mustOpen(t)), "1.0.0>1.1.0 1.0.0>1.2.0 1.1.0>1.2.0 1.1.0>2.0.0 1.2.0>2.0.0"; got != want {
		t.Errorf("hops = %s, want %s", got, want)
	}
}

func TestAWorkingTreeFollowsTheReleaseWhoseVersionItStillHas(t *testing.T) {
	r := newRepository(t).commit(csv("1.0.0", "", ""), "v1.0.0").commit(csv("1.1.0", "", "replaces: app.v1.0.0"), "v1.1.0")
	files{"manifests/edit.yaml": configMap("edit")}.writeTo(t, r.dir)
	if got, want := hops(from(r.dir).mustOpen(t)), "v1.0.0>v1.1.0 v1.0.0>working-tree v1.1.0>working-tree"; got != want {
		t.Errorf("hops = %s, want %s", got, want)
	}
}

func TestCatalog(t *testing.T) {
	beta := files{"app/beta.json": `{"schema": "olm.channel", "package": "app", "name": "beta",
		"entries": [{"name": "app.v1.0.0"}, {"name": "app.v1.2.0", "replaces": "app.v1.0.0"}]}{"schema": "olm.deprecations", "entries": 1}`}
	other := files{"db/index.json": `{"schema": "olm.package", "name": "db"}`}
	all := releases("1.0.0 1.2.0 1.10.0")
	for name, test := range map[string]struct {
		extra   files
		options source.Options
		want    outcome
	}{
		"the default channel": {beta, source.Options{}, all.noting("default channel, stable")},
		"another channel":     {beta, source.Options{Channels: []string{"beta"}}, releases("1.0.0 1.2.0")},
		"no such channel":     {beta, source.Options{Channels: []string{"fast"}}, failure("beta, stable")},
		"several packages":    {other, source.Options{}, failure("--series: app, db")},
		"a chosen package":    {other, source.Options{Series: []string{"app"}}, all},
		"a stray file":        {files{"app/objects/a.yaml": configMap("a")}, source.Options{}, failure("objects/a.yaml:1", "no schema")},
		"an ignored file":     {files{"app/objects/a.yaml": configMap("a"), "app/.indexignore": "# not records\nobjects/\n"}, source.Options{}, all},
		"a broken file":       {files{"app/z.json": "{\n\"schema\": ]"}, source.Options{}, failure("z.json:2", "invalid")},
		"an absent bundle": {
			files{"app/z.yaml": "schema: olm.channel\npackage: app\nname: z\nentries: [{name: app.v9}]"}, source.Options{Channels: []string{"z"}}, failure("z.yaml:1", "app.v9"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			from(inlineCatalog(t).and(test.extra).write(t)).with(test.options).expect(t, test.want)
		})
	}
}

func TestABundleAndAPayloadMayHoldEachOthersFiles(t *testing.T) {
	const csv = "apiVersion: operators.coreos.com/v1alpha1\nkind: ClusterServiceVersion\nmetadata: {name: op}\nspec: {version: 0.9.0}\n"
	for want, content := range map[string]files{
		"bundle 0.9.0":  {"op.clusterserviceversion.yaml": csv, "cm.yaml": configMap("a"), "image-references": "{}"},
		"payload 4.6.0": {"0000_50_olm_15-op.clusterserviceversion.yaml": csv, "release-metadata": `{"kind": "cincinnati-metadata-v0", "version": "4.6.0"}`},
	} {
		if release := from(content.under("stable").write(t) + "/stable").mustOpen(t).Releases[0]; string(release.Format)+" "+release.Name != want {
			t.Errorf("got %s %s, want %s", release.Format, release.Name, want)
		}
	}
}
