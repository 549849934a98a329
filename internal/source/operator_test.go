package source_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

const (
	runLevel  = `openshift.io/run-level: "1"`
	inProfile = `include.release.openshift.io/self-managed-high-availability: "true"`
)

func namespace(name, labels, annotations string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: %s\n  labels: {%s}\n  annotations: {%s}\n", name, labels, annotations)
}

// operator is a repository's manifests/, with one Namespace that every release has.
func operator(more ...files) files {
	return files{"manifests/image-references": "{}", "manifests/00.yaml": namespace("operator", "", inProfile)}.and(more...)
}

func (r repository) branch(names ...string) repository {
	for _, name := range names {
		r.git("branch", name)
	}
	return r
}

func replayed(t *testing.T, status int, args ...string) (report finding.Report) {
	t.Helper()
	out := clitest.Run(t, "", append([]string{"replay", "--offline", "-o", "json"}, args...)...).Want(t, status)
	check(t, json.Unmarshal([]byte(out.Stdout), &report))
	return report
}

// wantFindings compares those that count and are no bookkeeping, each as "severity type name".
func wantFindings(t *testing.T, report finding.Report, want ...string) {
	t.Helper()
	var got []string
	for _, f := range report.Findings {
		if f.Suppressed == nil && f.Severity != finding.Info {
			got = append(got, fmt.Sprintf("%s %s %s", f.Severity, f.Type, f.Name))
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("findings = %q, want %q\nunknown: %v\nnotices: %q", got, want, report.Unknown, report.Notices)
	}
}

func wantText(t *testing.T, got any, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(fmt.Sprint(got), text) {
			t.Errorf("no %q in %v", text, got)
		}
	}
}

func TestReleaseBranchesAreTheHistory(t *testing.T) {
	old := files{"manifests/00.yaml": namespace("kiln", runLevel, "")}
	r := newRepository(t).commit(old, "v0.2.0").branch("release-3.11", "release-4.0")
	r.commit(old.and(files{"manifests/image-references": "{}"})).branch("release-4.3")
	wantFindings(t, replayed(t, 0, r.path("manifests")))

	// Without profile annotations, only the rules of 4.6 and before select anything.
	files{"manifests/00.yaml": namespace("kiln", "", "")}.writeTo(t, r.dir)
	report := replayed(t, 1, r.path("manifests"))
	wantFindings(t, report, "critical leftover-field kiln")
	wantText(t, report.Findings[0].BornIn, "[release-4.0 release-4.3]")

	r.git("tag", "v4.3.0")
	from().with(source.Options{Git: r.dir, Paths: []string{"manifests"}}).expect(t, releases("v0.2.0 v4.3.0"))
}

func TestTheWorkingTreeFollowsItsOwnBranch(t *testing.T) {
	with := func(names ...string) files {
		all := operator()
		for _, name := range names {
			all["manifests/"+name+".yaml"] = namespace(name, "", inProfile)
		}
		return all
	}
	origin := newRepository(t).commit(with()).branch("release-4.14")
	origin.commit(with("a")).branch("stale").commit(with("a", "b")).branch("release-4.15").commit(with("a", "b", "c")).branch("release-5.0")
	origin.git("checkout", "-q", "release-4.14")
	origin.commit(with("backport")).git("checkout", "-q", "main")
	for name, test := range map[string]struct {
		checkout               []string
		edited                 bool
		releases, objectsThere string
	}{
		"main":                 {[]string{"main"}, true, "release-4.14 release-4.15 release-5.0", "a b c"},
		"a release branch":     {[]string{"release-4.15"}, true, "release-4.14 release-4.15", "a b"},
		"its commit":           {[]string{"--detach", "origin/release-4.15"}, true, "release-4.14 release-4.15", "a b"},
		"a backport":           {[]string{"-b", "fix", "origin/release-4.14"}, true, "release-4.14", "backport"},
		"a branch behind main": {[]string{"stale"}, true, "release-4.14 release-4.15", "a"},
		"a commit of the past": {[]string{"stale"}, false, "release-4.14", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := origin.clone()
			r.t = t
			r.git(append([]string{"checkout", "-q"}, test.checkout...)...)
			if test.edited {
				with("edit").writeTo(t, r.dir)
			}
			h := from(r.path("manifests")).expect(t, releases(test.releases+" working-tree").noting("The releases are the branches"))
			newest, working := h.Releases[len(h.Releases)-2], h.Releases[len(h.Releases)-1]
			got := strings.NewReplacer("Namespace operator", "", "Namespace ", "", ",", "").Replace(objects(newest))
			if test.edited && strings.TrimSpace(got) != test.objectsThere || working.Follows != newest.Name {
				t.Errorf("%s has %q, want %q; the working tree follows %s", newest.Name, got, test.objectsThere, working.Follows)
			}
		})
	}
}

