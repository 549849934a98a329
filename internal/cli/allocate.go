package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/command/allocate"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/source"
)

type allocateFlags struct {
	source            source.Options
	names, audits     []string
	pool, mcs, outDir string
	stride            int
	write, diff       bool
	incomplete        incompleteFlag
	// unread is what may hold namespaces, or ranges that are taken.
	unread []finding.Unread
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
	flags.StringSliceVarP(&f.names, "namespace", "n", nil, "also allocate for the namespace of this `NAME` (repeatable)")
	flags.StringArrayVar(&f.audits, "from-audit", nil, "also allocate for the namespaces that this saved audit, a JSON `FILE`, found waiting for a range (repeatable)")
	flags.BoolVar(&f.write, "write", false, "edit the manifests in PATH, keeping comments and layout")
	flags.StringVar(&f.outDir, "out-dir", "", "write a manifest for each namespace into this `DIR`, keeping the ranges in it")
	flags.BoolVar(&f.diff, "diff", false, "print what --write or --out-dir would change, and write nothing")
	flags.StringVar(&f.pool, "uid-pool", defaults.Pool.String(), "the cluster's UID pool, as `START-END/SIZE`")
	flags.StringVar(&f.mcs, "mcs-range", defaults.MCS.String(), "the cluster's SELinux levels, as `PREFIX/CATEGORIES`")
	flags.IntVar(&f.stride, "mcs-labels-per-project", defaults.Stride, "the `NUMBER` of levels that the cluster sets aside for each namespace")
	f.incomplete.add(flags)
	addPayloadFlags(flags, &f.source.Payload)
	return cmd
}

func (f *allocateFlags) allocator() (a uidrange.Allocator, err error) {
	if a.Stride = f.stride; a.Stride < 1 {
		return a, errors.New("--mcs-labels-per-project must be at least 1")
	}
	if a.Pool, err = uidrange.ParsePool(f.pool); err != nil {
		return a, err
	}
	if a.Pool.Start == 0 {
		return a, fmt.Errorf("UID pool %q holds root's UID; start it above 0", f.pool)
	}
	a.MCS, err = uidrange.ParseMCSRange(f.mcs)
	return a, err
}

// namespaceSource is the manifests in one PATH.
type namespaceSource struct {
	// dir is "" if they are not on disk.
	path, dir string
	docs      []manifest.Doc
}

func (f *allocateFlags) open(cmd *cobra.Command, path string) (namespaceSource, error) {
	s := namespaceSource{path: path, dir: path}
	release, err := source.OpenRendered(cmd.Context(), path, f.source, history.Env{})
	if errors.Is(err, history.ErrNoObjects) {
		// An empty folder is where new files go, but a file was meant to be read.
		if !isDir(path) {
			printWarning(cmd.ErrOrStderr(), fmt.Sprintf("skipped %s: %v", path, history.ErrNoObjects))
		}
		return s, nil
	} else if err != nil {
		return s, err
	}
	s.dir, f.unread = release.Dir, append(f.unread, release.UnreadFiles()...)
	for _, m := range release.Manifests {
		if m.Role != history.Hook {
			s.docs = append(s.docs, m.Doc)
		}
	}
	return s, nil
}

func (f *allocateFlags) run(cmd *cobra.Command, paths []string) error {
	if len(paths)+len(f.names)+len(f.audits) == 0 {
		return errors.New("nothing to allocate for; give a PATH, --namespace or --from-audit")
	}
	if _, err := os.Stat(f.outDir); err == nil {
		paths = append(slices.DeleteFunc(paths, func(path string) bool { return samePath(path, f.outDir) }), f.outDir)
	}
	var sources []namespaceSource
	for _, path := range paths {
		s, err := f.open(cmd, path)
		if err != nil {
			return err
		}
		sources = append(sources, s)
	}
	plan, err := f.plan(cmd, sources)
	for _, u := range finding.SortUnread(f.unread) {
		printWarning(cmd.ErrOrStderr(), "unread: "+u.What+": "+u.Why)
	}
	if err != nil {
		return err
	}
	if f.incomplete.refuses(f.unread) {
		return fmt.Errorf("no range was given out; %w", errIncomplete)
	}
	for _, warning := range plan.Warnings {
		printWarning(cmd.ErrOrStderr(), warning)
	}
	if !f.write && !f.diff && f.outDir == "" {
		text, err := edit.Stream(plan.Objects())
		if err == nil {
			_, err = cmd.OutOrStdout().Write(text)
		}
		return err
	}
	changes, err := f.changes(plan, sources)
	if err != nil {
		return err
	}
	if f.diff {
		return printChanges(cmd.OutOrStdout(), changes)
	}
	if err := writeChanges(changes); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s Wrote %s.\n", plan.Summary(), report.Count(len(changes), "file"))
	return nil
}

func samePath(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (f *allocateFlags) plan(cmd *cobra.Command, sources []namespaceSource) (*allocate.Plan, error) {
	allocator, err := f.allocator()
	if err != nil {
		return nil, err
	}
	names := f.names
	for _, path := range f.audits {
		audit, err := readReport(cmd, path)
		if err != nil {
			return nil, err
		}
		names, f.unread = append(names, allocate.Late(audit)...), append(f.unread, audit.Unread...)
	}
	var docs []manifest.Doc
	for _, s := range sources {
		for _, doc := range s.docs {
			doc.File = filepath.Join(s.dir, doc.File)
			docs = append(docs, doc)
		}
	}
	plan, err := allocate.New(allocator, docs, names)
	if err == nil && len(plan.Namespaces) == 0 {
		err = errors.New("found no Namespace, and none that an audit saw waiting; name one with --namespace")
	}
	return plan, err
}

// changes annotates manifests in place, and adds a file for each namespace that is still without.
func (f *allocateFlags) changes(plan *allocate.Plan, sources []namespaceSource) ([]edit.Change, error) {
	var folders []*edit.Folder
	var placed []string
	home := f.outDir
	for _, s := range sources {
		if f.outDir != "" && !f.write && s.path != f.outDir {
			continue
		}
		if s.dir == "" {
			return nil, fmt.Errorf("%s is not a folder that can be edited; use --out-dir without --write", s.path)
		}
		folder := edit.NewFolder(s.dir, readUnder(s.dir))
		met, err := plan.Annotate(folder, s.docs)
		if err != nil {
			return nil, err
		}
		if home == "" && isDir(s.path) {
			home = s.dir
		}
		if f.outDir == "" || s.path == f.outDir {
			placed = append(placed, met...)
		}
		folders = append(folders, folder)
	}
	added := edit.NewFolder(home, nil)
	plan.Emit(added, placed)
	if files, _ := added.Changes(); len(files) > 0 && home == "" {
		return nil, errors.New("some namespaces have no manifest to edit; say where to put theirs with --out-dir")
	}
	return edit.Changes(append(folders, added))
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
