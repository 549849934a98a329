package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/command/admit"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/report/mask"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/source/fetch"
	"github.com/vestige-k8s/vestige/internal/source/registry"
)

type admitFlags struct {
	outputFlags
	files, canUse   []string
	openshift, born string
	inspect         bool
	source          source.Options
	charts          chartFlags
	releaseName     string
	options         admit.Options
}

func newAdmitCommand() *cobra.Command {
	var f admitFlags
	cmd := &cobra.Command{
		Use:   "admit -f PATH...",
		Short: "Say whether OpenShift will admit and start workloads, and why",
		Long: `Runs OpenShift's pod admission offline: the run-level bypass, SecurityContextConstraints,
Pod Security Admission and the kubelet's non-root check. For a workload that is stopped
it names the fields and lines, and suggests edits or a grant that it has tried. For a
chart it suggests values in place of edits.

Namespaces, service accounts, SCCs and RBAC in the input lie over the release's defaults.
No cluster is contacted.

Exit status: 0 no workload is known to be stopped, 1 one is refused or cannot start, 2 a file
that may hold workloads was not read, bad usage or bad input.`,
		Example: `  vestige admit -f deployment.yaml
  vestige admit -f ./charts/app --values production.yaml -n shop
  kubectl kustomize overlays/prod | vestige admit -f - --inspect-images
  vestige admit -f manifests/ --openshift 4.14 --born 4.9 -o json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			// A shell pattern after -f puts all but its first match among the arguments.
			f.files = append(f.files, args...)
			return f.run(cmd)
		},
	}
	f.add(cmd.Flags())
	return cmd
}

func (f *admitFlags) add(flags *pflag.FlagSet) {
	cluster := &f.options.Cluster
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "`PATH` of a file, directory or chart, or - for standard input (repeatable)")
	flags.StringVarP(&f.options.Namespace, "namespace", "n", history.DefaultNamespace, "`NAMESPACE` of the objects that name none")
	flags.StringVar(&f.openshift, "openshift", ocp.Default.String(), "OpenShift `VERSION` whose admission, SCCs and grants apply")
	flags.StringVar(&f.born, "born", "", "`VERSION` at which the cluster was installed (default: the same as --openshift)")
	flags.BoolVar(&cluster.NoDefaults, "no-default-sccs", false, "use only the SCCs and grants in the input")
	flags.StringSliceVar(&f.canUse, "can-use", nil, "replace RBAC: service accounts may use exactly these `SCCS`, and the requester none")
	flags.StringVar(&cluster.User.Username, "as", "", "`USER` who creates bare Pods (default: an ordinary user)")
	flags.StringArrayVar(&cluster.User.Groups, "as-group", nil, "a `GROUP` of that user (repeatable)")
	flags.BoolVar(&cluster.EnforcePodSecurity, "enforce-pod-security", false, "turn on the feature gate OpenShiftPodSecurityAdmission")
	addImageUsers(flags, (*map[string]string)(&cluster.ImageUsers))
	flags.BoolVar(&f.inspect, "inspect-images", false, "ask registries for the USER of the images on which a verdict depends")
	flags.StringVar(&f.releaseName, "release-name", "", "`NAME` that a chart is installed under (default: the chart's)")
	addShowValues(flags)
	f.charts.add(flags)
	addDownloadFlags(flags, &f.source)
	f.outputFlags.add(flags)
	flags.Lookup("fail-on").Usage = "exit 1 from this `SEVERITY`: a stopped pod is high; one that may not start, or is bypassed, is low"
	flags.Lookup("all").Hidden = true // every workload is shown anyway
}

// parse checks the flags and completes the options.
func (f *admitFlags) parse(flags *pflag.FlagSet) (err error) {
	cluster := &f.options.Cluster
	if len(f.files) == 0 {
		return errors.New("no input; give a file, directory or chart with -f, or -f - for standard input")
	}
	if len(validation.IsDNS1123Label(f.options.Namespace)) > 0 {
		return fmt.Errorf("--namespace: %q is not a namespace's name: use lower-case letters, digits and hyphens", f.options.Namespace)
	}
	if cluster.Release, err = ocp.Parse(f.openshift); err != nil {
		return fmt.Errorf("--openshift: %w", err)
	}
	if flags.Changed("born") {
		if cluster.Born, err = ocp.Parse(f.born); err != nil {
			return fmt.Errorf("--born: %w", err)
		}
	}
	if flags.Changed("can-use") {
		cluster.OnlySCCs = []string{}
		for _, name := range f.canUse {
			name = strings.TrimSpace(name)
			if name != "" {
				cluster.OnlySCCs = append(cluster.OnlySCCs, name)
			}
		}
	}
	if flags.Changed("as") || flags.Changed("as-group") {
		cluster.User.Groups = append(cluster.User.Groups, scc.GroupAuthenticated)
	}
	return nil
}

func (f *admitFlags) run(cmd *cobra.Command) error {
	if err := f.parse(cmd.Flags()); err != nil {
		return err
	}
	if slices.Contains(f.files, "-") && slices.Contains(f.charts.values.Files, "-") {
		return errors.New("-f and --values cannot both read standard input; put one in a file")
	}
	values, err := f.charts.read(cmd)
	if err != nil {
		return err
	}
	if len(f.charts.changes) > 0 {
		return errors.New("--values VERSION=FILE is for a history, and admit reads one release; pass only the FILE")
	}
	f.source.Progress = cmd.ErrOrStderr()
	loader := admit.Loader{Stdin: cmd.InOrStdin(), Source: f.source, Release: f.options.Cluster.Release}
	loader.Env = history.Env{Name: f.releaseName, Namespace: f.options.Namespace, Values: values, APIVersions: f.charts.apiVersions}
	loader.Opened = func(release *history.Release, env history.Env) { addInput(maskOf(cmd), release, env) }
	loaded, err := loader.Load(cmd.Context(), f.files)
	if err != nil {
		return err
	}
	if f.inspect {
		downloads := fetch.New(f.source.Downloads)
		defer downloads.Close()
		f.options.InspectImage = imageUserFrom(registry.New(downloads, f.source.Registry))
	}
	f.options.Charts = loaded.Charts
	result, err := admit.Run(cmd.Context(), loaded.Docs, f.options)
	if err != nil {
		return err
	}
	result.Notices = append(loaded.Warnings, result.Notices...)
	result.Unread = finding.SortUnread(append(loaded.Unread, result.Unread...))
	result = masked(cmd, result)
	if slices.ContainsFunc(result.Results, func(r admit.Result) bool { return strings.Contains(r.Suggestion.Flags, mask.Hidden) }) {
		result.Notices = append(result.Notices, "the suggested values repeat some of yours, which are hidden; add --show-values before you copy them")
	}
	return f.finish(cmd, result)
}

func imageUserFrom(client *registry.Client) func(context.Context, string) (string, error) {
	return func(ctx context.Context, image string) (string, error) {
		config, err := client.Config(ctx, image)
		if err != nil {
			return "", err
		}
		return config.Config.User, nil
	}
}

func (f *admitFlags) finish(cmd *cobra.Command, result *admit.Report) (err error) {
	out, findings := cmd.OutOrStdout(), result.Findings()
	switch f.output {
	case report.Text:
		err = admit.WriteText(out, result, terminal(out))
	case report.JSON:
		err = report.WriteJSON(out, result)
	default:
		return f.write(cmd, findings)
	}
	if err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return f.incomplete.status(findings.Fails(f.failOn), findings.Unread)
}
