package manual

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cli"
	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

// These tests hold the two promises of docs/formats.md against what earlier commits wrote.

func frozen(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.Root(), "internal", "manual", "testdata", "v1", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// leaves returns every value in a JSON document as "path = value".
func leaves(t *testing.T, document string) (found []string) {
	var walk func(path string, node any)
	walk = func(path string, node any) {
		switch node := node.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(node)) {
				walk(path+"."+key, node[key])
			}
		case []any:
			for _, item := range node {
				walk(path+"[]", item)
			}
		default:
			found = append(found, fmt.Sprintf("%s = %T %[2]v", path, node))
		}
	}
	walk("", decode[any](t, document))
	return found
}

func lacking(want, got []string) []string {
	return slices.DeleteFunc(want, func(item string) bool { return slices.Contains(got, item) })
}

// wantWhole fails unless what was read, written out again, has all that was stored.
func wantWhole(t *testing.T, stored string, read any) {
	t.Helper()
	again, err := json.Marshal(read)
	if err != nil {
		t.Fatal(err)
	}
	if lost := lacking(leaves(t, stored), leaves(t, string(again))); len(lost) > 0 {
		t.Errorf("lost %q", lost)
	}
}

func TestVersion1ConfigAndBaselineKeepTheirEffect(t *testing.T) {
	t.Chdir(filepath.Join("testdata", "v1"))
	clitest.Run(t, "", "replay").Want(t, 0, `"failOn": "low"`, `"name": "ssa"`, "It is harmless.", "Every node has the image.")
	withoutConfig := []string{"replay", "releases", "-n", "shop", "--fail-on", "low", "--config", os.DevNull}
	clitest.Run(t, "", withoutConfig...).Want(t, 1)
	clitest.Run(t, "", append(withoutConfig, "--baseline", "baseline.json")...).Want(t, 0, "2 in the baseline")
}

func TestVersion1ReportsOpenWhole(t *testing.T) {
	for _, name := range []string{"replay.json", "waived.json", "audit.json"} {
		stored := frozen(t, name)
		wantWhole(t, stored, json.RawMessage(clitest.Run(t, stored, "report", "-", "-o", "json").Stdout))
	}
}

func TestVersion1UndoFileOpensWhole(t *testing.T) {
	file, err := guard.ReadUndo(filepath.Join("testdata", "v1", "undo.json"))
	if err != nil {
		t.Fatal(err)
	}
	wantWhole(t, frozen(t, "undo.json"), file)
}

func TestVersion1ReleaseRecordOpensWhole(t *testing.T) {
	stored := testenv.Object(t, frozen(t, "record.yaml"))
	r, err := record.Read(stored)
	if err != nil || !record.Is(stored) {
		t.Fatalf("is a record: %v, error: %v", record.Is(stored), err)
	}
	wantWhole(t, stored.Text("data", "record.json"), r)
	wantWhole(t, frozen(t, "inventory.json"), r.Inventory)
}

func TestVersion2ReleaseRecordOpensWhole(t *testing.T) {
	stored := decode[[]object.Object](t, frozen(t, "../v2/record.json"))
	r, err := record.Read(stored[0], stored[1:]...)
	if err != nil || r.SchemaVersion != 2 || !record.Is(stored[0]) || !record.IsPart(stored[1]) {
		t.Fatalf("read %+v, error: %v", r, err)
	}
	wantWhole(t, stored[0].Text("data", "record.json"), r)
	wantWhole(t, frozen(t, "../v2/inventory.json"), r.Inventory)
}

func TestVersion1CommandsAndFlagsRemain(t *testing.T) {
	for line := range strings.Lines(frozen(t, "commands.txt")) {
		path, flags, _ := strings.Cut(line, ":")
		cmd, _, err := cli.NewRoot(io.Discard).Find(strings.Fields(path)[1:])
		if err != nil || cmd.CommandPath() != path {
			t.Errorf("%s is gone", path)
			continue
		}
		for flag := range strings.FieldsSeq(flags) {
			name, long := strings.CutPrefix(flag, "--")
			if long && cmd.Flags().Lookup(name) == nil || !long && cmd.Flags().ShorthandLookup(flag[1:]) == nil {
				t.Errorf("%s has lost %s", path, flag)
			}
		}
	}
}

func TestVersion1JSONFieldsRemain(t *testing.T) {
	t.Chdir(testenv.Root())
	// fields leaves out the values, and the objects that a report keys by their content.
	fields := func(document string) (names []string) {
		for _, leaf := range leaves(t, document) {
			if name, _, _ := strings.Cut(leaf, " = "); !strings.HasPrefix(name, ".objects.") {
				names = append(names, name)
			}
		}
		return names
	}
	for name, line := range map[string]string{
		"replay.json":        "demo",
		"audit.json":         "audit --from examples/audit/cluster.yaml",
		"admit.json":         "admit -f examples/admit/fixed-uid.yaml -f examples/admit/run-level.yaml",
		"fix-manifests.json": "fix manifests examples/storefront",
	} {
		out := clitest.Run(t, "", strings.Fields(line+" -o json")...)
		if lost := lacking(fields(frozen(t, name)), fields(out.Stdout)); len(lost) > 0 {
			t.Errorf("vestige %s has lost %q\n%s", line, lost, out.Stderr)
		}
	}
}

func TestVersion1WebhookRoutesRemain(t *testing.T) {
	clitest.Run(t, "", "install").Want(t, 0, strings.Fields(frozen(t, "routes.txt"))...)
}
