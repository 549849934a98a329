package source_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
)

// project is a repository with the folder app, whose commits are a day apart.
type project struct {
	repository
	day int
}

func (p *project) commit(content files, tags ...string) *project {
	p.day++
	p.t.Setenv("GIT_COMMITTER_DATE", fmt.Sprintf("2020-01-%02dT00:00:00Z", p.day))
	p.repository.commit(content, tags...)
	return p
}

func (p *project) chart(version string, tags ...string) *project {
	return p.commit(chartOf("app", version).under("app"), tags...)
}

// plain commits manifests that differ from those of every other commit.
func (p *project) plain(tags ...string) *project {
	return p.commit(files{"app/cm.yaml": configMap(fmt.Sprint("day", p.day)), "api/go.mod": ""}, tags...)
}

func (p *project) checkout(args ...string) *project {
	p.git(append([]string{"checkout", "-q"}, args...)...)
	return p
}

func TestTheHistoryFollowsTheEvidence(t *testing.T) {
	for name, test := range map[string]struct {
		build func(*project)
		want  outcome
	}{
		"a Go module's tags": {
			func(p *project) { p.plain("v1.0.0", "api/v1.0.0").plain("api/v1.1.0").plain() },
			releases("v1.0.0 working-tree").noting("series v, as the others are named for other folders"),
		},
		"a dead series with the chart's name": {
			func(p *project) {
				p.chart("0.1.0", "app-0.1.0").chart("1.0.0", "stable-1.0.0").chart("1.1.0", "stable-1.1.0").chart("1.2.0", "stable-1.2.0")
			},
			releases("app-0.1.0 stable-1.0.0 stable-1.1.0 stable-1.2.0").noting("series stable, as they bear the chart's version, with 1 of series app"),
		},
		"a chart that is now released under its neighbour's tags": {
			func(p *project) {
				together := func(version, tag string) {
					p.commit(chartOf("app", version).under("app").and(chartOf("agent", version).under("agent")), tag)
				}
				together("0.1.0", "v7.0.0")
				for _, version := range []string{"0.2.0", "0.3.0", "0.4.0"} {
					together(version, "agent-"+version)
				}
			},
			releases("agent-0.2.0 agent-0.3.0 agent-0.4.0").noting("series agent, as they bear the chart's version"),
		},
		"a neighbour that has the same version by chance": {
			func(p *project) {
				p.chart("0.1.0", "v7.0.0").commit(chartOf("app", "0.2.0").under("app").and(chartOf("agent", "0.2.0").under("agent")), "agent-0.2.0")
			},
			releases("v7.0.0 working-tree").noting("series v, as the others are named for other folders"),
		},
		"a dead series of manifests": {
			func(p *project) { p.plain("app-5.0.0").plain("v1.0.0").plain("v1.1.0").plain("v1.2.0") },
			releases("v1.0.0 v1.1.0 v1.2.0").noting("they went on changing app"),
		},
		"a chart that went on without tags": {
			func(p *project) {
				p.chart("1.0.0", "v1.0.0").chart("1.1.0").chart("1.2.0").chart("1.3.0").chart("1.4.0").chart("2.0.0")
			},
			failure("unread: the releases after v1.0.0", "5 more versions, up to 2.0.0"),
		},
		"a tag on another version's chart": {
			func(p *project) { p.chart("1.0.0", "v1.0.0").chart("1.1.0", "v1.1.0", "v0.4.1") },
			releases("v1.0.0 v1.1.0").noting("of another release: v0.4.1"),
		},
		"a chart that came to count ahead of its tags": {
			func(p *project) {
				p.chart("1.0.0", "v1.0.0").chart("1.1.0", "v1.1.0").chart("1.3.0", "v1.2.0").chart("1.4.0", "v1.3.0").chart("1.5.0", "v1.4.0")
			},
			releases("v1.0.0 v1.1.0 v1.2.0 v1.3.0 v1.4.0"),
		},
		"a chart's version that nobody raised": {
			func(p *project) { p.chart("1.0.0", "v1.0.0").chart("1.0.0", "v1.1.0").chart("1.2.0", "v1.2.0") },
			releases("v1.0.0 v1.1.0 v1.2.0"),
		},
		"a tag too low for its commit": {
			func(p *project) { p.plain("v1.0.0").plain("v1.1.0").plain("v0.9.1").plain() },
			releases("v1.0.0 v1.1.0 working-tree").noting("out of order with their versions: v0.9.1"),
		},
		"a tag too high for its commit": {
			func(p *project) { p.plain("v1.0.0").plain("v11.0.0").plain("v1.2.0").plain("v1.3.0") },
			releases("v1.0.0 v1.2.0 v1.3.0").noting("out of order with their versions: v11.0.0"),
		},
		"versions that start anew": {
			func(p *project) {
				p.plain("2019.1").plain("2019.2").plain("2019.3").plain("2019.4").plain("1.0.0").plain("1.1.0").plain("1.2.0")
			},
			releases("1.0.0 1.1.0 1.2.0").noting("2019.1, 2019.2, 2019.3, 2019.4"),
		},
		"a version on main that fell behind": {
			func(p *project) {
				p.chart("1.0.0", "v1.0.0").checkout("-b", "release-1.1").chart("1.1.0", "v1.1.0").checkout("main").chart("1.0.0")
			},
			releases("v1.0.0 v1.1.0 working-tree"),
		},
		"edits on main just after a release was cut": {
			func(p *project) {
				p.plain("v1.0.0").checkout("-b", "release-1.1").plain("v1.1.0").checkout("main")
				edit(p.t, p.path("app"))
			},
			releases("v1.0.0 v1.1.0 working-tree"),
		},
		"a branch behind a release that was cut from main": {
			func(p *project) {
				p.plain("v1.0.0").git("branch", "docs")
				p.plain().checkout("-b", "release-1.1").plain("v1.1.0").checkout("docs").plain()
			},
			releases("v1.0.0 working-tree").noting("later than the working tree: v1.1.0"),
		},
		"a backport after the checked-out tag": {
			func(p *project) {
				p.plain("v1.0.0").plain("v1.1.0").checkout("-b", "old", "v1.0.0").plain("v1.0.1").checkout("v1.1.0")
			},
			releases("v1.0.0 v1.1.0").noting("later than the working tree: v1.0.1"),
		},
		"a checkout of a backport": {
			func(p *project) { p.plain("v1.0.0").plain("v1.1.0").checkout("--detach", "v1.0.0").plain("v1.0.1") },
			releases("v1.0.0 v1.0.1").noting("later than the working tree: v1.1.0"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := &project{repository: newRepository(t)}
			test.build(p)
			from(p.path("app")).expect(t, test.want)
		})
	}
}

