package gitops_test

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

const sinceMain = "apps --changed-since main"

var (
	deleted     = files{app: "", "apps/README": "text"}
	lostWithApp = lost(app + ": (deleted)")
)

func TestRemovingAHelmRelease(t *testing.T) {
	stateful := release("1.0.0", onDisk)
	listed := func(names string) files {
		return files{"apps/kustomization.yaml": "kind: Kustomization\nresources: [" + names + "]\n"}
	}
	applied := func(settings string) files {
		return files{"clusters/apps.yaml": "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\n" +
			"spec: {path: ./apps, sourceRef: {kind: GitRepository, name: flux-system}, " + settings + "}\n"}
	}
	cluster := func(names string) files { return files{"clusters/kustomization.yaml": "resources: [" + names + "]\n"} }
	till := strings.Replace(helmRelease("1.0.0"), "name: store", "name: till", 1)
	both, one := stateful.with(files{app: "# all\n" + till + "---\n" + stateful[app]}), files{app: "# one\n" + till}
	marked := strings.Replace(stateful[app], "retail}", "retail, labels: {kustomize.toolkit.fluxcd.io/prune: Disabled}}", 1)
	run(t, []gateCase{
		{name: "its file", commits: []files{stateful}, working: deleted, args: sinceMain, status: 1, want: lostWithApp, says: "uninstalls its release"},
		{name: "its entry", commits: []files{stateful.with(listed("store.yaml"))}, working: listed(""), args: sinceMain, status: 1,
			want: lost("apps/kustomization.yaml: resources: []")},
		{name: "both", commits: []files{stateful.with(listed("store.yaml"))}, working: listed("").with(deleted), args: sinceMain, status: 1,
			want: lost("apps/kustomization.yaml: resources: []")},
		{name: "its document", commits: []files{both}, working: one, status: 1, want: lost(app + ": # one")},
		{name: "in the last commit", commits: []files{both, one, {"README": "text"}}, status: 1, want: lost(app + ": # one")},
		{name: "which does not fail the next", commits: []files{both, one, {app: strings.Replace(till, "1.0.0", "1.0.1", 1)}}},
		{name: "the file's only one", commits: []files{stateful}, working: files{app: "# none" + helmRepository}, status: 1, want: lost(app + ": # none")},
		{name: "that too in the last commit", commits: []files{stateful, {app: "# none" + helmRepository}}, status: 1, want: lost(app + ": # none")},
		{name: "from one overlay", commits: []files{fleet().with(files{"clusters/staging/apps.yaml": fleet()["clusters/staging/apps.yaml"] + "  prune: true\n"})},
			working: files{"apps/staging/kustomization.yaml": "resources: []\n"}, args: sinceMain, status: 1, want: lost("apps/staging/kustomization.yaml: resources: []")},
		{name: "a CRD", commits: []files{release("1.0.0", "values: {crd: true}")}, working: deleted, args: sinceMain, status: 1,
			want: []string{"data-loss /carts.example.com at " + app + ": (deleted)"}},
		{name: "a stateless one", commits: []files{release("1.0.0")}, working: deleted, args: sinceMain, says: `"status": "removed"`},
		{name: "one that moves", commits: []files{stateful}, working: deleted.with(files{"apps/new.yaml": stateful[app]}), args: sinceMain, never: "removed"},
		{name: "out of the folder", commits: []files{stateful.with(files{"apps/till.yaml": till})}, working: deleted.with(files{"base/new.yaml": stateful[app]}), args: sinceMain},
		{name: "to another kustomization", commits: []files{stateful.with(listed("store.yaml"))},
			working: listed("").with(files{"base/kustomization.yaml": "resources: [../apps/store.yaml]\n"}), args: sinceMain},
		{name: "one that was not listed", commits: []files{stateful.with(listed("till.yaml")).with(files{"apps/till.yaml": till})}, working: deleted, args: sinceMain},
		{name: "a kept claim", commits: []files{release("1.0.0", onDisk+"\n    marks: {helm.sh/resource-policy: keep}")}, working: deleted, args: sinceMain},
		{name: "a suspended one", commits: []files{stateful, release("1.0.0", onDisk, "suspend: true")}, working: deleted, args: sinceMain, says: "as it is suspended"},
		{name: "a marked one", commits: []files{stateful.with(files{app: marked})}, working: deleted, args: sinceMain, says: "not to be pruned"},
		{name: "pruned", commits: []files{stateful.with(applied("prune: true"))}, working: deleted, args: sinceMain, status: 1, want: lostWithApp},
		{name: "not pruned", commits: []files{stateful.with(applied("prune: false"))}, working: deleted, args: sinceMain, says: "does not prune"},
		{name: "its Kustomization", commits: []files{stateful.with(applied("prune: true"))}, working: files{"clusters/apps.yaml": ""}, args: sinceMain, status: 1,
			want: lost("clusters/apps.yaml: (deleted)")},
		{name: "that one's entry", commits: []files{stateful.with(applied("prune: true")).with(cluster("apps.yaml"))}, working: cluster(""), args: sinceMain, status: 1,
			want: lost("clusters/kustomization.yaml: resources: []")},
		{name: "one that orphans", commits: []files{stateful.with(applied("prune: true, deletionPolicy: Orphan"))}, working: files{"clusters/apps.yaml": ""}, args: sinceMain,
			says: "leaves its objects"},
		{name: "a chart that cannot be had", commits: []files{release("9.0.0")}, working: deleted, args: sinceMain, status: 2, says: "chart shop 9.0.0"},
	})
}

