package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/source/gitops"
)

// GitOps says which HelmReleases and Applications to check.
type GitOps struct {
	// Paths are files or folders in one working tree.
	Paths        []string
	ChangedSince string
	Source       source.Options
	// Reading is told of each revision that the report may quote, with what it renders if it does.
	Reading func(revision *gitops.Revision, rendered *history.Release, env history.Env)
}

// Applies reports whether the paths are to be read as a GitOps repository, and not as releases.
func (g GitOps) Applies() bool {
	asReleases := g.Source.NoGit || g.Source.Git != "" || len(g.Source.Refs)+len(g.Source.Paths) > 0
	return g.ChangedSince != "" || !asReleases && slices.ContainsFunc(g.Paths, gitops.Declares) && !slices.ContainsFunc(g.Paths, gitops.MayBeRelease)
}

// RunGitOps says what the working tree's change will do to the clusters that took the commits before it.
func RunGitOps(ctx context.Context, g GitOps, options Options) (*finding.Report, error) {
	if err := checkGitOpsOptions(g, options); err != nil {
		return nil, err
	}
	// The values are known, so no others are tried.
	options.Explore, options.CIValues = nil, false
	if len(g.Paths) == 0 {
		g.Paths = []string{"."}
	}
	repository, err := gitops.Open(ctx, g.Paths, g.Source)
	if err != nil {
		return nil, err
	}
	defer repository.Close()
	changes, err := repository.Changes(ctx, gitops.Selection{ChangedSince: g.ChangedSince, Since: g.Source.Since})
	if err != nil {
		return nil, err
	}
	return withRunner(options, func(r runner) (*finding.Report, error) {
		var reports []*finding.Report
		for _, in := range changes.Installs {
			c := gate{runner: r, reading: g.Reading, target: in.Target, apiVersions: changes.APIVersions, date: changes.Date}
			report, err := c.check(ctx, repository, in)
			if err != nil {
				return nil, err
			}
			reports = append(reports, report)
		}
		return combine(changes, reports), nil
	})
}

func checkGitOpsOptions(g GitOps, options Options) error {
	if i := slices.IndexFunc(g.Paths, func(name string) bool { return g.ChangedSince == "" && !gitops.Declares(name) }); i >= 0 {
		return fmt.Errorf("%s holds no HelmRelease or Application, and another of the files does; leave it out, or pass --no-git if each file is a release", g.Paths[i])
	}
	o := options.Scenario
	var given []string
	for flag, isSet := range map[string]bool{
		"--also": len(options.Also) > 0, "--applier": len(o.Appliers) > 0, "--born": len(o.Born) > 0, "--to": o.To != "", "--release-name": o.ReleaseName != "",
		"--skip": len(g.Source.Skip) > 0, "--git": g.Source.Git != "", "--refs": len(g.Source.Refs) > 0, "--path": len(g.Source.Paths) > 0, "--no-git": g.Source.NoGit,
		"--values VERSION=FILE": len(o.ValuesChanges) > 0, "--kube-version VERSION=KUBE": strings.Contains(strings.Join(o.KubeVersions, ""), "="),
	} {
		if isSet {
			given = append(given, flag)
		}
	}
	if len(given) == 0 {
		return nil
	}
	slices.Sort(given)
	return errors.New("the commits of a HelmRelease or Application say what is deployed and how, so leave out " + strings.Join(given, " and "))
}