func TestACleanCheckoutIsItsTag(t *testing.T) {
	p := (&project{repository: newRepository(t)}).chart("1.0.0", "v1.0.0").chart("1.1.0", "v1.1.0")
	chartOf("app", "1.1.0+build7").and(files{"report.sarif": "{}"}).writeTo(t, p.path("app"))
	if target := from(p.path("app")).expect(t, releases("v1.0.0 v1.1.0")).Releases[1]; !target.WorkingTree || target.Dir == "" {
		t.Errorf("the target is %+v", target)
	}
	chartOf("app", "1.2.0").writeTo(t, p.path("app"))
	from(p.path("app")).expect(t, releases("v1.0.0 v1.1.0 working-tree"))
	chartOf("app", "1.1.0").writeTo(t, p.path("app"))
	files{"templates/off.yaml": "{{ if .Values.on }}{{ end }}"}.writeTo(t, p.path("app"))
	from(p.path("app")).expect(t, releases("v1.0.0 v1.1.0 working-tree"))
}

func TestNoHopLeadsBackInTime(t *testing.T) {
	p := &project{repository: newRepository(t)}
	p.plain("v1.0.0").plain("v1.1.0").checkout("-b", "old", "v1.0.0").plain("v1.0.1").checkout("main").plain("v1.1.1").plain()
	s, err := scenario.New(t.Context(), from(p.path("app")).mustOpen(t), scenario.Options{Paths: []string{"chain"}})
	check(t, err)
	if got := s.Routes.Graphs[0].Onward(s.Operations[0]).Names(); !slices.Equal(got, []string{"v1.0.1", "v1.1.1", history.WorkingTreeName}) {
		t.Errorf("from v1.0.0 the chain goes through %v", got)
	}
	from(p.path("app")).with(source.Options{Until: "1.1.0"}).expect(t, releases("v1.0.0 v1.1.0").noting("made after v1.1.0: v1.0.1"))
	from(p.path("app")).with(source.Options{Until: "1.1.0", Backports: true}).expect(t, releases("v1.0.0 v1.0.1 v1.1.0"))
}

// laxSchema passes Helm 3.18.4, and fails every later one.
const laxSchema = `{"properties": {"args": {"examples": {}}}}`

func TestTheTargetsSchemaMustBeValid(t *testing.T) {
	lax := files{"values.schema.json": laxSchema}
	all := chartOf("app", "1.0.0").and(lax).under("1.0.0").and(chartOf("app", "2.0.0").and(lax).under("2.0.0"))
	from(all.write(t)).expect(t, failure("2.0.0", "values.schema.json: not a valid schema: properties.args.examples: got object, want array"))
}

