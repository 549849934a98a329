package gitops_test

import (
	"strings"
	"testing"
)

const pruning = "syncPolicy: {automated: {prune: true}}"

// application takes more lines for its spec.
func application(lines ...string) files {
	return files{app: `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: store, namespace: argocd}
spec:
  destination: {namespace: retail}
  ` + strings.Join(lines, "\n  ") + "\n"}
}

// source takes the lines of its Helm settings.
func source(url, version string, helm ...string) string {
	return "source:\n    repoURL: " + url + "\n    chart: shop\n    targetRevision: " + version + "\n    helm:\n      " + strings.Join(helm, "\n      ")
}

func TestApplications(t *testing.T) {
	const (
		url      = "http://HOST"
		own      = "http://HOST/deploy.git"
		withDisk = "values: |\n        greeting: hello\n        persistence: {enabled: true}"
		ignored  = app + ": persistence: {enabled: true}"
	)
	gone := lost(app+": targetRevision: 1.1.0", ignored)
	withRef := func(name string) files {
		return application(pruning, "sources:", "- {repoURL: '"+own+"', targetRevision: main, ref: values}",
			"- {repoURL: '"+url+"', chart: shop, targetRevision: 1.0.0, helm: {ignoreMissingValueFiles: true, valueFiles: [$values/env/none.yaml, '$values/env/"+name+"']}}")
	}
	values := func(tier string) files { return files{"env/store.yaml": "greeting: a\ntier: " + tier + "\n"} }
	umbrella := func(version string) files {
		return application(pruning, "source: {repoURL: '"+own+"', path: charts/store}").with(files{
			"charts/store/Chart.yaml":  "apiVersion: v2\nname: store\nversion: 0.1.0\ndependencies:\n- name: shop\n  repository: " + url + "\n  version: " + version + "\n",
			"charts/store/values.yaml": "shop: {persistence: {enabled: true}}\n",
		})
	}
	manifests := func(tier string) files {
		return application(pruning, "source: {repoURL: '"+own+"', path: deploy, kustomize: {nameSuffix: re}}").with(files{
			"deploy/kustomization.yaml": "resources: [web.yaml]\n",
			"deploy/web.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: sto}\nspec:\n  selector: {matchLabels: {tier: " + tier + "}}\n" +
				"  template: {metadata: {labels: {tier: " + tier + "}}, spec: {containers: [{name: main, image: 'web:1'}]}}\n",
		})
	}
	set := func(generator, version string) files {
		template := strings.ReplaceAll("\n"+pruning+"\n"+strings.ReplaceAll(source(url, version, withDisk), "\n  ", "\n"), "\n", "\n      ")
		return files{app: "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: all}\nspec:\n  goTemplate: true\n  generators: [" + generator +
			"]\n  template:\n    metadata: {name: '{{ .app }}'}\n    spec:\n      destination: {namespace: retail}" + template + "\n"}
	}
	const list, fromFiles = "{matrix: {generators: [{clusters: {}}, {list: {elements: [{app: store}]}}]}}", "{git: {repoURL: '" + own + "', files: [{path: 'env/**/*.json'}]}}"
	run(t, []gateCase{
		{name: "pruning deletes the claim", commits: []files{application(pruning, source(url, "1.0.0", withDisk))},
			working: application(pruning, source(url, "1.1.0", withDisk)), status: 1, want: gone},
		{name: "without it the claim stays", commits: []files{application(source(url, "1.0.0", withDisk))},
			working: application(source(url, "1.1.0", withDisk)), args: app + " --fail-on high", never: "data-loss",
			want: []string{"orphan retail/store-data at " + app + ": targetRevision: 1.1.0", "value-ignored retail/store at " + ignored}},
		{name: "a registry has no scheme", commits: []files{application(pruning, source("HOST/charts", "1.0.0", withDisk))},
			working: application(pruning, source("HOST/charts", "1.1.0", withDisk)), status: 1, want: gone},
		{name: "valuesObject takes the place of values", commits: []files{application(pruning, source(url, "1.0.0", withDisk))},
			working: application(pruning, source(url, "1.0.0", withDisk, "valuesObject: {greeting: hello}")), status: 1, want: lost(app + ": valuesObject: {greeting: hello}")},
		{name: "a parameter", commits: []files{application(source(url, "1.0.0", "releaseName: till"))},
			working: application(source(url, "1.0.0", "releaseName: till", "parameters:", "- {name: greeting, value: 'a,b'}", "- {name: tier, value: $ARGOCD_APP_NAME}")),
			status:  1, want: []string{"upgrade-blocked retail/till at " + app + ": - {name: tier, value: $ARGOCD_APP_NAME}"}},
		{name: "the Application's sync options", commits: []files{application(pruning, source(url, "1.0.0", withDisk))},
			working: application("syncPolicy: {automated: {prune: true}, syncOptions: [Prune=false, Typo=true]}", source(url, "1.0.0")), says: "Typo=true", never: "data-loss"},
		{name: "only a values file changes", commits: []files{withRef("store.yaml").with(values("a"))}, working: values("b"), args: "apps --changed-since HEAD",
			status: 1, want: blocked("env/store.yaml: tier: b")},
		{name: "one that a pattern matches", commits: []files{withRef("*.yaml").with(values("a"))}, working: values("b"), status: 1, want: blocked("env/store.yaml: tier: b")},
		{name: "a chart that wraps another", commits: []files{umbrella("1.0.0")}, working: umbrella("1.1.0"), status: 1, want: lost("charts/store/Chart.yaml: version: 1.1.0")},
		{name: "a kustomization", commits: []files{manifests("a")}, working: manifests("b"), status: 1, want: blocked("deploy/web.yaml: selector: {matchLabels: {tier: b}}")},
		{name: "a plugin is unread", working: application("source: {repoURL: '" + own + "', path: apps, plugin: {}}"), status: 2, says: "a plugin renders it"},
		{name: "a set", commits: []files{set(list, "1.0.0")}, working: set(list, "1.1.0"), status: 1, want: gone},
		{name: "a set from files", commits: []files{set(fromFiles, "'{{ .version }}'").with(files{"env/a/b.json": `{"app": "store", "version": "1.0.0"}`})},
			working: files{"env/a/b.json": `{"app": "store", "version": "1.1.0"}`}, status: 1, want: lost(app+": targetRevision: '{{ .version }}'", ignored)},
		{name: "a set that needs more than the repository", working: set("{pullRequest: {}}", "1.0.0"), status: 2, says: "pullRequest is not supported"},
	})
}