func TestANamespaceIsFollowedIntoTheAssets(t *testing.T) {
	account := func(labels string) files {
		return files{"bindata/sa.yaml": "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: agent, namespace: kiln, labels: {" + labels + "}}\n"}
	}
	r := newRepository(t).commit(operator(account("tier: old"), files{"manifests/ns.yaml": namespace("kiln", runLevel, inProfile)})).branch("release-4.11")
	operator(account(""), files{"bindata/ns.yaml": namespace("kiln", "", "")}).writeTo(t, r.dir)
	r.git("rm", "-qf", "manifests/ns.yaml")

	report := replayed(t, 1, r.path("manifests"))
	wantFindings(t, report, "critical leftover-field kiln")
	wantText(t, report.Notices, "--operands bindata")
	for _, flags := range [][]string{{"--operands", "bindata"}, {"--operands", r.path("bindata")}, {"--operands", "bindata/", "--capabilities", "None"}} {
		report = replayed(t, 1, append(flags, r.path("manifests"))...)
		wantFindings(t, report, "critical leftover-field kiln", "low leftover-field agent")
		wantText(t, report.Findings[0].Cause.Summary, "passed from cvo to library-go")
	}
	clitest.Run(t, "", "fix", "manifests", "--offline", "--write", r.path("manifests"), "--operands", "bindata")
	wantText(t, readFiles(t, r.path("bindata"))["ns.yaml"], "openshift.io/run-level-")

	from(r.path("manifests")).with(source.Options{Operands: []string{"assets"}}).expect(t, failure("--operands assets: no release has"))
	from(r.path("manifests")).with(source.Options{Operands: []string{"../elsewhere"}}).expect(t, failure("without leaving it"))
	if got := objects(from(r.path("manifests")).with(source.Options{NoGit: true, Operands: []string{"bindata"}}).mustOpen(t).Releases[0]); !strings.Contains(got, "agent") {
		t.Errorf("without git, the objects are %s", got)
	}
}

func TestAnAssetThatIsNoWholeObjectIsUnknown(t *testing.T) {
	const service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: %s\n  namespace: operator\nspec:\n%s  ports: [{port: 80}]\n"
	dir := operator(files{"assets/a.yaml": fmt.Sprintf(service, "templated", ""), "assets/b.yaml": fmt.Sprintf(service, "dropped", "")}).under("4.15").and(operator(files{
		"assets/a.yaml":          fmt.Sprintf(service, "templated", "  {{- if .Headless }}\n  clusterIP: None\n  {{- end }}\n"),
		"assets/named.yaml":      fmt.Sprintf(service, "${NAME}", ""),
		"assets/patch.yaml":      "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 2}\n",
		"assets/pod.yaml":        "apiVersion: v1\nkind: Pod\nmetadata: {name: static}\n",
		"assets/bootkube/a.yaml": configMap("bootstrap"),
	}).under("4.16")).write(t)
	report := replayed(t, 1, dir, "--path", "manifests", "--operands", "assets")
	wantFindings(t, report, "medium orphan dropped")
	wantText(t, report.Unknown, "Service operator/templated after 4.15", "assets/a.yaml", "assets/named.yaml", "assets/patch.yaml", "assets/pod.yaml")
	if report.ObjectCount != 3 {
		t.Errorf("%d objects, want the Namespace and two Services", report.ObjectCount)
	}

	files{"4.16/assets/b.yaml": "kind: Service\nmetadata: [\n"}.writeTo(t, dir)
	wantText(t, replayed(t, 2, dir, "--path", "manifests", "--operands", "assets", "--fail-on", "critical").Unread, "assets/b.yaml")
}

func TestWhatTheImageCopiesIsInThePayload(t *testing.T) {
	r := newRepository(t).commit(operator(files{"manifests/a.yaml": namespace("a", "", inProfile), "manifests/b.yaml": namespace("b", "", inProfile)})).branch("release-4.15")
	r.commit(operator(files{
		"vendor/api/a.yaml": namespace("a", "", inProfile), "more/b.yaml": namespace("b", "", inProfile), "other/c.yaml": namespace("c", "", inProfile),
		"Dockerfile.rhel7": "FROM base\nCOPY manifests /manifests\nCOPY vendor/api/*.yaml \\\n  /manifests/02.yaml\n" +
			"COPY --from=builder /go/src/example.com/org/kiln/more manifests/\nCOPY other /usr/share/manifests\n",
	}))
	if got := objects(from(r.path("manifests")).mustOpen(t).Releases[1]); got != "Namespace a, Namespace b, Namespace operator" {
		t.Errorf("objects = %s", got)
	}

	r.branch("release-4.16").git("rm", "-rq", "vendor")
	report := replayed(t, 0, r.path("manifests"))
	wantFindings(t, report)
	wantText(t, report.Unknown, "Namespace a after release-4.16", "vendor/api/*.yaml")
}