// combine makes one report of those of the installs. A finding that several overlays show is there once.
func combine(changes *gitops.Changes, reports []*finding.Report) *finding.Report {
	all := &finding.Report{Target: history.WorkingTreeName, Installs: []finding.Install{}, Objects: map[string]object.Object{}}
	shownIn := map[string][]string{}
	for i, report := range reports {
		for _, f := range report.Findings {
			shownIn[f.Key] = append(shownIn[f.Key], changes.Installs[i].Target.Entry)
		}
		objects := all.ObjectCount + report.ObjectCount
		all.Installs = append(all.Installs, report.Installs...)
		merge(all, report, func(known *finding.Finding, f finding.Finding) {
			if outweighs(&f, known) {
				*known = f
			}
		})
		all.ObjectCount = objects
	}
	if len(reports) == 1 {
		only := reports[0]
		all.Releases, all.Births, all.Appliers, all.Paths = only.Releases, only.Births, only.Appliers, only.Paths
	}
	isShared := func(install string) bool {
		return len(slices.DeleteFunc(slices.Clone(all.Installs), func(in finding.Install) bool { return in.String() != install })) > 1
	}
	for i, in := range all.Installs {
		if isShared(in.String()) {
			all.Installs[i].Status += ", in " + changes.Installs[i].Target.Entry
		}
	}
	for i := 0; len(reports) > 1 && i < len(all.Findings); i++ {
		// Each install has releases of its own, which one axis cannot show.
		f := &all.Findings[i]
		f.Timeline = nil
		if isShared(f.Install) {
			f.Cause.Summary += " It shows in " + strings.Join(slices.Compact(shownIn[f.Key]), ", ") + "."
		}
	}
	all.Notices = slices.Concat(changes.Notices, all.Notices)
	if changes.Unchanged > 0 {
		all.Notices = append(all.Notices, fmt.Sprintf("Not replayed, as what they deploy has not changed: %d of %d.", changes.Unchanged, changes.Unchanged+len(reports)))
	}
	return all
}

// A revision that cannot be had makes a run incomplete if it is among the last ten, which Helm would
// keep, and was deployed in the last year. No later commit can mend an older one, and the gate would never pass.
const (
	recentRevisions = 10
	recentTime      = 365 * 24 * time.Hour
)

// gate checks one install.
type gate struct {
	runner
	reading     func(*gitops.Revision, *history.Release, history.Env)
	apiVersions []string
	// date is that of the commit which the change starts from.
	date time.Time
	// past is the route to the target.
	past   []*gitops.Revision
	target *gitops.Revision
	// notes holds what is unread, and the notices.
	notes finding.Report
}

