package cli

import (
	"io"
	"log"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// chartFlags are the flags that Helm has for rendering a chart.
type chartFlags struct {
	values      chart.Values
	apiVersions []string
	// changes are the files of --values VERSION=FILE, once read.
	changes []history.ValuesChange
}

func (f *chartFlags) add(to *pflag.FlagSet) {
	flags, v := &pflag.FlagSet{}, &f.values
	flags.StringSliceVar(&v.Files, "values", nil, "a chart's values, as `[VERSION=]FILE` for every release or from that one on; - is standard input (repeatable)")
	flags.StringArrayVar(&v.Set, "set", nil, "set a chart's value, as `KEY=VALUE` (repeatable)")
	flags.StringArrayVar(&v.SetString, "set-string", nil, "set a chart's value to a string, as `KEY=VALUE` (repeatable)")
	flags.StringArrayVar(&v.SetFile, "set-file", nil, "set a chart's value from a file, as `KEY=PATH` (repeatable)")
	flags.StringArrayVar(&v.SetJSON, "set-json", nil, "set a chart's value from JSON, as `KEY=JSON` (repeatable)")
	flags.StringArrayVar(&v.SetLiteral, "set-literal", nil, "set a chart's value to a string, commas included, as `KEY=VALUE` (repeatable)")
	flags.StringSliceVar(&f.apiVersions, "api-versions", nil, "an `API` that a chart sees in .Capabilities beside the built-in ones (repeatable)")
	addUnder("Flags for charts", to, flags)
}

// read merges the values, and tells the command's mask of them.
func (f *chartFlags) read(cmd *cobra.Command) (history.Values, error) {
	// Helm's libraries log a warning for each rendering, and some quote the user's values.
	log.SetOutput(io.Discard)
	f.values.ReadFile = func(name string) ([]byte, error) {
		if name == "-" {
			return readLimited(name, cmd.InOrStdin(), manifest.MaxFileSize)
		}
		return readFile(name, manifest.MaxFileSize)
	}
	always := f.values
	always.Files, f.changes = nil, nil
	for _, arg := range f.values.Files {
		version, file := cutVersion(arg)
		if version == "" {
			always.Files = append(always.Files, file)
			continue
		}
		values, err := chart.Values{Files: []string{file}, ReadFile: f.values.ReadFile}.Merge()
		if err != nil {
			return nil, err
		}
		maskOf(cmd).AddValues(values)
		f.changes = append(f.changes, history.ValuesChange{From: version, Values: values})
	}
	values, err := always.Merge()
	maskOf(cmd).AddValues(values)
	return values, err
}

// cutVersion splits [VERSION=]FILE. A file that exists may have = in its name.
func cutVersion(arg string) (version, file string) {
	version, file, found := strings.Cut(arg, "=")
	if _, err := os.Stat(arg); err == nil || !found || version == "" {
		return "", arg
	}
	return version, file
}
