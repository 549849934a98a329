package preflight_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

func chart(t testing.TB, version, values, template string) string {
	return clitest.Tree(t, map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: app\nversion: " + version + "\n", "values.yaml": values, "templates/all.yaml": template,
	})
}

func configMap(name, data string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  " + data + "\n"
}

// release is one named app, in a namespace of its own.
type release struct {
	*testing.T
	plane           *controlplane.Plane
	tool, namespace string
}

func (r release) helm(args ...string) string {
	r.Helper()
	return clustertest.Tool(r, r.plane, "", r.tool, append(args, "--namespace="+r.namespace)...)
}

func (r release) preflight(args ...string) clitest.Report {
	r.Helper()
	return clitest.Preflight(r, "", append([]string{"app", "-n", r.namespace, "--kubeconfig", r.plane.Kubeconfig}, args...)...)
}

func (r release) refuses(text string, args ...string) {
	r.Helper()
	if report := r.preflight(args...); !report.Upgrade.Refused || !strings.Contains(finding.Text(report.Findings), text) {
		r.Errorf("%q is not refused with %q: %s", args[1:], text, finding.Text(report.Findings))
	}
}

func (r release) passes(args ...string) clitest.Report {
	r.Helper()
	report := r.preflight(args...).Want(r, finding.Medium)
	if len(report.Unread) > 0 {
		r.Errorf("unread: %v", report.Unread)
	}
	return report
}

func TestOnARealServer(t *testing.T) {
	plane := planetest.New(t, controlplane.Options{Inert: true})
	for name, test := range map[string]func(release, clustertest.Cluster){
		"values": testValues, "refusals": testRefusals, "lookups": testLookups, "ignored": testIgnoredValue,
		"resources": testUsersResources, "install": testInstall, "access": testAccess,
	} {
		t.Run(name, func(t *testing.T) {
			cluster := clustertest.Connect(t, plane.Config)
			cluster.Add("test", "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")
			test(release{t, plane, "helm", name}, cluster)
		})
	}
}

// testValues names a new object after the values, and compares that with Helm's own dry run.
func testValues(r release, _ clustertest.Cluster) {
	template := configMap("v{{ .Chart.Version }}-{{ .Values.a | default 0 }}-{{ .Values.b | default 0 }}-{{ .Values.c | default 0 }}", "k: v")
	r.helm("install", "app", chart(r, "1.0.0", "{a: old, b: old}", template), "--set=a=mine")
	next := chart(r, "2.0.0", "{a: new, b: new, c: new}", template)
	for _, flags := range []string{
		"", "--set=b=given", "--reset-values", "--reuse-values", "--reuse-values --set=a=null", "--reset-then-reuse-values --set=b=given",
		"--reset-then-reuse-values --set=a=null", "--reuse-values --reset-values --set=c=given",
	} {
		args := append([]string{next}, strings.Fields(flags)...)
		u := r.passes(args...).Upgrade
		if out := r.helm(append([]string{"upgrade", "--dry-run=server", "app"}, args...)...); len(u.Creates) != 1 || !strings.Contains(out, "name: "+u.Creates[0].Name+"\n") {
			r.Errorf("with %q it would create %v, and Helm renders:\n%s", flags, u.Creates, out)
		}
	}
}

