package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// tarOf returns an archive with one entry, whose content may be missing.
func tarOf(t *testing.T, header tar.Header) string {
	t.Helper()
	var b bytes.Buffer
	if err := tar.NewWriter(&b).WriteHeader(&header); err != nil {
		t.Fatal(err)
	}
	return b.String() + strings.Repeat("\x00", 1024)
}

func testLimits(t *testing.T, binary string) {
	t.Chdir(t.TempDir())
	bomb := configMap + "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	write(t, "large/a.yaml", configMap, 64<<20+1)
	write(t, "dump/a.yaml", configMap, 512<<20+1)
	write(t, "deep/a.yaml", configMap+"x: "+strings.Repeat("[", 1<<18), 0)
	write(t, "bomb/a.yaml", bomb, 0)
	for name, values := range map[string]string{"deepchart": "x: " + strings.Repeat("[", 201) + strings.Repeat("]", 201), "bombchart": bomb} {
		write(t, name+"/Chart.yaml", "apiVersion: v2\nname: a\nversion: 1.0.0\n", 0)
		write(t, name+"/templates/a.yaml", configMap, 0)
		write(t, name+"/values.yaml", values, 0)
	}
	write(t, "list/a.yaml", "apiVersion: v1\nkind: List\nitems:\n"+strings.Repeat("- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n", 1<<20), 0)
	write(t, "huge.tar", tarOf(t, tar.Header{Name: "a.yaml", Size: 8<<30 + 1}), 0)
	write(t, "escape.tar", tarOf(t, tar.Header{Name: "../a.yaml"}), 0)
	write(t, "link.tar", tarOf(t, tar.Header{Name: "a.yaml", Typeflag: tar.TypeSymlink, Linkname: "../outside.yaml"}), 0)
	write(t, "outside.yaml", configMap, 0)
	write(t, "linked/b.yaml", configMap, 0)
	if err := os.Symlink("../outside.yaml", "linked/a.yaml"); err != nil {
		t.Fatal(err)
	}
	for i := range 5001 {
		write(t, fmt.Sprintf("many/1.%d/a.yaml", i), configMap, 0)
	}
	for args, want := range map[string]string{
		"replay large":                          "limit of 64 MiB",
		"admit -f large/a.yaml":                 "limit of 64 MiB",
		"audit --from dump":                     "512 MiB",
		"replay list":                           "limit of 500,000",
		"admit -f list/a.yaml":                  "limit of 500,000",
		"replay deep":                           "limit of 200",
		"audit --from deep":                     "limit of 200",
		"replay bomb":                           "limit of 1,000,000",
		"admit -f bomb":                         "limit of 1,000,000",
		"audit --from bomb":                     "limit of 1,000,000",
		"replay deepchart":                      "values.yaml:1: ",
		"replay bombchart":                      "limit of 1,000,000",
		"replay deepchart --values bomb/a.yaml": "limit of 1,000,000",
		"allocate bomb":                         "limit of 1,000,000",
		"replay huge.tar":                       "8 GiB",
		"audit --from huge.tar":                 "8 GiB",
		"replay many":                           "limit of 5,000",
		"replay escape.tar":                     "outside",
		"audit --from escape.tar":               "outside",
		"replay link.tar":                       "a.yaml",
		"replay linked":                         "a.yaml",
	} {
		// The caps are 512 MiB of data and 20 s of CPU, which a busy machine does not use up.
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -d 524288 && ulimit -t 20 && exec "$0" `+args, binary)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !strings.HasPrefix(string(out), "vestige: ") || !strings.Contains(string(out), want) {
			t.Errorf("%s: %s, want status 2 and %q:\n%.500s", args, cmd.ProcessState, want, out)
		}
	}
}

func testEndlessTemplates(t *testing.T, binary string) {
	for name, c := range map[string]struct{ template, want string }{
		"nested loops":         {`{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}`, "limit of 2,000,000"},
		"a loop in a value":    {`{{ tpl .Values.loop . }}`, "limit of 2,000,000"},
		"a long list":          {`{{ until 99999999999 }}`, "limit of 2,000,000"},
		"a doubling string":    {`{{ $s := "x" }}{{ range until 99 }}{{ $s = print $s $s }}{{ end }}`, "limit of"},
		"a doubling list":      {`{{ $l := list 1 }}{{ range until 99 }}{{ $l = concat $l $l }}{{ end }}`, "limit of 256 MiB"},
		"repeat":               {`{{ repeat 99999999999 "x" }}`, "limit of 64 MiB"},
		"tpl of itself":        {`{{ tpl .Values.again . }}`, "limit of 256 MiB"},
		"include of itself":    {`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`, "nested reference"},
		"calls that branch":    {`{{ define "a" }}{{ with . }}{{ template "a" slice . 1 }}{{ template "a" slice . 1 }}{{ end }}{{ end }}{{ template "a" until 60 }}`, "limit of 2,000,000"},
		"output without end":   {`{{ $s := repeat 99999 "x" }}{{ range 999999 }}{{ $s }}{{ end }}`, "limit of 256 MiB"},
		"output that is large": {`{{ $s := repeat 1048576 "x" }}{{ range 65 }}{{ $s }}{{ end }}`, "limit of 64 MiB"},
	} {
		dir := t.TempDir()
		write(t, dir+"/Chart.yaml", "apiVersion: v2\nname: a\nversion: 1.0.0\n", 0)
		write(t, dir+"/values.yaml", "again: '{{ tpl .Values.again . }}'\nloop: '{{ range 99999999999 }}{{ end }}'\n", 0)
		write(t, dir+"/templates/a.yaml", configMap, 0)
		write(t, dir+"/templates/endless.yaml", c.template, 0)
		write(t, dir+"/templates/z.yaml", "", 0)
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -d 3145728 && ulimit -t 60 && exec "$0" replay "$1"`, binary, dir)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "templates/endless.yaml") || !strings.Contains(string(out), c.want) {
			t.Errorf("%s: %s, want status 2 and %q:\n%.500s", name, cmd.ProcessState, c.want, out)
		}
	}
}
