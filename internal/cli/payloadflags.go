package cli

import (
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/source/payload"
)

// addPayloadFlags adds the flags that describe the cluster a release payload is for.
func addPayloadFlags(to *pflag.FlagSet, options *payload.Options) {
	flags := &pflag.FlagSet{}
	flags.StringVar(&options.Profile, "profile", payload.DefaultProfile, "the cluster `profile` that selects a payload's manifests")
	flags.StringVar(&options.FeatureSet, "feature-set", payload.DefaultFeatureSet, "the cluster's feature `set`, such as TechPreviewNoUpgrade")
	flags.StringSliceVar(&options.Capabilities, "capabilities", nil, "the enabled capabilities, as `names` or a baseline set such as None or v4.14 (default all)")
	flags.StringVar(&options.ExcludeID, "exclude-id", "", "skip manifests annotated exclude.release.openshift.io/`ID`, as a hosted cluster does")
	flags.Var(&overridesFlag{into: &options.Overrides}, "override", "leave the object `Kind[.group]/[namespace/]name` unmanaged (repeatable)")
	addUnder("Flags for release payloads", to, flags)
}

type overridesFlag struct{ into *[]payload.Override }

func (f *overridesFlag) Type() string   { return "stringArray" }
func (f *overridesFlag) String() string { return "" }

func (f *overridesFlag) Set(text string) error {
	override, err := payload.ParseOverride(text)
	if err == nil {
		*f.into = append(*f.into, override)
	}
	return err
}