func testRefusals(r release, cluster clustertest.Cluster) {
	own := configMap("own", "k: v")
	r.helm("install", "app", chart(r, "1.0.0", "", own))
	cluster.Add("someone", "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: refusals}}")
	with := func(template string) string { return chart(r, "2.0.0", "", own+template) }

	r.refuses("invalid ownership metadata", with(configMap("theirs", "k: v")))
	r.passes(with(configMap("theirs", "k: v")), "--take-ownership", "--install", "--atomic", "--wait", "--timeout", "5m")
	r.refuses("no matches for kind", with("---\n{apiVersion: monitoring.example/v1, kind: Monitor, metadata: {name: a}}"))
	r.refuses("needs a size", with(`{{ required "needs a size" .Values.size }}`))
	r.refuses("65535", with("---\n{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 99999}]}}"))
	r.refuses("must be", with(configMap("typed", "k: 1")))
	r.refuses("not declared in schema", with("misplaced: true"))
	r.passes(with("misplaced: true"), "--server-side=false")
	r.refuses("kubeVersion", chart(r, "2.0.0\nkubeVersion: <1.20.0", "", own))
	r.refuses("force replace", with(""), "--force")
	r.refuses("serverSideApply disabled", with(""), "--force-conflicts", "--server-side=false")
	r.passes(with(`{{ if .Release.IsInstall }}{{ fail "only an install needs more" }}{{ end }}`))

	cluster.Set("kubectl-edit", testenv.Object(r, "{apiVersion: v1, kind: ConfigMap, metadata: {name: own, namespace: refusals}}").ID(), "by hand", "data", "k")
	r.refuses("conflict", with(""))
	r.passes(with(""), "--force-conflicts")
	r.Setenv("HELM_PLUGIN_NAME", "vestige")
	if r.passes(with("")).Upgrade.ServerSide {
		r.Error("Helm 3 is taken to apply server-side")
	}
}

func testLookups(r release, cluster clustertest.Cluster) {
	const template = `{{ $theirs := lookup "v1" "Secret" .Release.Namespace "theirs" }}{{ if not $theirs }}{{ fail "make the Secret first" }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: own}
immutable: true
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) (lookup "v1" "Secret" .Release.Namespace "own") }}
{{ if .Values.leak }}{{ fail (print "wrong: " (b64dec $theirs.data.key)) }}{{ end }}`
	cluster.Add("someone", "{apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: lookups}, stringData: {key: not-real-key}}")
	r.helm("install", "app", chart(r, "1.0.0", "", template))
	next := chart(r, "2.0.0", "", template)
	r.passes(next).Want(r, finding.Info)
	if report := r.preflight(next, "--set=leak=true"); !report.Upgrade.Refused || strings.Contains(finding.Text(report.Report), "not-real-key") {
		r.Errorf("the report is %s", finding.Text(report.Report))
	}
	dump := clustertest.Tool(r, r.plane, "", "kubectl", "get", "secrets", "-n", r.namespace, "-o", "yaml", "--show-managed-fields")
	if report := clitest.Preflight(r, dump, "app", next, "-n", r.namespace, "--from", "-").Want(r, finding.Info); len(report.Unread) > 0 {
		r.Errorf("unread in the dump: %v", report.Unread)
	}
}

func testIgnoredValue(r release, _ clustertest.Cluster) {
	// What is installed counts, whatever its schema says.
	installed := clitest.Tree(r, map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n", "values.yaml": "level: info", "templates/all.yaml": configMap("own", "level: {{ .Values.level }}"),
		"values.schema.json": `{"properties": {"level": {"enum": ["info"]}}}`,
	})
	r.helm("install", "app", installed, "--set=level=debug", "--skip-schema-validation")
	audited := clitest.Audit(r, "", "--kubeconfig", r.plane.Kubeconfig, "-n", r.namespace, "--history", installed, "--release-name", "app")
	if strings.Contains(finding.Text(audited.Unknown), "not trusted") {
		r.Errorf("unknown: %v", audited.Unknown)
	}
	if f := r.preflight(chart(r, "1.1.0", "logLevel: info", configMap("own", "level: {{ .Values.logLevel }}"))).Findings; len(f) != 1 || f[0].Type != finding.ValueIgnored {
		r.Errorf("the findings are %s", finding.Text(f))
	}
}