func (c *gate) check(ctx context.Context, repository *gitops.Repository, in *gitops.Install) (*finding.Report, error) {
	if in.RemovedAt != nil {
		return c.checkRemoval(ctx, repository, in)
	}
	// The controller deploys nothing while it is suspended.
	past := slices.DeleteFunc(slices.Clone(in.Past), func(r *gitops.Revision) bool { return r.Suspended })
	all := append(slices.Clone(past), c.target)
	c.complete(all)
	if err := repository.Load(ctx, all[len(past):]); err != nil {
		return nil, err
	}
	report, err := &finding.Report{}, c.target.Err
	if err == nil {
		if err := repository.Load(ctx, past); err != nil {
			return nil, err
		}
		c.layValues(all)
		c.chooseRoute(past, in.Cut)
		report, err = c.judge(ctx)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	c.noteUnread(c.target)
	if err != nil {
		report = &finding.Report{}
		c.unread(c.subject(), strings.Replace(err.Error(), history.ValuesAdvice, "", 1))
	}
	report.Unread, report.Notices = append(report.Unread, c.notes.Unread...), slices.Concat(c.target.Notices, c.notes.Notices, report.Notices)
	c.label(report)
	return report, nil
}

func (c *gate) subject() string {
	if c.target.ID.Kind == "" {
		return c.target.File
	}
	return c.target.ID.String()
}

func (c *gate) unread(what, why string) {
	c.notes.Unread = append(c.notes.Unread, finding.Unread{What: what, Why: why})
}

func (c *gate) notice(format string, args ...any) {
	c.notes.Notices = append(c.notes.Notices, c.subject()+": "+fmt.Sprintf(format, args...))
}

func (c *gate) noteUnread(r *gitops.Revision) {
	for _, u := range r.Unread {
		c.unread(u.What+", for "+c.subject(), u.Why)
	}
}

// complete gives a revision that names no namespace that of the next one which does, so that it does not seem to have moved.
func (c *gate) complete(all []*gitops.Revision) {
	namespace, storage := cmp.Or(c.options.Scenario.Namespace, history.DefaultNamespace), ""
	for _, r := range all {
		namespace, storage = cmp.Or(r.Namespace, namespace), cmp.Or(r.Flux.Target, storage)
	}
	for _, r := range slices.Backward(all) {
		namespace, storage = cmp.Or(r.Namespace, namespace), cmp.Or(r.Flux.Target, storage)
		r.Namespace, r.Flux.Target = namespace, strings.Join([]string{r.ID.Name, r.ReleaseName, namespace, storage}, " ")
	}
}

// layValues lays the values of the command line over those of each revision, and tells the mask of them.
func (c *gate) layValues(all []*gitops.Revision) {
	for _, r := range all {
		if r.Err == nil {
			r.Values = r.Values.Under(c.options.Scenario.Values)
			rendered, err := r.Release.Rendered(c.env(r))
			if _, invalid := errors.AsType[*history.InvalidSchemaError](err); invalid && r != c.target {
				r.SkipSchema = true
				rendered, _ = r.Release.Rendered(c.env(r))
			}
			c.reading(r, rendered, c.env(r))
		}
	}
}

// chooseRoute passes over the revisions that were never deployed, and starts after the last one that cannot be had.
func (c *gate) chooseRoute(past []*gitops.Revision, cut bool) {
	var leftOut []string
	var why error
	for i, r := range slices.Backward(past) {
		err, isRecent := r.Err, len(c.past) == 0 || len(past)-i <= recentRevisions && c.date.Sub(r.Until) < recentTime
		_, neverDeployed := errors.AsType[*history.BrokenError](err)
		if err == nil {
			_, err = r.Release.Render(c.env(r))
			neverDeployed = len(r.Unread) == 0 && !errors.Is(err, history.ErrNoDependency) && (len(c.past) > 0 || c.rendersAny(past[:i]))
		}
		if isRecent {
			c.noteUnread(r)
		}
		if err == nil {
			c.past = slices.Insert(c.past, 0, r)
			continue
		}
		if neverDeployed {
			leftOut, why = append(leftOut, r.Commit.String()), cmp.Or(why, err)
			continue
		}
		cause := strings.Replace(err.Error(), history.ValuesAdvice, "", 1)
		switch cut = false; {
		case !isRecent:
			c.notice("the route starts at commit %s, as the one before cannot be had: %s.", c.past[0].Commit, cause)
		case len(c.past) > 0:
			cause += "; to start after it, pass --since " + c.past[0].Commit.String()
			fallthrough
		default:
			c.unread(fmt.Sprintf("%s at commit %s", c.subject(), r.Commit), cause)
		}
		break
	}
	if len(leftOut) > 0 {
		c.notice("left out, as they cannot be deployed as they stand: commits %s. In %s: %s.", words.List(leftOut, 3), leftOut[0], strings.Replace(why.Error(), history.ValuesAdvice, "", 1))
	}
	if cut && len(c.past) > 0 {
		c.notes.Notices = append(c.notes.Notices, "A route has at most the last 30 changes and 1,000 commits, and is taken to start with a fresh install.")
	}
	if c.target.Suspended {
		c.notice("it is suspended, so this is what happens when it is resumed.")
	}
}

func (c *gate) rendersAny(revisions []*gitops.Revision) bool {
	return slices.ContainsFunc(revisions, func(r *gitops.Revision) bool {
		if r.Err != nil {
			return false
		}
		_, err := r.Release.Render(c.env(r))
		return err == nil
	})
}

// label makes the report's findings those of this install. Two installs may ignore one value, so their IDs must differ.
func (c *gate) label(report *finding.Report) {
	t := c.target
	in := finding.Install{Name: cmp.Or(t.ID.Name, t.File), Namespace: t.Namespace, Tool: t.Tool, Version: t.Version(), Status: "new"}
	if t.Release != nil {
		in.Chart = t.Release.ChartName
	}
	if before := c.before(); before != nil {
		in.BornIn, in.Status = c.past[0].Release.Name, "changed"
		if before.Version() != t.Version() {
			in.Status = "was " + before.Version()
		}
	} else if len(report.Unread) > 0 {
		in.Status = "unread"
	}
	report.Installs = []finding.Install{in}
	for i := range report.Findings {
		f := &report.Findings[i]
		f.Install, f.Key = in.String(), finding.NewKey(f.Key, in.String())
		for j, key := range f.ExplainedBy {
			f.ExplainedBy[j] = finding.NewKey(key, in.String())
		}
	}
}

// before returns what is deployed now; nil for a new install.
func (c *gate) before() *gitops.Revision {
	if len(c.past) == 0 {
		return nil
	}
	return c.past[len(c.past)-1]
}
