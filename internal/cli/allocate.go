package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/command/allocate"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/sys/editfile"
)

type allocateFlags struct {
	request    allocate.Request
	audits     []string
	diff       bool
	incomplete incompleteFlag
}

func newAllocateCommand() *cobra.Command {
	var f allocateFlags
	cmd := &cobra.Command{
		Use:   "allocate [PATH...]",
		Short: "Give Namespace manifests their UID ranges before a cluster exists",
		Long: `OpenShift refuses a namespace's pods until a controller has given it a UID range,
which during an install can take minutes. allocate gives out the ranges beforehand.

PATH is a manifest, a folder of them or a release payload. By default its Namespaces
are printed with their annotations. Ranges that are already there are kept.`,
		Example: `  vestige allocate ./manifests --write
  vestige allocate ./payload --out-dir ./install/manifests
  vestige allocate --from-audit audit.json --namespace shop --out-dir ./install/manifests`,
		RunE: f.run,
	}
	defaults, flags := uidrange.DefaultAllocator(), cmd.Flags()
	flags.StringSliceVarP(&f.request.Names, "namespace", "n", nil, "also allocate for the namespace of this `NAME` (repeatable)")
	flags.StringArrayVar(&f.audits, "from-audit", nil, "also allocate for the namespaces that waited for a range, from this `FILE` saved by audit -o json (repeatable)")
	flags.BoolVar(&f.request.Write, "write", false, "edit the manifests in PATH, keeping comments and layout")
	flags.StringVar(&f.request.OutDir, "out-dir", "", "write a manifest for each namespace into this `DIR`, keeping the ranges in it")
	flags.BoolVar(&f.diff, "diff", false, "print what --write or --out-dir would change, and write nothing")
	flags.StringVar(&f.request.Pool, "uid-pool", defaults.Pool.String(), "the cluster's UID pool, as `START-END/SIZE`")
	flags.StringVar(&f.request.MCS, "mcs-range", defaults.MCS.String(), "the cluster's SELinux levels, as `PREFIX/CATEGORIES`")
	flags.IntVar(&f.request.Stride, "mcs-labels-per-project", defaults.Stride, "the `NUMBER` of levels that the cluster sets aside for each namespace")
	f.incomplete.add(flags)
	addPayloadFlags(flags, &f.request.Source.Payload)
	return cmd
}

func (f *allocateFlags) run(cmd *cobra.Command, paths []string) error {
	if len(paths)+len(f.request.Names)+len(f.audits) == 0 {
		return errors.New("no namespace was named; give a PATH, --namespace or --from-audit")
	}
	for _, path := range f.audits {
		audit, err := readReport(cmd, path)
		if err != nil {
			return err
		}
		f.request.Audits = append(f.request.Audits, audit)
	}
	in, err := allocate.Read(cmd.Context(), paths, f.request)
	for _, warning := range in.Warnings {
		printWarning(cmd.ErrOrStderr(), warning)
	}
	if err != nil {
		return err
	}
	plan, err := in.Plan()
	for _, u := range in.Unread {
		printWarning(cmd.ErrOrStderr(), "unread: "+u.What+": "+u.Why)
	}
	if err != nil {
		return err
	}
	if f.incomplete.refuses(in.Unread) {
		return fmt.Errorf("no range was given out; %w", errIncomplete)
	}
	for _, warning := range plan.Warnings {
		printWarning(cmd.ErrOrStderr(), warning)
	}
	if !f.request.Write && !f.diff && f.request.OutDir == "" {
		text, err := edit.Stream(plan.Objects())
		if err == nil {
			_, err = cmd.OutOrStdout().Write(text)
		}
		return err
	}
	changes, err := in.Changes(plan)
	if err != nil {
		return err
	}
	if f.diff {
		return printChanges(cmd.OutOrStdout(), changes)
	}
	if err := editfile.Write(changes); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s Wrote %s.\n", plan.Summary(), report.Count(len(changes), "file"))
	return nil
}