func testUsersResources(r release, cluster clustertest.Cluster) {
	crd := func(sizes string) string {
		return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: carts.shop.example}, spec: {
  group: shop.example, scope: Namespaced, names: {kind: Cart, plural: carts}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: string, enum: [` + sizes + `]} } } } } } }]} }`
	}
	r.helm("install", "app", chart(r, "1.0.0", "", crd("s, m, l")))
	clustertest.Eventually(r, "Carts are served", func() bool {
		cluster = clustertest.Connect(r, r.plane.Config)
		return len(cluster.Named("carts.shop.example")) > 0
	})
	cluster.Add("someone", "{apiVersion: shop.example/v1, kind: Cart, metadata: {name: big, namespace: default}, spec: {size: l}}")
	report := r.preflight(chart(r, "2.0.0", "", crd("s, m"))).Want(r, finding.Medium, "high crd-incompatible CustomResourceDefinition carts.shop.example")
	if !strings.Contains(report.Findings[0].Message, "default/big") {
		r.Errorf("the message is %q", report.Findings[0].Message)
	}
	withCart := func(spec string) string {
		return chart(r, "2.0.0", "", crd("s, m, l")+"\n---\n{apiVersion: shop.example/v1, kind: Cart, metadata: {name: own}, spec: {"+spec+"} }")
	}
	r.passes(withCart("size: s"))
	r.refuses("Unsupported value", withCart("size: xl"))
	r.refuses("not declared in schema", withCart("colour: red"))
}

func testInstall(r release, cluster clustertest.Cluster) {
	first := chart(r, "1.0.0", "", configMap("own", "k: v"))
	if report := r.preflight(first); len(report.Unread) != 1 {
		r.Errorf("a release that is not there leaves %v unread", report.Unread)
	}
	if u := r.passes(first, "-i").Upgrade; len(u.Creates) != 1 || u.From != "" {
		r.Errorf("the install is %+v", u)
	}
	r.refuses("not found", first, "-i", "-n", "nowhere")
	r.passes(first, "-i", "-n", "nowhere", "--create-namespace")
	cluster.Add("someone", "{apiVersion: v1, kind: ConfigMap, metadata: {name: own, namespace: install}}")
	r.refuses("invalid ownership metadata", first, "-i")
}

func testAccess(r release, cluster clustertest.Cluster) {
	own := chart(r, "1.0.0", "", configMap("own", "k: v"))
	r.helm("install", "app", own)
	for user, groups := range map[string]string{"owner": `"*"`, "viewer": "apps"} {
		cluster.Add("test", fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s, namespace: access}, rules: [{apiGroups: [%s], resources: ["*"], verbs: [get, list]}]}`, user, groups))
		cluster.Add("test", fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s, namespace: access},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user))
	}
	clustertest.Eventually(r, "the rights of one namespace are enough", func() bool {
		return clitest.Run(r, "", "preflight", "app", own, "-n", r.namespace, "--kubeconfig", r.plane.Kubeconfig, "--kube-as-user=owner").Status == 0
	})
	r.Setenv("HELM_KUBEASUSER", "viewer")
	if report := r.preflight(own, "--install"); !strings.Contains(fmt.Sprint(report.Unread), "its records are Secrets") {
		r.Errorf("without access to the records, %v is unread", report.Unread)
	}
}

func TestFindsTheChartAsHelmDoes(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	files := http.FileServer(http.Dir(dir))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "not-real" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		files.ServeHTTP(w, r)
	}))
	defer server.Close()
	for _, name := range []string{"HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME"} {
		t.Setenv(name, home)
	}
	index := "apiVersion: v1\nentries:\n  app:\n"
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0", "3.0.0-rc.1"} {
		pack(t, chart(t, version, "", configMap("own", "k: v")), dir)
		index += fmt.Sprintf("  - {apiVersion: v2, name: app, version: %s, urls: [app-%[1]s.tgz]}\n", version)
	}
	// Helm's own index is from before 2.0.0 was published.
	err := os.CopyFS(home, os.DirFS(clitest.Tree(t, map[string]string{
		"repositories.yaml":          "repositories: [{name: ours, username: me, password: not-real, url: '" + server.URL + "'}]",
		"repository/ours-index.yaml": strings.Join(strings.Split(index, "\n")[:5], "\n"),
	})))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "index.yaml"), []byte(index), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	dump := []string{"shop", "-n", "shop", "--from", filepath.Join(testenv.Root(), "examples", "preflight", "cluster.yaml")}
	login := "app --username=me --password=not-real --repo=" + server.URL
	for args, want := range map[string]string{
		login: "2.0.0", login + " --version=^1": "1.1.0", login + " --devel": "3.0.0-rc.1", "ours/app": "1.1.0", "ours/app --version=1.0.0": "1.0.0",
		filepath.Join(dir, "app-1.1.0.tgz"): "1.1.0",
	} {
		if got := clitest.Preflight(t, "", append(dump, strings.Fields(args)...)...).Upgrade.To; got != want {
			t.Errorf("%s takes %s, want %s", args, got, want)
		}
	}
	wrong := strings.Replace(server.URL, "//", "//me:mistaken@", 1)
	for _, args := range [][]string{{"app", "--repo", wrong}, {wrong + "/app-1.0.0.tgz"}} {
		if out := clitest.Run(t, "", append(append([]string{"preflight"}, dump...), args...)...).Want(t, 2, "401"); strings.Contains(out.Stderr, "mistaken") {
			t.Errorf("the error holds the password: %s", out.Stderr)
		}
	}
}

