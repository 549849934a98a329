package cli

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/cli/config"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/schematest"
)

// scratch is a working directory that holds a copy of the examples.
type scratch struct{ *testing.T }

func newScratch(t *testing.T) scratch {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(testenv.Root(), "examples"))); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	return scratch{t}
}

// expect runs a command line, checks its status and that its output has a text, and returns its stdout.
func (s scratch) expect(line string, status int, text string) string {
	s.Helper()
	var stdout, stderr strings.Builder
	got := Run(s.Context(), strings.Fields(line), strings.NewReader(""), &stdout, &stderr)
	if got != status || !strings.Contains(stdout.String()+stderr.String(), text) {
		s.Fatalf("vestige %s: status %d, want %d with %q\n%s%s", line, got, status, text, &stdout, &stderr)
	}
	return stdout.String()
}

func (s scratch) put(name, text string) {
	s.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
}

func (s scratch) get(name string) string {
	s.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		s.Fatal(err)
	}
	return string(data)
}

func TestConfigFileIsFoundAndFlagsWin(t *testing.T) {
	s := newScratch(t)
	s.expect("replay --config storefront/vestige.yaml", 1, "Deployment shop/web")
	s.expect("replay --config nowhere.yaml storefront", 2, "nowhere.yaml: no such file")
	t.Chdir("storefront")
	s.expect("replay", 1, "reason: The upgrade notes")
	s.expect("replay -n till --fail-on high", 0, "Deployment till/web")
	s.put("vestige.yaml", "sources: [.]\nfailOn: grave\n")
	s.expect("replay", 2, "vestige.yaml:2: failOn: ")
	s.put("vestige.yaml", "sources: [.]\nverifyBinDir: bin\n")
	s.expect("replay", 2, "vestige.yaml:2: verifyBinDir names programs to run")
}

func TestPathsInTheConfigFileAreRelativeToIt(t *testing.T) {
	s := newScratch(t)
	s.put("allocate/v.yaml", "sources: ../storefront\nbaseline: known.json\n")
	s.expect("replay --config allocate/v.yaml --write-baseline", 0, "Recorded 2 findings in allocate/known.json")
}

func TestBaselineFailsOnlyOnWhatIsNew(t *testing.T) {
	s := newScratch(t)
	s.expect("replay storefront --baseline b.json", 2, "add --write-baseline to create it")
	s.expect("replay storefront --write-baseline", 2, "--baseline FILE --write-baseline")
	s.expect("replay storefront --baseline storefront/vestige.yaml --write-baseline", 2, "delete the file if it may be overwritten")
	s.expect("replay storefront --to 1.1.0 --baseline b.json --write-baseline", 0, "Recorded 1 finding")
	s.expect("replay storefront --baseline b.json", 0, "1 in the baseline")
	s.expect("replay storefront --baseline b.json --fail-on low", 1, "1 new finding")
}

func TestSavedReportRendersAndFailsAsTheRunDid(t *testing.T) {
	s := newScratch(t)
	s.put("r.json", s.expect("replay storefront --fail-on high -o json", 0, "stale-value"))
	for _, format := range report.Formats() {
		s.expect("report r.json -o "+string(format), 0, s.expect("replay storefront --fail-on high -o "+string(format), 0, ""))
		s.expect("report r.json --fail-on low -o "+string(format), 1, "")
	}
	s.expect("report r.json -o pdf", 2, "choose from text, json, sarif, markdown, html")
	s.expect("report \x1b[2J.json", 2, `\x1b[2J.json: no such file`)
	s.expect("report -", 2, "standard input:1: not JSON")
}

func TestSARIFPointsAtTheTargetEvenForWhatItDropped(t *testing.T) {
	got := newScratch(t).expect("replay storefront -o sarif", 1, `"ruleId": "orphan"`)
	if strings.Count(got, `"uri": "storefront/2.0.0/web.yaml"`) != 2 {
		t.Errorf("got\n%s", got)
	}
}

func TestSARIFFromASubfolderIsAboutTheRepository(t *testing.T) {
	s := newScratch(t)
	if err := os.CopyFS(".git", fstest.MapFS{"HEAD": {Data: []byte("ref: refs/heads/main\n")}}); err != nil {
		t.Fatal(err)
	}
	t.Chdir("storefront")
	if got := s.expect("replay 1.0.0 1.1.0 2.0.0 -o sarif", 1, `"uri": "storefront/2.0.0/web.yaml"`); !strings.Contains(got, "primaryLocationLineHash") {
		t.Errorf("got\n%s", got)
	}
}

func TestExplainAndSARIFDescribeTypesOfFindingAndRules(t *testing.T) {
	s := newScratch(t)
	for _, name := range strings.Fields("leftover-field stale-value missing-field missing-object orphan upgrade-blocked data-loss scc-bypassed") {
		s.expect("explain "+name, 0, "\nFix: ")
		s.expect("explain", 0, name+" ")
	}
	s.expect("replay storefront -o sarif", 1, "Upgraded clusters keep an old value")
	s.expect("audit --from audit/cluster.yaml -o sarif", 1, "A run-level label switches SCC admission off")
}

func TestAuditTakesWaiversButNoOtherSetting(t *testing.T) {
	s := newScratch(t)
	s.put("dump.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {openshift.io/run-level: '1'}}\n")
	const audit = "audit --from dump.yaml --openshift 4.20 --fail-on critical"
	s.expect(audit, 1, "scc-bypassed")
	s.expect(audit+" --baseline b.json --write-baseline", 0, "in the baseline")
	s.put("vestige.yaml", "to: 9.9\noutput: json\nwaivers: [{rule: scc-bypassed, reason: it starts first}]\n")
	s.expect(audit, 0, "reason: it starts first")
}