func TestOldReleasesThatFail(t *testing.T) {
	with := func(template string) files { return files{"templates/more.yaml": template} }
	needs := files{"Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{name: db, version: 1.0.0, repository: 'https://charts.example'}]"}
	broken := releases("3.0.0 4.0.0").noting("cannot be installed: 1.0.0 to 2.0.0. In 2.0.0: templates/more.yaml:")
	for name, test := range map[string]struct {
		old  files
		want outcome
	}{
		"bad syntax":            {with("{{ if }}"), broken},
		"a wrong type":          {with(configMap("more") + "immutable: 7"), broken},
		"a wrong call":          {with("{{ toYaml .Values | toYaml 1 2 }}"), broken},
		"a call of no function": {with("{{ (eq 1 1) .Values }}"), broken},
		"an invalid schema":     {files{"values.schema.json": laxSchema}, releases("1.0.0 2.0.0 3.0.0 4.0.0")},
		"invalid YAML":          {with("kind: [x"), broken},
		"a template in crds/":   {files{"crds/a.yaml": "{{- if .Values.on }}\n" + configMap("more") + "{{- end }}"}, releases("3.0.0 4.0.0").noting("Helm renders none in crds/")},
		"a test's type":         {with(configMap("more") + "  annotations: {helm.sh/hook: test}\nimmutable: 7"), releases("1.0.0 2.0.0 3.0.0 4.0.0")},
		"a selector that misses its pods": {
			with("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: b}}}}}"), broken,
		},
		"a required value": {with(`{{ required "set host" .Values.host }}`), failure("unread: releases 1.0.0 to 2.0.0", "set host", "--values", "--since 3.0.0")},
		"a dependency":     {needs, failure("unread: releases 1.0.0 to 2.0.0", "dependency db 1.0.0", "--since 3.0.0")},
	} {
		t.Run(name, func(t *testing.T) {
			all := chartOf("app", "3.0.0").under("3.0.0").and(chartOf("app", "4.0.0").under("4.0.0"))
			for _, version := range []string{"1.0.0", "2.0.0"} {
				all = all.and(chartOf("app", version).and(test.old).under(version))
			}
			var options source.Options
			options.Downloads.Offline = true
			from(all.write(t)).with(options).expect(t, test.want)
		})
	}
}

func TestATagTakesItsDependencyFromNearby(t *testing.T) {
	needing := func(version string) files {
		app := chartOf("app", "1.0.0")
		app["Chart.yaml"] += "dependencies: [{name: db, version: " + version + ", repository: 'https://charts.example'}]\n"
		return app.under("app")
	}
	p := &project{repository: newRepository(t)}
	p.commit(chartOf("db", "1.0.0").under("db"), "db-1.0.0").commit(needing("1.0.0"), "app-1.0.0").commit(needing("2.0.0"), "app-1.0.1").commit(needing("2.0.0"))
	files{"charts/db-2.0.0.tgz": chartOf("db", "2.0.0").under("db").tgz(t)}.writeTo(t, p.path("app"))
	var options source.Options
	options.Downloads.Offline = true
	h := from(p.path("app")).with(options).mustOpen(t)
	for i, want := range []string{"1.0.0", "2.0.0"} {
		if !slices.ContainsFunc(h.Releases[i].Manifests, func(m history.Manifest) bool {
			return m.Object.Name() == "db" && m.Object.Text("data", "version") == want
		}) {
			t.Errorf("%s lacks db %s", h.Releases[i].Name, want)
		}
	}
}

func TestAChartWhoseMetadataIsMadeAtBuildTime(t *testing.T) {
	newer, old := chartOf("app", "2.0.0").under("2.0.0"), chartOf("app", "1.0.0").and(files{"values.yaml": ""})
	metadata := old["Chart.yaml"]
	delete(old, "Chart.yaml")
	from(newer.and(old.under("1.0.0")).write(t)).expect(t, failure("unread: release 1.0.0", "no Chart.yaml"))
	old["Chart.template.yaml"] = metadata
	if h := from(newer.and(old.under("1.0.0")).write(t)).expect(t, releases("1.0.0 2.0.0")); objects(h.Releases[0]) != "ConfigMap app" {
		t.Errorf("1.0.0 has %s", objects(h.Releases[0]))
	}
}

func TestBuildsOfOneVersionAreCounted(t *testing.T) {
	from(holding("1.0.0+up10", "1.0.0+up9").write(t)).expect(t, releases("1.0.0+up9 1.0.0+up10"))
}

func TestKustomizeReadsPatchesAsBareNames(t *testing.T) {
	dir := files{
		"cm.yaml": configMap("a"), "patch.yaml": configMap("a") + "data: {mode: fast}", "kustomization.yaml": "resources: [cm.yaml]\npatches: [patch.yaml]",
	}.write(t)
	if got := from(dir).mustOpen(t).Releases[0].Manifests[0].Object.Text("data", "mode"); got != "fast" {
		t.Errorf("mode = %q", got)
	}
}

func TestAnOldKustomizationThatFails(t *testing.T) {
	for resource, want := range map[string]outcome{
		"gone.yaml":                    releases("v2.0.0 working-tree").noting("cannot be installed: v1.0.0"),
		"linked.yaml":                  failure("unread: release v1.0.0"),
		"../../base":                   failure("unread: release v1.0.0"),
		"../shared.yaml":               failure("unread: release v1.0.0"),
		"https://shop.example/cm.yaml": failure("unread: release v1.0.0", "--offline"),
	} {
		t.Run(resource, func(t *testing.T) {
			old := files{"app/kustomization.yaml": "resources: ['" + resource + "']", "app/linked.yaml": "-> ../../cm.yaml", "shared.yaml": configMap("a")}
			p := (&project{repository: newRepository(t)}).commit(old, "v1.0.0").plain("v2.0.0").plain()
			var options source.Options
			options.Downloads.Offline = true
			from(p.path("app")).with(options).expect(t, want)
		})
	}
}
