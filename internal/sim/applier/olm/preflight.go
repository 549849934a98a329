package olm

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/crdify/pkg/config"
	"sigs.k8s.io/crdify/pkg/runner"
	"sigs.k8s.io/crdify/pkg/validations/property"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// unsafeCRD is the refusal of OLM v1's own check.
const unsafeCRD apiserver.Reason = "unsafe-crd"

// checkCRD is the preflight crdupgradesafety: the same library, with the same settings.
func checkCRD(api applier.API, manifest object.Object) error {
	if manifest.GVK().Version != apiextensionsv1.SchemeGroupVersion.Version {
		return nil
	}
	live, err := api.Do(apiserver.Request{Verb: apiserver.Get, ID: manifest.ID(), APIVersion: manifest.APIVersion()})
	if err != nil || live == nil || object.Equal(live.Get("spec", "versions"), manifest.Get("spec", "versions")) {
		return err
	}
	faults, err := unsafeChanges(live, manifest)
	if err != nil || len(faults) == 0 {
		return err
	}
	const shown = 3
	return &apiserver.Refusal{
		Reason: unsafeCRD, Path: object.Path{"spec", "versions"},
		Message: fmt.Sprintf("validating upgrade for CRD %q: %s", manifest.Name(), strings.Join(words.Shorten(faults, shown), "; ")),
	}
}

func unsafeChanges(live, manifest object.Object) (faults []string, err error) {
	// The library trusts every version to have a schema.
	if slices.ContainsFunc(slices.Concat(live.Items("spec", "versions"), manifest.Items("spec", "versions")), func(version object.Object) bool {
		return version.Get("schema", "openAPIV3Schema") == nil
	}) {
		return nil, nil
	}
	before, err := object.To[apiextensionsv1.CustomResourceDefinition](live)
	if err != nil {
		return nil, err
	}
	after, err := object.To[apiextensionsv1.CustomResourceDefinition](manifest)
	if err != nil {
		return nil, err
	}
	checks, err := runner.New(&config.Config{
		Conversion: config.ConversionPolicyIgnore, UnhandledEnforcement: config.EnforcementPolicyError,
		Validations: []config.ValidationConfig{
			{Name: "description", Enforcement: config.EnforcementPolicyNone},
			{Name: "enum", Enforcement: config.EnforcementPolicyError, Configuration: map[string]any{"additionPolicy": property.AdditionPolicyAllow}},
		},
	}, runner.DefaultRegistry())
	if err != nil {
		return nil, err
	}
	results := checks.Run(before, after)
	for _, result := range results.CRDValidation {
		for _, fault := range result.Errors {
			for line := range strings.Lines(fault) {
				faults = append(faults, result.Name+": "+strings.TrimSpace(line))
			}
		}
	}
	for _, version := range slices.Concat(results.SameVersionValidation, results.ServedVersionValidation) {
		for _, field := range version.PropertyComparisons {
			for _, result := range field.ComparisonResults {
				for _, fault := range result.Errors {
					// The lines after the first are a dump of the two schemas.
					fault, _, _ = strings.Cut(fault, "\n")
					faults = append(faults, fmt.Sprintf("%s: %s: %s: %s", version.Version, field.Property, result.Name, strings.TrimRight(fault, " :")))
				}
			}
		}
	}
	slices.Sort(faults)
	return faults, nil
}
