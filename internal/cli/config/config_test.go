package config

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func testFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("replay", pflag.ContinueOnError)
	flags.String("to", "", "")
	flags.Bool("new-only", false, "")
	flags.StringSlice("born", nil, "")
	flags.StringArray("set", nil, "")
	flags.StringToString("image-user", nil, "")
	flags.String("config", "", "")
	return flags
}

// settle returns the flags that are set once the file is applied after the arguments.
func settle(text string, args ...string) (string, error) {
	flags := testFlags()
	if err := flags.Parse(args); err != nil {
		return "", err
	}
	file, err := Parse("v.yaml", []byte(text), flags)
	if err != nil {
		return "", err
	}
	if err := file.Apply(flags); err != nil {
		return "", err
	}
	var set []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			set = append(set, flag.Name+"="+flag.Value.String())
		}
	})
	return strings.Join(set, " "), nil
}

var settings = []struct{ name, text, args, want string }{
	{"an empty file", "# nothing yet\n", "", ""},
	{"a version keeps its zero", "schemaVersion: 1\nto: 4.10\nborn: [4.10, 1.0]", "", "born=[4.10,1.0] to=4.10"},
	{"one value for a list", "born: 1.2", "", "born=[1.2]"},
	{"an empty list is a setting", "born: []", "", "born=[]"},
	{"a key with no value is none", "to:\nwaivers:\nsources:", "", ""},
	{"YAML 1.1's booleans", "newOnly: yes", "", "new-only=true"},
	{"false is a setting", "newOnly: false", "", "new-only=false"},
	{"pairs", "imageUser: [web:1=0]", "", "image-user=[web:1=0]"},
	{"an alias", "to: &v 2.0\nborn: [*v]", "", "born=[2.0] to=2.0"},
	{"BOM, CRLF and a document marker", "\ufeff---\r\nto: a\r\n---\r\n", "", "to=a"},
	{"JSON", `{"to": "a", "newOnly": true}`, "", "new-only=true to=a"},
	{"flags win, and replace a list", "to: a\nborn: [1, 2]\nnewOnly: true", "--born=3 --new-only=false", "born=[3] new-only=false to=a"},
}

func TestSettings(t *testing.T) {
	for _, test := range settings {
		t.Run(test.name, func(t *testing.T) {
			if got, err := settle(test.text, strings.Fields(test.args)...); err != nil || got != test.want {
				t.Errorf("got %q, %v; want %q", got, err, test.want)
			}
		})
	}
}

var faults = map[string]string{
	"to: a\nnew-only: true":                        `v.yaml:2: unknown key "new-only"; did you mean newOnly?`,
	"config: other.yaml":                           `v.yaml:1: unknown key "config"; the keys are`,
	"to: a\nto: b":                                 "v.yaml:2: to is already set on line 1",
	"to: [a, b]":                                   "v.yaml:1: to takes a single value",
	"set:\n  a: b":                                 "v.yaml:2: set takes a value or a list of values",
	"newOnly: maybe":                               "v.yaml:1: newOnly must be true or false",
	"imageUser: web":                               "v.yaml:1: imageUser: invalid argument",
	"later: 1\nschemaVersion: 2":                   `v.yaml:2: schemaVersion is "2", and this vestige reads 1`,
	"- a":                                          "v.yaml:1: the file must be a map",
	"to: a\n---\nto: b":                            "v.yaml:3: a second YAML document",
	"to: a\n\tborn: b":                             "v.yaml:2: invalid YAML",
	"waivers:\n  id: a":                            "v.yaml:2: waivers must be a list",
	"waivers:\n- id: a":                            "v.yaml:2: a waiver needs a reason",
	"waivers:\n- {id: a, reason: ' '}":             "v.yaml:2: a waiver needs a reason",
	"waivers:\n- reason: r":                        "v.yaml:2: a waiver must say what it waives",
	"waivers:\n- kind: K\n  name:\n  reason: r":    "v.yaml:3: a waiver's name must be text that is not empty",
	"waivers:\n- id: a\n  reasn: r":                `v.yaml:3: unknown key "reasn"; did you mean reason?`,
	"waivers:\n- {id: a, reason: r, expires: 1/2}": "YYYY-MM-DD",
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range faults {
		if _, err := settle(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAnIDThatLooksLikeANumberStaysAsWritten(t *testing.T) {
	file, err := Parse("v.yaml", []byte("waivers:\n- {id: 012345678e90, reason: r}"), testFlags())
	if err != nil || file.Waivers[0].ID != "012345678e90" {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestAPathMayBeAListAsInJSONReports(t *testing.T) {
	file, err := Parse("v.yaml", []byte(`waivers: [{path: ["metadata", "labels", "x.io/y"], reason: r}]`), testFlags())
	if err != nil || file.Waivers[0].Path != "metadata.labels.x.io/y" {
		t.Errorf("got %+v, %v", file, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, test := range settings {
		f.Add(test.text)
	}
	for text := range faults {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := settle(text); err != nil && !strings.HasPrefix(err.Error(), "v.yaml") {
			t.Errorf("the error names no file: %v", err)
		}
	})
}
