package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/command/apply/view"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/report/mask"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/source/payload"
	"github.com/vestige-k8s/vestige/internal/sys/interrupt"
)

type applyFlags struct {
	releaseFlags
	options           apply.Options
	history           historyFlags
	incomplete        incompleteFlag
	sources, prune    []string
	version           string
	yes, dryRun, wait bool
}

func newApplyCommand() *cobra.Command {
	var f applyFlags
	cmd := &cobra.Command{
		Use:   "apply SOURCE",
		Short: "Install or upgrade a release so that it ends where a fresh install would",
		Long: `Apply installs or upgrades a release, and removes what earlier releases left, so that
its objects end as in a fresh install. Fields that others wrote are kept, and listed.

It shows a plan, checked by server dry runs, and asks before the first write. Whatever
it removes is first saved in an undo file, for 'vestige fix undo'. It prunes nothing
if a file of SOURCE could not be read.

SOURCE is a directory of manifests, a kustomization or a release payload.

The exit status is 0 if the release was applied, 1 if the plan is blocked and nothing
was written, and 2 if a file could not be read or the apply failed.`,
		Example: `  # See the plan
  vestige apply ./releases/2.0.0 --release-name shop -n shop --dry-run

  # Take over from kubectl or Helm, and remove what their releases left
  vestige apply ./releases/2.0.0 --release-name shop -n shop --history ./releases

  # In CI, allowing immutable changes and the loss of one claim
  vestige apply ./deploy --release-name shop --release-version 2.1.0 --yes \
    --recreate --prune PersistentVolumeClaim/shop/cache`,
		Args: oneArgument("SOURCE: a directory, kustomization or release payload"),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags, o := cmd.Flags(), &f.options
	f.register(cmd, "the `NAME` that the release is tracked under (default \""+apply.DefaultName+"\")",
		"the `NAME` of the namespace for the release's record, and for objects that name none (default the context's)")
	flags.StringVar(&f.version, "release-version", "", "the `VERSION` to record (default the directory's name, or the payload's version)")
	flags.StringArrayVar(&f.sources, "history", nil, "a `SOURCE` of the releases that other tools applied before (repeatable)")
	flags.BoolVarP(&f.yes, "yes", "y", false, "apply the plan without asking")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the plan and stop")
	flags.BoolVar(&o.Recreate, "recreate", false, "delete and create objects with an immutable change, unless they hold data")
	flags.StringArrayVar(&f.prune, "prune", nil, "delete the dropped object `Kind/[namespace/]name` although apply would keep it, or drop the items that others added to its lists (repeatable)")
	flags.StringVar(&o.UndoFile, "undo-file", "", "save whatever is removed in this `FILE` (default a new one in $XDG_STATE_HOME/vestige/undo)")
	f.incomplete.add(flags)
	flags.BoolVar(&o.Force, "force", false, "apply even if pods would not start, a CRD would drop data, or the release's metadata does not allow the upgrade")
	flags.BoolVar(&f.wait, "wait", true, "wait for workloads, Jobs and ClusterOperators")
	flags.DurationVar(&o.Timeout, "timeout", 10*time.Minute, "give up after this `TIME`; 0 means no limit")
	o.UIDRanges = apply.RangesAuto
	ranges := choice[apply.UIDRanges]{&o.UIDRanges, []apply.UIDRanges{apply.RangesAuto, apply.RangesWait, apply.RangesSkip}}
	flags.Var(ranges, "uid-ranges", "the `MODE` of waiting for a namespace's UID range before its workloads are created: "+ranges.list())
	addImageUsers(flags, &o.ImageUsers)
	flags.StringVar(&f.history.source.Payload.ReleaseImage, "release-image", "", "the `IMAGE` for {{.ReleaseImage}} in a payload's own manifests")
	addSourceFlags(flags, &f.history.source, &f.history.charts)
	return cmd
}

func (f *applyFlags) run(cmd *cobra.Command, arg string) error {
	r, err := f.prepare(cmd, arg)
	if err != nil {
		return err
	}
	m := maskOf(cmd)
	m.AddCluster(r.Live()...)
	blocked := len(r.Plan.Blockers) > 0
	asks := !f.yes && !f.dryRun && !blocked && r.Changes()
	if f.output == report.Text {
		err = writePlan(cmd.OutOrStdout(), mask.Apply(m, r.Plan))
	} else if asks {
		err = writePlan(cmd.ErrOrStderr(), mask.Apply(m, r.Plan))
	}
	if err == nil && asks {
		err = confirm(cmd, "Apply this plan?")
	}
	if err != nil {
		return err
	}
	if blocked {
		err = errFindings
	} else if !f.dryRun {
		defer interrupt.Hold()()
		progress := view.Progress(cmd.ErrOrStderr())
		err = r.Run(cmd.Context(), func(p apply.Progress) {
			// Masking looks at the whole release, which is too much for a mere count after each object.
			if p.Waiting != "" || p.Kept != "" {
				p = mask.Apply(m, p)
			}
			progress(p)
		})
	}
	err = cmp.Or(err, f.incomplete.status(false, r.Plan.Unread))
	if f.output == report.JSON {
		return cmp.Or(report.WriteJSON(cmd.OutOrStdout(), mask.Apply(m, r.Plan)), err)
	}
	page := newPage(cmd.OutOrStdout())
	view.Outcome(page, r.Plan)
	return cmp.Or(err, page.Flush())
}

func (f *applyFlags) prepare(cmd *cobra.Command, arg string) (*apply.Runner, error) {
	o := f.options
	o.AllowIncomplete = f.incomplete.allow
	o.Name, o.NoWait, o.Cluster = f.name, !f.wait, f.history.source.Payload
	for _, text := range f.prune {
		named, err := payload.ParseOverride(text)
		if err != nil {
			return nil, fmt.Errorf("--prune: %w", err)
		}
		o.Prune = append(o.Prune, named.ID)
	}
	config, err := f.cluster.config()
	if err != nil {
		return nil, err
	}
	if o.Namespace, err = f.namespaceOrCurrent(); err != nil {
		return nil, err
	}
	release, err := source.OpenRendered(cmd.Context(), arg, source.Options{Payload: o.Cluster, Progress: cmd.ErrOrStderr()}, history.Env{Namespace: o.Namespace})
	if err != nil {
		return nil, err
	}
	for _, warning := range release.Warnings {
		printWarning(cmd.ErrOrStderr(), warning.Error())
	}
	release.Name = cmp.Or(f.version, release.Name)
	var unread []finding.Unread
	if len(f.sources) > 0 {
		f.history.replay.Namespace, f.history.replay.ReleaseName = o.Namespace, f.name
		s, err := f.history.open(cmd, f.sources)
		if err == nil {
			o.History, err = s.Installs()
		}
		if err != nil {
			return nil, fmt.Errorf("--history: %w", err)
		}
		o.HistoryName, unread = s.Name, s.History.Unread
	}
	maskPlan(cmd, release)
	r, err := apply.Prepare(cmd.Context(), config, release, o)
	if err == nil {
		r.Plan.Unread = append(r.Plan.Unread, unread...)
	}
	return r, err
}

func writePlan(w io.Writer, plan *apply.Plan) error {
	page := newPage(w)
	view.Plan(page, plan)
	return page.Flush()
}
