package finding_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

func TestFlagsGiveTheSameValuesThroughAShellAndHelm(t *testing.T) {
	values := map[string]any{
		"a":      map[string]any{"on": true, "n": float64(3), "half": 0.5, "none": nil, "empty": map[string]any{}},
		"labels": map[string]any{"app.io/x,y=z[0]": "1"}, "size": "9Gi", "word": "true", "text": "it's a, b\n", "list": []any{map[string]any{"name": "x"}}, "blank": "",
	}
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\0' `+(&finding.Finding{Values: values}).Flags()).Output()
	if err != nil {
		t.Fatal(err)
	}
	var flags chart.Values
	for args := strings.Split(string(out), "\x00"); len(args) > 1; args = args[2:] {
		if args[0] == "--set" {
			flags.Set = append(flags.Set, args[1])
		} else {
			flags.SetJSON = append(flags.SetJSON, args[1])
		}
	}
	if got, err := flags.Merge(); err != nil || !object.Equal(map[string]any(got), values) {
		t.Errorf("%q gives %v, %v", out, got, err)
	}
}