func TestFixManifestsWritesOnlyWhenAsked(t *testing.T) {
	s := newScratch(t)
	const name, added = "storefront/2.0.0/web.yaml", "          imagePullPolicy: IfNotPresent\n"
	before := s.get(name)
	if diff := s.expect("fix manifests storefront", 1, "Add --write"); !strings.HasSuffix(diff, "+"+added) || s.get(name) != before {
		t.Errorf("printed\n%s", diff)
	}
	s.expect("fix manifests storefront --only nothing", 2, `no finding has the ID "nothing"`)
	s.expect("fix manifests --config storefront/vestige.yaml --write -o json", 0, `"status": "ready"`)
	if got := s.get(name); got != before+added {
		t.Errorf("wrote\n%s", got)
	}
	s.expect("replay storefront", 0, "Passed")
}

func TestAllocateIsStableWhenRunAgain(t *testing.T) {
	s := newScratch(t)
	const name = "allocate/namespaces.yaml"
	before := s.get(name)
	printed := s.expect("allocate allocate", 0, "uid-range: 1999990000/10000")
	s.expect("allocate allocate --diff", 0, "+  annotations:")
	s.expect("allocate allocate --out-dir out", 0, "1 allocated, 1 kept. Wrote 2 files")
	s.expect("allocate allocate --out-dir out/ -n abc", 0, "1 allocated, 2 kept. Wrote 1 file")
	if s.get(name) != before || !strings.HasSuffix(printed, s.get("out/00-namespace-shop.yaml")) {
		t.Error("the input changed, or a namespace lost its range to one that sorts before it")
	}
	s.expect("allocate "+name+" --write -n till", 2, "say where to put theirs with --out-dir")
	s.expect("allocate allocate --write -n till", 0, "2 allocated, 1 kept. Wrote 2 files")
	s.expect("allocate allocate --write -n till", 0, "0 allocated, 3 kept. Wrote 0 files")
	if got := s.get(name); !strings.Contains(got, "# Files on its volumes") || !strings.Contains(got, "1000700000/10000\n    openshift.io/sa.scc.mcs: s0:c26,c25") {
		t.Errorf("wrote\n%s", got)
	}
}

func TestAllocatePassesOverFilesWithoutObjects(t *testing.T) {
	s := newScratch(t)
	if err := os.Mkdir("install", 0o700); err != nil {
		t.Fatal(err)
	}
	s.put("install/values.yaml", "replicas: 1\n")
	s.expect("allocate install/values.yaml", 2, "found no Namespace")
	s.expect("allocate install/values.yaml -n till", 0, "warning: skipped install/values.yaml")
	s.expect("allocate install/values.yaml --write -n till", 2, "say where to put theirs with --out-dir")
	s.expect("allocate install/values.yaml allocate/namespaces.yaml --out-dir install", 0, "Wrote 2 files")
}

func TestOutputAndExamplesFollowThePublishedSchemas(t *testing.T) {
	schemas := testenv.Root()
	s := newScratch(t)
	output, example := s.expect("replay --config storefront/vestige.yaml -o json", 1, ""), s.get("storefront/vestige.yaml")
	t.Chdir(schemas)
	for schema, text := range map[string]string{"report": output, "config": example} {
		if err := schematest.Validate(schema, text); err != nil {
			t.Error(err)
		}
	}
	for _, bad := range []string{"failon: low", "failOn: grave", "waivers: [{id: a}]", "waivers: [{reason: r}]"} {
		if schematest.Validate("config", bad) == nil {
			t.Errorf("the schema allows %q", bad)
		}
	}
}

var updateSchema = flag.Bool("update-schema", false, "rewrite schemas/config.schema.json from replay's flags")

func TestConfigSchemaIsCurrent(t *testing.T) {
	var want strings.Builder
	if err := report.WriteJSON(&want, config.NewSchema(newReplayCommand().Flags())); err != nil {
		t.Fatal(err)
	}
	s, path := scratch{t}, filepath.Join(testenv.Root(), "schemas", "config.schema.json")
	if *updateSchema {
		s.put(path, want.String())
	}
	if s.get(path) != want.String() {
		t.Error("replay's flags changed; run: go test ./internal/cli -run ConfigSchema -update-schema")
	}
}

func TestOldReleaseThatNoServerTakesCanBeLeftOut(t *testing.T) {
	s := newScratch(t)
	const service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}], selector: {on-call: %s}}\n"
	s.put("app-1.0.yaml", strings.Replace(service, "%s", "true", 1))
	s.put("app-2.0.yaml", strings.Replace(service, "%s", "web", 1))
	s.expect("replay app-1.0.yaml app-2.0.yaml", 2, "put the value in quotes\nLeave it out with --skip 1.0")
	s.expect("replay app-1.0.yaml app-2.0.yaml --skip 1.0", 0, "No findings")
}

func TestAReportSaysWhatACommandDoesAndWhatAFindingNeeds(t *testing.T) {
	s := newScratch(t)
	s.expect("audit --from audit/cluster.yaml -o markdown", 1, "which changes nothing:** `vestige fix cluster")
	s.expect("replay storefront -o markdown", 1, "which changes the cluster:** `kubectl patch")
	s.expect("replay helm --explore none --paths chain,rollback", 1, "It happens only on a rollback.")
	s.expect("replay helm --also argocd", 1, "It happens only with argocd.")
}