func TestRemovingAnApplication(t *testing.T) {
	from := func(values string) string { return source("http://HOST", "1.0.0", "valuesObject: {"+values+"}") }
	const claim = "persistence: {enabled: true}"
	cascading := func(lines ...string) files {
		return files{app: strings.Replace(application(lines...)[app], "argocd}", "argocd, finalizers: [resources-finalizer.argocd.argoproj.io]}", 1)}
	}
	set := func(elements, policy string) files {
		return files{app: "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: all}\nspec:\n  generators: [{list: {elements: [" + elements + "]}}]\n" +
			"  syncPolicy: {" + policy + "}\n  template:\n    metadata: {name: '{{app}}'}\n    spec:\n      destination: {namespace: retail}\n" +
			"      source: {repoURL: 'http://HOST', chart: shop, targetRevision: 1.0.0, helm: {valuesObject: {" + claim + "}}}\n"}
	}
	const two, one = "{app: till}, {app: store}", "{app: till}"
	run(t, []gateCase{
		{name: "with the finalizer", commits: []files{cascading(pruning, from(claim))}, working: deleted, args: sinceMain, status: 1, want: lostWithApp, says: "Argo CD deletes"},
		{name: "without", commits: []files{application(pruning, from(claim))}, working: deleted, args: sinceMain, says: "no resources finalizer"},
		{name: "Prune=false does not help", commits: []files{cascading(from(claim + ", marks: {argocd.argoproj.io/sync-options: Prune=false}"))}, working: deleted,
			args: sinceMain, status: 1, want: lostWithApp},
		{name: "Delete=false does", commits: []files{cascading(from(claim + ", marks: {argocd.argoproj.io/sync-options: Delete=false}"))}, working: deleted, args: sinceMain},
		{name: "also for all", commits: []files{cascading("syncPolicy: {syncOptions: [Delete=false]}", from(claim))}, working: deleted, args: sinceMain},
		{name: "a CRD stays", commits: []files{cascading(from("crd: true"))}, working: deleted, args: sinceMain},
		{name: "as does a kept claim", commits: []files{cascading(from(claim + ", marks: {helm.sh/resource-policy: keep}"))}, working: deleted, args: sinceMain},
		{name: "a claim that was never pruned", commits: []files{cascading(from(claim)), cascading(from(""))}, working: deleted, args: sinceMain, status: 1, want: lostWithApp},
		{name: "from a set", commits: []files{set(two, "")}, working: set(one, ""), status: 1, want: lost(app + ": generators: [{list: {elements: [{app: till}]}}]")},
		{name: "that preserves", commits: []files{set(two, "preserveResourcesOnDeletion: true")}, working: set(one, "preserveResourcesOnDeletion: true")},
		{name: "that deletes none", commits: []files{set(two, "applicationsSync: create-update")}, working: set(one, "applicationsSync: create-update")},
		{name: "that creates and deletes", commits: []files{set(two, "applicationsSync: create-delete")}, working: set(one, "applicationsSync: create-delete"),
			status: 1, want: lost(app + ": generators: [{list: {elements: [{app: till}]}}]")},
		{name: "that starts to delete", commits: []files{set(two, "applicationsSync: create-only")}, working: set(one, ""),
			status: 1, want: lost(app + ": generators: [{list: {elements: [{app: till}]}}]")},
	})
}

func TestAFolderReplayedByItsTags(t *testing.T) {
	r := newRepository(t, serveCharts(t))
	settings := func(text string) files {
		return files{"apps/values.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: retail}\ndata: {values.yaml: '" + text + "'}\n"}
	}
	const from = "valuesFrom: [{kind: ConfigMap, name: settings}]"
	tagged := release("1.0.0", onDisk, from).with(settings("tier: a"))
	r.commit(tagged)
	r.git("tag", "v1.0.0")
	r.write(release("1.0.0", onDisk, from, "interval: 5m"))
	r.replay(0, "apps")
	for _, change := range []files{settings("tier: b"), release("1.0.0", from), release("1.1.0", onDisk, from)} {
		r.write(tagged.with(change))
		report, _, printed := r.replay(2, "apps")
		if len(report.Unread) != 1 || !strings.HasSuffix(report.Unread[0].Why, "vestige replay apps --changed-since v1.0.0") {
			t.Errorf("got %s", printed)
		}
		r.replay(1, "apps", "--changed-since", "v1.0.0")
	}
}

func TestEveryFormatTakesADeletedFile(t *testing.T) {
	r := newRepository(t, serveCharts(t))
	r.commit(release("1.0.0", onDisk))
	r.write(deleted)
	for _, format := range []string{"text", "sarif", "markdown", "html", "notes"} {
		out := clitest.Run(r, "", "replay", "apps", "--changed-since", "main", "-o", format).Want(r, 1)
		if !strings.Contains(out.Stdout, "store-data") {
			t.Errorf("%s: got %s", format, out.Stdout)
		}
	}
}