func TestASecondPathIsNeverIgnored(t *testing.T) {
	a, both := files{"old/a.yaml": configMap("a")}, files{"old/a.yaml": configMap("a"), "new/b.yaml": configMap("b")}
	paths := source.Options{Paths: []string{"new", "old"}}
	from(both.under("1.0").and(both.under("2.0")).write(t)).with(paths).expect(t, failure("--path old is no old place of new", "--operands old"))
	from(a.under("1.0").and(both.under("2.0")).write(t)).with(paths).expect(t, releases("1.0 2.0").noting("Not read, as new is there too: old in 2.0"))
	from(a.under("1.0").and(a.under("2.0")).write(t)).with(paths).expect(t, releases("1.0 2.0").noting("No release is read from --path new"))
	paths.Git = newRepository(t).commit(both, "v1.0.0").commit(both, "v2.0.0").dir
	from().with(paths).expect(t, failure("--path old is no old place of new"))
}

func adminBinding(annotations string) string {
	return "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {name: admin, annotations: {" + annotations + "}}\n" +
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}\nsubjects: [{kind: ServiceAccount, name: default, namespace: operator}]\n"
}

func TestADeleteManifestThatIsNotSelected(t *testing.T) {
	const deletes = `release.openshift.io/delete: "true"`
	for annotations, want := range map[string]string{
		deletes: "not in the cluster's profile",
		deletes + ", " + inProfile + ", release.openshift.io/feature-set: TechPreviewNoUpgrade": "feature set Default",
	} {
		dir := operator(files{"manifests/rbac.yaml": adminBinding(inProfile)}).under("4.14").and(
			operator(files{"manifests/retired.yaml": adminBinding(annotations)}).under("4.15"), operator().under("4.16")).write(t)
		report := replayed(t, 1, dir, "--path", "manifests")
		wantFindings(t, report, "critical orphan admin")
		wantText(t, report.Findings[0].Fix.Summary, "4.15:retired.yaml:1", want)
		wantText(t, report.Findings[0].Consequences[0].Message, "as cluster-admin")
	}
}

func TestAFreshClusterRulesOutOrphans(t *testing.T) {
	const service = "apiVersion: v1\nkind: Service\nmetadata: {name: adopted, namespace: operator, annotations: {" + inProfile + "}}\nspec: {ports: [{port: 80}]}\n"
	cluster := func(history string, objects ...string) string {
		version := "apiVersion: config.openshift.io/v1\nkind: ClusterVersion\nmetadata: {name: version}\nstatus: {history: [" + history + "]}\n"
		return files{"dump.yaml": strings.Join(append(objects, version, namespace("operator", "", inProfile)), "---\n")}.write(t) + "/dump.yaml"
	}
	const born, now = "{version: 4.14.1, state: Completed}", "{version: 4.15.2, state: Completed}"
	dir := operator(files{"manifests/rbac.yaml": adminBinding(inProfile), "manifests/svc.yaml": service}).under("4.14").and(operator().under("4.15")).write(t)
	fresh, upgraded := cluster(now, service), cluster(now+", "+born, service, adminBinding(inProfile))

	report := replayed(t, 1, dir, "--path", "manifests", "--fresh", fresh)
	wantFindings(t, report, "critical orphan admin")
	wantText(t, report.Notices, "has them too: Service operator/adopted")
	// A cluster of the release that shipped the object has it from that manifest.
	wantFindings(t, replayed(t, 1, dir, "--path", "manifests", "--fresh", cluster(born, service)), "critical orphan admin", "medium orphan adopted")
	clitest.Run(t, "", "replay", dir, "--path", "manifests", "--fresh", upgraded).Want(t, 2, "--fresh", "installed at 4.14.1 and upgraded")

	audit := []string{"--from", upgraded, "--history", dir, "--path", "manifests"}
	clitest.Audit(t, "", audit...).Want(t, finding.Medium, "critical residue ClusterRoleBinding admin", "medium residue Service operator/adopted")
	clitest.Audit(t, "", append(audit, "--fresh", fresh)...).Want(t, finding.Medium, "critical residue ClusterRoleBinding admin")
}

func TestARenamedCredentialsRequestStillWritesItsSecret(t *testing.T) {
	request := func(name string) files {
		return files{"manifests/cr.yaml": "apiVersion: cloudcredential.openshift.io/v1\nkind: CredentialsRequest\nmetadata: {name: " + name + ", namespace: operator, annotations: {" + inProfile +
			"}}\nspec: {secretRef: {name: cloud, namespace: operator}, providerSpec: {kind: AWSProviderSpec}}\n"}
	}
	report := replayed(t, 1, operator(request("z-old")).under("4.14").and(operator(request("new")).under("4.15")).write(t), "--path", "manifests")
	wantFindings(t, report, "medium orphan z-old")
	wantText(t, report.Findings[0].Consequences[0].Message, "it writes Secret operator/cloud, and so does CredentialsRequest operator/new")
	dump := request("a")["manifests/cr.yaml"] + "---\n" + request("b")["manifests/cr.yaml"]
	clitest.Audit(t, dump, "--from", "-").Want(t, finding.Medium, "medium credentials-conflict CredentialsRequest operator/a")
}
