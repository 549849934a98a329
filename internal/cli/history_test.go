package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func (s scratch) putBelow(name, text string) {
	s.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		s.Fatal(err)
	}
	s.put(name, text)
}

// putWidgets writes a release of a chart whose crds/ has a Widget with these fields in each version, and whose own Widget has this spec.
func (s scratch) putWidgets(release, fields, spec string, versions ...string) {
	for i, name := range versions {
		versions[i] = fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}", name, i == 0, fields)
	}
	dir := "widgets/" + release
	s.putBelow(dir+"/Chart.yaml", "apiVersion: v2\nname: app\nversion: "+release)
	s.putBelow(dir+"/templates/own.yaml", "apiVersion: shop.example/v1\nkind: Widget\nmetadata: {name: own}\nspec: {"+spec+"}")
	s.putBelow(dir+"/crds/widget.yaml", "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.shop.example}\n"+
		"spec: {group: shop.example, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: ["+strings.Join(versions, ", ")+"]}")
}

func TestAChartsCRDFolder(t *testing.T) {
	s := newScratch(t)
	const a, b, c = "a: {type: string}", ", b: {type: string}", ", c: {type: string}"
	s.putWidgets("1.0.0", a, "a: x", "v1")
	s.putWidgets("1.1.0", a+b, "a: x", "v1")
	s.putWidgets("1.2.0", a+b+c, "a: x", "v1")
	s.expect("replay widgets", 0, "1 finding: 1 low")
	s.expect("replay widgets -o markdown", 0, "1.0.0 to 1.1.0")
	s.expect("replay widgets --all", 0, "2 findings: 2 low")
	for format, want := range map[string]int{"sarif": 1, "json": 2} {
		if got := strings.Count(s.expect("replay widgets -o "+format, 0, ""), `"severity": "low"`); got != want {
			t.Errorf("%s has %d findings, want %d", format, got, want)
		}
	}
	s.putWidgets("1.2.0", a+b+c, "a: x", "v1", "v2")
	s.expect("replay widgets", 1, "1 finding: 1 medium")
	s.expect("replay widgets --crds applied-first", 0, "No findings")
	s.putWidgets("1.2.0", a+b+c, "a: x, c: z", "v1")
	s.expect("replay widgets", 1, "old CRD prunes")
	s.expect("replay widgets --crds applied-first", 0, "No findings")
	s.expect("replay widgets --crds applied-first --applier helm4", 0, "No findings")
	s.expect("replay widgets --crds first", 2, "choose install-only or applied-first")
}

func TestLatestIsAFindingOnlyOnceItIsReleased(t *testing.T) {
	s := newScratch(t)
	deployment := func(tag string) string {
		return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {selector: {matchLabels: {app: web}}, " +
			"template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'web:" + tag + "'}]}}}"
	}
	s.putBelow("web/1.0.0/web.yaml", deployment("1.0.0"))
	s.putBelow("web/1.1.0/web.yaml", deployment("latest"))
	s.expect("replay web", 1, "imagePullPolicy")
	for _, args := range [][]string{{"init", "-q"}, {"add", "."}, {"commit", "-qm", "release"}, {"tag", "v1.0.0"}} {
		s.putBelow("repo/web.yaml", deployment("1.0.0"))
		git := exec.CommandContext(t.Context(), "git", append([]string{"-C", "repo", "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, out)
		}
	}
	s.put("repo/web.yaml", deployment("latest"))
	s.expect("replay repo", 0, "No findings")
}

func TestWarningsAboutOldReleasesTakeOneLine(t *testing.T) {
	s := newScratch(t)
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	for _, release := range []string{"1.0", "1.1", "1.2"} {
		s.putBelow("old/"+release+"/a.yaml", configMap+"data: {k: a, k: b}")
	}
	s.putBelow("old/2.0/a.yaml", configMap)
	s.expect("replay old", 0, "warning: 3 warnings in 1.0 to 1.2; the last: a.yaml:4")
}

func TestAReleaseThatNeedsValuesMattersOnlyToThoseWhoMetIt(t *testing.T) {
	s := newScratch(t)
	for _, release := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		s.putWidgets(release, "", "", "v1")
	}
	s.put("widgets/1.0.0/templates/host.yaml", `# {{ required "set host" .Values.host }}`)
	s.expect("replay widgets", 2, "--since 1.1.0")
	s.expect("replay widgets --set host=a", 0, "3 releases")
	s.expect("replay widgets --born 1.1.0", 0, "Passed")
	s.expect("replay widgets --born 1.0.0", 2, "set host")
}
