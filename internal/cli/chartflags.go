package cli

import (
	"io"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/manifest"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// addChartFlags binds the flags that Helm has for rendering a chart.
func addChartFlags(to *pflag.FlagSet, options *chart.Options) {
	flags := &pflag.FlagSet{}
	v := &options.Values
	flags.StringSliceVar(&v.Files, "values", nil, "values `FILE` for every release of a chart, or - for standard input (repeatable)")
	flags.StringArrayVar(&v.Set, "set", nil, "set a chart's value, as `KEY=VALUE` (repeatable)")
	flags.StringArrayVar(&v.SetString, "set-string", nil, "set a chart's value to a string, as `KEY=VALUE` (repeatable)")
	flags.StringArrayVar(&v.SetFile, "set-file", nil, "set a chart's value from a file, as `KEY=PATH` (repeatable)")
	flags.StringArrayVar(&v.SetJSON, "set-json", nil, "set a chart's value from JSON, as `KEY=JSON` (repeatable)")
	flags.StringArrayVar(&v.SetLiteral, "set-literal", nil, "set a chart's value to a string, commas included, as `KEY=VALUE` (repeatable)")
	flags.StringSliceVar(&options.APIVersions, "api-versions", nil, "an `API` that a chart sees in .Capabilities beside the built-in ones (repeatable)")
	addUnder("Flags for charts", to, flags)
}

// readValues prepares a command's chart values, and tells its mask of them.
func readValues(cmd *cobra.Command, v *chart.Values) {
	readValuesOnce(v, cmd.InOrStdin())
	// Reading the source reports a fault in them.
	if values, err := v.Merge(); err == nil {
		maskOf(cmd).AddValues(values)
	}
}

// readValuesOnce lets every release have the same values from a pipe, which can be read only once.
func readValuesOnce(v *chart.Values, stdin io.Reader) {
	if v.ReadFile != nil {
		return
	}
	var files sync.Map
	v.ReadFile = func(name string) ([]byte, error) {
		read, _ := files.LoadOrStore(name, sync.OnceValues(func() ([]byte, error) {
			if name == "-" {
				return readLimited(name, stdin, manifest.MaxFileSize)
			}
			return readFile(name, manifest.MaxFileSize)
		}))
		return read.(func() ([]byte, error))()
	}
}
