package gitops_test

import (
	"encoding/base64"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

const helmRepository = `
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: retail}
spec: {url: "http://HOST"}
`

// helmRelease takes more lines for its spec.
func helmRelease(version string, lines ...string) string {
	return `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: store, namespace: retail}
spec:
  chart:
    spec:
      chart: shop
      version: ` + version + `
      sourceRef: {kind: HelmRepository, name: charts}
  ` + strings.Join(lines, "\n  ") + "\n"
}

func release(version string, lines ...string) files {
	return files{app: helmRelease(version, lines...), "sources.yaml": helmRepository}
}

const onDisk = "values:\n    greeting: hello\n    persistence: {enabled: true}"

// lost is what the move to 1.1.0 does to those who have a claim.
func lost(at string, ignoredAt ...string) []string {
	want := []string{"data-loss retail/store-data at " + at}
	for _, line := range ignoredAt {
		want = append(want, "value-ignored retail/store at "+line)
	}
	return want
}

var bumped = lost(app+": version: 1.1.0", app+": persistence: {enabled: true}")

func tier(value string) string { return "values:\n    greeting: " + value + "\n    tier: " + value }

func replacing(pointers ...string) string {
	text := "postRenderers:\n  - kustomize:\n      patches:\n      - target: {kind: Deployment}\n        patch: |"
	for _, pointer := range pointers {
		text += "\n          - {op: replace, path: " + pointer + ", value: a}"
	}
	return text
}

func blocked(at string) []string { return []string{"upgrade-blocked retail/store at " + at} }

func TestTheCommitsAreTheRoute(t *testing.T) {
	before, after := release("1.0.0", onDisk), release("1.1.0", onDisk)
	renamed := files{app: strings.Replace(helmRelease("1.0.0", onDisk), "name: store", "name: shop", 1)}
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(helmRelease("1.0.1", onDisk))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	run(t, []gateCase{
		{name: "a bump points at the version", commits: []files{before}, working: after, status: 1, want: bumped, says: "Stay on 1.0.0"},
		{name: "from a chart that only an old Helm installs", commits: []files{release("0.8.0", onDisk)}, working: after, status: 1, want: lost(app + ": version: 1.1.0")},
		{name: "a harmless bump passes", commits: []files{before}, working: release("1.0.1", onDisk)},
		{name: "the value that does the harm is blamed", commits: []files{release("1.0.0", tier("a"))}, working: release("1.0.1", tier("b")),
			status: 1, want: blocked(app + ": tier: b")},
		{name: "a clean checkout is its last change", commits: []files{before, after, {"README": "text"}}, status: 1, want: bumped, says: "Nothing is uncommitted"},
		{name: "what is merged does not fail the next change", commits: []files{before, after}, working: release("1.1.0", "values: {greeting: welcome}")},
		{name: "nor a comment", commits: []files{before, after}, working: release("1.1.0", onDisk, "# text")},
		{name: "the same harm a second time fails", commits: []files{before, after, before}, working: after, status: 1, want: bumped},
		{name: "taking back a refused change passes", commits: []files{release("1.0.0", tier("a")), release("1.0.0", tier("b"))},
			working: release("1.0.0", tier("a")), says: "which was refused too"},
		{name: "a moved file keeps its past", commits: []files{{"old/x.yaml": before[app], "sources.yaml": helmRepository}},
			working: after.with(files{"old/x.yaml": ""}), status: 1, want: bumped},
		{name: "a copy has none", commits: []files{{"old/x.yaml": before[app], "sources.yaml": helmRepository}}, working: after, says: `"status": "new"`},
		{name: "a commit that does not parse was never deployed", commits: []files{before, {app: before[app] + "  a: [\n"}}, working: after,
			status: 1, want: bumped, says: "cannot be deployed"},
		{name: "nor was a suspended one", commits: []files{before, release("1.1.0", onDisk, "suspend: true")}, working: after, status: 1, want: bumped},
		{name: "a chart that refuses the values", commits: []files{release("1.1.0")}, working: release("1.2.0"),
			status: 1, want: blocked(app + ": version: 1.2.0"), says: "name an owner"},
		{name: "a range is its newest version", commits: []files{before}, working: release("1.1.x", onDisk), status: 1,
			want: lost(app+": version: 1.1.x", app+": persistence: {enabled: true}"), says: "here 1.1.0"},
		{name: "a new release name uninstalls", commits: []files{before}, working: release("1.0.0", onDisk, "releaseName: other"), status: 1,
			want: lost(app + ": releaseName: other"), says: "uninstalls"},
		{name: "so does a new place for the records", commits: []files{before}, working: release("1.0.0", onDisk, "storageNamespace: other"), status: 1,
			want: lost(app + ": storageNamespace: other")},
		{name: "and a new HelmRelease", commits: []files{before}, working: renamed, status: 1, want: lost(app + ": metadata: {name: shop, namespace: retail}")},
		{name: "a target namespace is part of the name", commits: []files{release("1.0.0", tier("a"), "targetNamespace: web")},
			working: release("1.0.0", tier("b"), "targetNamespace: web"), status: 1, want: []string{"upgrade-blocked web/web-store at " + app + ": tier: b"}},
		{name: "a post-renderer can keep the selector", commits: []files{release("1.0.0", tier("a"))},
			working: release("1.0.0", tier("b"), replacing("/spec/selector/matchLabels/tier", "/spec/template/metadata/labels/tier"))},
		{name: "or fail", commits: []files{before}, working: release("1.0.0", onDisk, replacing("/spec/none/tier")), status: 1,
			want: blocked(app + ": postRenderers:"), says: "patches do not fit"},
		{name: "the schema can be off", commits: []files{before}, working: release("1.0.1", onDisk+"\n    replicas: many", "upgrade: {disableSchemaValidation: true}")},
		{name: "a checkout with other line endings is clean", commits: []files{before, after}, working: files{app: strings.ReplaceAll(after[app], "\n", "\r\n")},
			status: 1, want: bumped},
		{name: "a folder's files are not releases", commits: []files{before}, working: after, args: app + " sources.yaml", status: 2, says: "sources.yaml holds no HelmRelease"},
		{name: "as Windows saves it", commits: []files{before.with(files{app: "\ufeff" + strings.ReplaceAll(before[app], "\n", "\r\n")}), {app: string(wide)}},
			working: after, status: 1, want: bumped},
	})
}

func TestWhatCannotBeHadIsUnread(t *testing.T) {
	const fromSecret = "valuesFrom: [{kind: Secret, name: private}]"
	secret := func(body string) files {
		return files{"secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: private, namespace: retail}\n" + body + "\n"}
	}
	sealed := func(text string) files {
		return secret("stringData: {values.yaml: 'ENC[AES256_GCM,data:" + text + ",type:str]'}")
	}
	plain := func(text string) files {
		return secret("data: {values.yaml: " + base64.StdEncoding.EncodeToString([]byte(text)) + "}")
	}
	var old []files
	for _, greeting := range strings.Split("abcdefghij", "") {
		old = append(old, release("1.0.0", "values: {greeting: "+greeting+"}"))
	}
	run(t, []gateCase{
		{name: "an encrypted Secret", commits: []files{release("1.0.0", fromSecret).with(sealed("a"))}, working: release("1.0.1", fromSecret), status: 2, says: "it is encrypted"},
		{name: "an encrypted value of its own", commits: []files{release("1.0.0")}, working: release("1.0.0", "values: {greeting: 'ENC[AES256_GCM,data:a,type:str]'}"),
			status: 2, says: "it is encrypted"},
		{name: "a number in a Secret is not shown", commits: []files{release("1.0.0", fromSecret).with(plain("greeting: 987654"))}, working: release("1.0.0", fromSecret, "values: {tier: b}"),
			args: app + " --show-values", status: 1, want: blocked(app + ": values: {tier: b}"), never: "987654"},
		{name: "a change to it alone", commits: []files{release("1.0.0", fromSecret).with(sealed("a"))}, working: sealed("b"), args: "apps --changed-since main", status: 2},
		{name: "a finding still fails", commits: []files{release("1.0.0", fromSecret, onDisk).with(sealed("a"))}, working: release("1.1.0", fromSecret, onDisk),
			status: 1, want: bumped},
		{name: "what the chart asks for may be in it", commits: []files{release("1.1.0", fromSecret)}, working: release("1.2.0", fromSecret), status: 2, says: "does not hold it"},
		{name: "an optional one is absent", commits: []files{release("1.0.0")}, working: release("1.0.1", "valuesFrom: [{kind: Secret, name: private, optional: true}]")},
		{name: "unless a controller makes it", commits: []files{release("1.0.0")}, status: 2, says: "from the ExternalSecret",
			working: release("1.0.1", "valuesFrom: [{kind: Secret, name: private, optional: true}]").with(files{
				"secret.yaml": "apiVersion: external-secrets.io/v1\nkind: ExternalSecret\nmetadata: {name: private}\nspec: {}\n"})},
		{name: "a Secret's values are read and never shown", commits: []files{release("1.0.0", fromSecret).with(plain("tier: s3cret-one"))}, working: plain("tier: s3cret-two"),
			args: app + " --show-values", status: 1, never: "s3cret",
			want: blocked("secret.yaml: data: {values.yaml: " + base64.StdEncoding.EncodeToString([]byte("tier: s3cret-two")) + "}")},
		{name: "other values are masked", commits: []files{release("1.0.0", "values: {greeting: pa55word-1}")}, status: 1, never: "pa55word",
			working: release("1.0.0", "values: {greeting: pa55word-2, tier: b}"), want: blocked(app + ": values: {greeting: pa55word-2, tier: b}")},
		{name: "a version that is not published", commits: []files{release("1.0.0")}, working: release("9.0.0"), status: 2, says: "chart shop 9.0.0"},
		{name: "an old one", commits: []files{release("0.9.0"), release("1.0.0")}, working: release("1.0.1"), status: 2, says: "pass --since"},
		{name: "which --since leaves out", commits: []files{release("0.9.0"), release("1.0.0")}, working: release("1.0.1"), args: app + " --since 1.0.0"},
		{name: "also as a commit", commits: []files{release("0.9.0"), release("1.0.0")}, working: release("1.0.1"), args: app + " --since HEAD"},
		{name: "and which no longer counts after ten changes", commits: slices.Concat([]files{release("0.9.0")}, old), working: release("1.0.1"), says: "the route starts at"},
		{name: "a source that is elsewhere", commits: []files{{app: helmRelease("1.0.0")}}, working: files{app: helmRelease("1.0.1")}, status: 2, says: "HelmRepository"},
		{name: "a working tree that does not parse", commits: []files{release("1.0.0")}, working: files{app: helmRelease("1.0.1", "a: [")},
			args: "apps --changed-since main", status: 2, says: app + ":"},
		{name: "also when it is named", commits: []files{release("1.0.0")}, working: files{app: helmRelease("1.0.1", "a: [")}, status: 2, says: app + ":"},
		{name: "a version that is a number", commits: []files{release("1.0.0")}, working: release("1.1"), status: 2, says: app + ":8: spec.chart.spec.version"},
		{name: "a flag that the commits settle", commits: []files{release("1.0.0")}, args: app + " --applier helm3", status: 2, says: "leave out --applier"},
		{name: "a ref that is not there", commits: []files{release("1.0.0")}, args: "apps --changed-since other", status: 2, says: "no commit, branch or tag"},
	})
}

func TestFluxSources(t *testing.T) {
	byRef := strings.Split(helmRelease("", onDisk), "spec:\n")[0] + "spec:\n  chartRef: {kind: OCIRepository, name: shop}\n  " + onDisk + "\n"
	oci := func(ref string) files {
		return files{app: byRef, "oci.yaml": "apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: {name: shop, namespace: retail}\n" +
			"spec:\n  url: oci://HOST/charts/shop\n  ref:\n    " + ref + "\n"}
	}
	inRegistry := files{"sources.yaml": strings.Replace(helmRepository, `"http://HOST"`, `"oci://HOST/charts", type: oci`, 1)}
	inGit := func(version string) files {
		all := files{app: strings.NewReplacer("chart: shop", "chart: ./charts/shop", "HelmRepository, name: charts", "GitRepository, name: flux-system").Replace(helmRelease(`"*"`, onDisk))}
		for name, text := range chartFiles(version) {
			all["charts/shop/"+name] = text
		}
		return all
	}
	withFile := func(version string) files {
		return release(version + "\n      valuesFiles: [values.yaml, values-disk.yaml]")
	}
	configMap := func(data string) files {
		return files{"values.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: retail}\ndata:\n  " + data + "\n"}
	}
	const (
		whole   = "valuesFrom: [{kind: ConfigMap, name: settings}]"
		one     = "valuesFrom: [{kind: ConfigMap, name: settings, valuesKey: t, targetPath: tier}]"
		ignored = app + ": persistence: {enabled: true}"
	)
	run(t, []gateCase{
		{name: "an OCIRepository's tag", commits: []files{oci("tag: 1.0.0")}, working: oci("tag: 1.1.0"), status: 1, want: lost("oci.yaml: tag: 1.1.0", ignored)},
		{name: "its range", commits: []files{oci("semver: 1.0.x")}, working: oci("semver: <1.2.0"), status: 1, want: lost("oci.yaml: semver: <1.2.0", ignored)},
		{name: "a HelmRepository that is a registry", commits: []files{release("1.0.0", onDisk).with(inRegistry)}, working: release("1.1.0", onDisk).with(inRegistry), status: 1, want: bumped},
		{name: "a chart in the repository", commits: []files{inGit("1.0.0")}, working: inGit("1.1.0"), status: 1, want: lost(app+": chart: ./charts/shop", ignored)},
		{name: "a chart's own values files", commits: []files{withFile("1.0.0")}, working: withFile("1.1.0"), status: 1, want: lost(app + ": version: 1.1.0")},
		{name: "they replace its defaults", commits: []files{release("1.0.0")}, working: release("1.0.0\n      valuesFiles: [values-bare.yaml]"),
			status: 1, want: blocked(app + ": valuesFiles: [values-bare.yaml]"), says: "selector"},
		{name: "unless values.yaml is among them", commits: []files{release("1.0.0")}, working: release("1.0.0\n      valuesFiles: [values.yaml, values-bare.yaml]")},
		{name: "values in a ConfigMap", commits: []files{release("1.0.0", whole).with(configMap("values.yaml: |\n    greeting: a\n    tier: a"))},
			working: configMap("values.yaml: |\n    greeting: a\n    tier: b"), status: 1, want: blocked("values.yaml: tier: b")},
		{name: "inline values beat them", commits: []files{release("1.0.0", whole, tier("c")).with(configMap("values.yaml: 'tier: a'"))}, working: configMap("values.yaml: 'tier: b'")},
		{name: "an inline value at the top beats a targetPath", commits: []files{release("1.0.0", one, tier("c")).with(configMap("t: a"))}, working: configMap("t: b")},
		{name: "one in a map does not", commits: []files{release("1.0.0", strings.Replace(one, "tier", "persistence.enabled", 1), onDisk).with(configMap("t: 'true'"))},
			working: configMap("t: 'false'"), status: 1, want: lost("values.yaml: t: 'false'")},
		{name: "a targetPath", commits: []files{release("1.0.0", one).with(configMap("t: a"))}, working: configMap("t: b"), status: 1, want: blocked("values.yaml: t: b")},
	})
}

// fleet has two clusters. Each has an overlay of one base, whose values are generated, and variables of its own.
func fleet() files {
	all := files{
		"apps/base/release.yaml": strings.Replace(helmRelease("1.0.0", "valuesFrom: [{kind: ConfigMap, name: settings}]", "values:\n    tier: ${TIER:=front}"), ", namespace: retail", "", 1),
		"apps/base/values.yaml":  "greeting: hello\npersistence:\n  enabled: true\n",
		"apps/base/names.yaml":   "nameReference: [{kind: ConfigMap, version: v1, fieldSpecs: [{path: spec/valuesFrom/name, kind: HelmRelease}]}]\n",
		"apps/base/kustomization.yaml": "resources: [release.yaml]\nconfigurations: [names.yaml]\n" +
			"configMapGenerator: [{name: settings, files: [values.yaml]}]\n",
	}
	for _, cluster := range []string{"staging", "production"} {
		all["apps/"+cluster+"/kustomization.yaml"] = "resources: [../base]\npatches: [{path: version.yaml, target: {kind: HelmRelease}}]\n"
		all["clusters/"+cluster+"/sources.yaml"] = helmRepository
		all["clusters/"+cluster+"/apps.yaml"] = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec:
  path: ./apps/` + cluster + `
  targetNamespace: retail
  sourceRef: {kind: GitRepository, name: flux-system}
  postBuild: {substituteFrom: [{kind: ConfigMap, name: variables}]}
`
		all = all.with(pinned(cluster, "1.0.0")).with(variables(cluster, cluster))
	}
	return all
}

func pinned(cluster, version string) files {
	return files{"apps/" + cluster + "/version.yaml": "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: any}\nspec:\n  chart:\n    spec:\n      version: " + version + "\n"}
}

func variables(cluster, tier string) files {
	return files{"clusters/" + cluster + "/variables.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: variables, namespace: flux-system}\ndata: {TIER: '" + tier + "'}\n"}
}

func TestOverlaysAndFolders(t *testing.T) {
	const since = "apps --changed-since main"
	inProduction := lost("apps/production/version.yaml: version: 1.1.0", "apps/base/values.yaml: persistence:")
	run(t, []gateCase{
		{name: "one overlay changes", commits: []files{fleet()}, working: pinned("production", "1.1.0"), args: since, status: 1, want: inProduction, says: "changed: 1 of 2"},
		{name: "its base is named", commits: []files{fleet()}, working: pinned("production", "1.1.0"), args: "apps/base/release.yaml", status: 1, want: inProduction},
		{name: "its patch is named", commits: []files{fleet()}, working: pinned("production", "1.1.0"), args: "apps/production/version.yaml", status: 1, want: inProduction},
		{name: "its cluster is named", commits: []files{fleet()}, working: pinned("production", "1.1.0"), args: "clusters/production --changed-since main", status: 1, want: inProduction},
		{name: "the other cluster is named", commits: []files{fleet()}, working: pinned("production", "1.1.0"), args: "clusters/staging --changed-since main"},
		{name: "a JSON patch", commits: []files{fleet()}, args: since, status: 1, working: files{"apps/staging/kustomization.yaml": "resources: [../base]\npatches:\n" +
			"- target: {kind: HelmRelease}\n  patch: |\n    - op: replace\n      path: /spec/chart/spec/version\n      value: 1.1.0\n"},
			want: lost("apps/staging/kustomization.yaml: value: 1.1.0", "apps/base/values.yaml: persistence:")},
		{name: "only a generator's file changes", commits: []files{fleet()}, working: files{"apps/base/values.yaml": "greeting: hello\npersistence:\n  enabled: false\n"},
			args: since, status: 1, want: lost("apps/base/values.yaml: enabled: false"), says: "It shows in apps/production, apps/staging."},
		{name: "only a variable changes", commits: []files{fleet()}, working: variables("staging", "other"), args: since, status: 1,
			want: blocked("apps/base/release.yaml: tier: ${TIER:=front}"), says: "changed: 1 of 2"},
		{name: "an encrypted variable", commits: []files{fleet().with(variables("staging", "ENC[AES256_GCM,data:a]"))}, working: pinned("staging", "1.0.1"),
			args: since, status: 2, says: "the variable TIER"},
		{name: "nothing changes", commits: []files{fleet()}, working: files{"README": "text"}, args: since, says: "changed: 2 of 2"},
		{name: "a folder with none", commits: []files{{"apps/README": "text"}}, args: since, status: 2, says: "holds no HelmRelease"},
	})
}

func TestABranchIsOneChange(t *testing.T) {
	r := newRepository(t, serveCharts(t))
	two := func(first, second string) files {
		other := strings.Replace(helmRelease(second, tier("a")), "name: store", "name: till", 1)
		return files{app: helmRelease(first, onDisk) + "---\n" + other + "---" + helmRepository}
	}
	r.commit(two("1.0.0", "1.0.0"))
	r.git("checkout", "-qb", "bump")
	r.commit(two("9.0.0", "1.0.0"), two("1.1.0", "1.0.0"), two("1.1.0", "1.0.1"))
	// What main gained meanwhile is not the branch's change.
	r.git("checkout", "-q", "main")
	r.commit(two("1.0.1", "1.0.1"))
	r.git("checkout", "-q", "bump")
	report, found, _ := r.replay(1, "apps", "--changed-since", "main")
	if !slices.Equal(found, bumped) || len(report.Installs) != 2 || len(report.Unread) > 0 || report.Findings[0].Install != "retail/store" {
		t.Errorf("found %q in %v; unread: %v", found, report.Installs, report.Unread)
	}
}

func TestWhatWasReplacedLongAgoNeedNotBeRead(t *testing.T) {
	r := newRepository(t, serveCharts(t))
	t.Setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
	r.commit(release("0.9.0"), release("1.0.0"))
	r.write(release("1.0.1"))
	r.replay(2, app)
	t.Setenv("GIT_COMMITTER_DATE", "2022-01-01T00:00:00Z")
	r.commit(release("1.0.0"))
	r.write(release("1.0.1"))
	r.replay(0, app)
}

func TestAChartInAnotherRepository(t *testing.T) {
	charts := newRepository(t, "")
	for _, version := range versions {
		charts.commit(chartFiles(version))
		charts.git("tag", "v"+version)
	}
	dir, err := os.Getwd()
	must(t, err)
	at := func(ref string) files {
		return files{
			app:        strings.NewReplacer("chart: shop", "chart: ./", "HelmRepository", "GitRepository").Replace(helmRelease(`"*"`, onDisk)),
			"git.yaml": "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: charts}\nspec:\n  url: file://" + dir + "\n  ref:\n    " + ref + "\n",
		}
	}
	r := newRepository(t, "")
	r.commit(at("tag: v1.0.0"))
	r.write(at("semver: 1.1.x"))
	if _, found, _ := r.replay(1, app); !slices.Equal(found, lost("git.yaml: semver: 1.1.x", app+": persistence: {enabled: true}")) {
		t.Errorf("found %q", found)
	}
}