func pack(t *testing.T, from, into string) {
	c, err := loader.Load(from)
	if err == nil {
		_, err = chartutil.Save(c, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestASecretLookedUpInADumpIsNeverShown(t *testing.T) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: own, namespace: shop}, data: {key: " + encode("not-real-key") + "}}"
	record := encode(encode(`{"chart": {"metadata": {"name": "app", "version": "1.0.0"}}, "manifest": "kind: Secret\napiVersion: v1\nmetadata: {name: own}\ndata: {key: ` + encode("not-real-key") + `}"}`))
	dump := "---\n" + secret + "\n---\n{apiVersion: v1, kind: Secret, data: {release: " + record + "},\n" +
		" metadata: {name: sh.helm.release.v1.app.v1, namespace: shop, labels: {owner: helm, name: app, version: '1', status: deployed}}}\n"
	next := chart(t, "2.0.0", "", `{{ $key := (lookup "v1" "Secret" "shop" "own").data.key }}{{ fail (print "wrong: " (b64dec $key) " or " $key) }}`)
	for _, show := range []string{"false", "true"} {
		clitest.Run(t, dump, "preflight", "app", next, "-n", "shop", "--from", "-", "-o", "json", "--show-values="+show).Want(t, 1, "wrong: (hidden) or (hidden)")
	}
}

func TestAPostRendererLeavesItIncomplete(t *testing.T) {
	example := filepath.Join(testenv.Root(), "examples", "preflight")
	clitest.Run(t, "", "upgrade", "shop", filepath.Join(example, "chart"), "-n", "shop", "--from", filepath.Join(example, "cluster.yaml"), "--post-renderer", "./patch").
		Want(t, 1, "UNREAD", "post-renderer", "It deletes PersistentVolumeClaim")
}

// BenchmarkPreflight checks an upgrade of ingress-nginx with ten revisions, beside Helm's own dry run of it.
func BenchmarkPreflight(b *testing.B) {
	const rounds = 5
	vestige, plane := testenv.Vestige(b), planetest.New(b, controlplane.Options{Inert: true})
	arguments := func(verb, version string) []string {
		return []string{verb, "edge", testenv.Shared(b, "corpus", "helm", "ingress-nginx", version), "--install", "--namespace=default", "--kubeconfig", plane.Kubeconfig,
			"--set=controller.service.type=ClusterIP,controller.admissionWebhooks.enabled=false"}
	}
	for range 10 {
		clustertest.Tool(b, plane, "", "helm", arguments("upgrade", "4.13.9")...)
	}
	if r := clitest.Preflight(b, "", arguments("", "4.15.1")[1:]...); r.Upgrade.From != "4.13.9" || r.Upgrade.Refused || len(r.Unread) > 0 {
		b.Fatalf("the report is %s", finding.Text(r.Report))
	}
	for b.Loop() {
		var ours, helms float64
		for range rounds {
			ours += testenv.Measure(b, vestige, arguments("preflight", "4.15.1")...).Wall.Seconds()
			helms += testenv.Measure(b, testenv.Binary(b, "helm"), append(arguments("upgrade", "4.15.1"), "--dry-run=server")...).Wall.Seconds()
		}
		b.ReportMetric(ours/rounds, "preflight-s")
		b.ReportMetric(helms/rounds, "helm-s")
		b.ReportMetric(ours/helms, "x-helm")
	}
}
