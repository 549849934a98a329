package cli

import (
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/source"
)

// addSourceFlags adds the flags that say which releases to read, and how.
func addSourceFlags(flags *pflag.FlagSet, o *source.Options) {
	flags.StringVar(&o.Since, "since", "", "leave out the releases before this `VERSION`, the oldest that you support")
	flags.StringSliceVar(&o.Skip, "skip", nil, "leave out this `VERSION` (repeatable)")
	flags.StringSliceVar(&o.Series, "series", nil, "the `NAME` of the tag prefix, chart or operator package to read, where a source holds several (repeatable)")
	addChartFlags(flags, &o.Chart)
	addPayloadFlags(flags, &o.Payload)
}
