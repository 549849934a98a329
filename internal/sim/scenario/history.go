package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/kubeapi"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/argocd"
	"github.com/vestige-k8s/vestige/internal/sim/applier/catalog"
	"github.com/vestige-k8s/vestige/internal/sim/applier/librarygo"
)

// The values of Options.CRDs.
const (
	CRDsInstallOnly  = "install-only"
	CRDsAppliedFirst = "applied-first"
)

// Options say how a history was applied, as the flags of replay do. The zero value is the default.
type Options struct {
	// To is the target; Born limits the births.
	To   string
	Born []string
	// Paths holds any of chain, direct, any, graph, failed and rollback. Detours
	// means that the caller follows the last two, which are scenarios of their own.
	Paths   []string
	Detours bool
	// NewOnly suppresses what the release before the target already had; nil
	// means only if the target is a working tree.
	NewOnly *bool

	// Appliers and KubeVersions hold VALUE or VERSION=VALUE.
	Appliers, KubeVersions []string
	// Namespace defaults to history.DefaultNamespace, and ReleaseName to the newest chart's name.
	Namespace, ReleaseName string
	Values                 history.Values
	APIVersions            []string
	Prune, ReuseValues     bool
	CVOVersion             string
	ArgoCD                 applier.ArgoCD
	Flux                   applier.Flux
	Helm                   applier.Helm
	// CRDs is "applied-first" if users apply a chart's crds/ before each upgrade.
	CRDs string
	// ValuesChanges lie over Values, each from its release on.
	ValuesChanges []history.ValuesChange
	// Adjust, if set, gives each operation its own values, names and tool, and returns the options for that tool.
	Adjust func(*Operation, Options) (tool string, settings Options)
	// SkipUnrendered lists the old releases that fail in Unrendered, for the caller to report, and not as unread.
	SkipUnrendered bool

	// OpenShift turns the SCC rules on, with that release's behaviour.
	OpenShift string
	// ImageUsers maps an image to its USER.
	ImageUsers map[string]string
	// Fresh, if set, is a real cluster that was never upgraded.
	Fresh *FreshCluster
}

// New returns the scenario of a history: one upgrade to each release, on the routes that the options ask for.
func New(ctx context.Context, h *history.History, options Options) (*Scenario, error) {
	if len(h.Releases) == 0 {
		return nil, errors.New("the history has no releases")
	}
	s := &Scenario{
		History: h, Name: options.ReleaseName, Namespace: cmp.Or(options.Namespace, history.DefaultNamespace),
		APIVersions: options.APIVersions, ImageUsers: options.ImageUsers, Fresh: options.Fresh, Notices: slices.Clone(h.Notices),
	}
	if len(validation.IsDNS1123Label(s.Namespace)) > 0 {
		return nil, fmt.Errorf("--namespace: %q is not a namespace's name, which has up to 63 lower-case letters, digits and hyphens", s.Namespace)
	}
	if !slices.Contains([]string{"", CRDsInstallOnly, CRDsAppliedFirst}, options.CRDs) {
		return nil, fmt.Errorf("--crds: unknown value %q; choose %s or %s", options.CRDs, CRDsInstallOnly, CRDsAppliedFirst)
	}
	if options.OpenShift != "" {
		release, err := ocp.Parse(options.OpenShift)
		if err != nil {
			return nil, fmt.Errorf("--openshift: %w", err)
		}
		s.OpenShift = release
	}
	if err := argocd.CheckOptions(options.ArgoCD.SyncOptions); err != nil {
		return nil, fmt.Errorf("--sync-option: %w", err)
	}
	if !options.Detours && (slices.Contains(options.Paths, FailedPath) || slices.Contains(options.Paths, RollbackPath)) {
		s.Notices = append(s.Notices, "Only replay follows the paths failed and rollback; they are left out here.")
	}
	if s.Name == "" {
		s.nameAfterChart()
	}
	if err := s.addOperations(options); err != nil {
		return nil, err
	}
	if err := s.leaveOutFailing(ctx, options); err != nil {
		return nil, err
	}
	s.Notices = append(s.Notices, s.History.BrokenNotices()...)
	routes, err := s.Plan(options)
	s.Routes = routes
	if err == nil && len(options.Born) > 0 {
		s.History = s.History.From(routes.Births[0].Release)
	}
	return s, err
}

// nameAfterChart takes the newest chart's name, as an installed release keeps its name when its chart is renamed.
func (s *Scenario) nameAfterChart() {
	for _, r := range slices.Backward(s.History.Releases) {
		s.Name = cmp.Or(s.Name, r.ChartName)
		if r.ChartName != "" && r.ChartName != s.Name {
			s.Notices = append(s.Notices,
				fmt.Sprintf("The chart was named %s in %s. Every release is installed as %s; choose otherwise with --release-name.", r.ChartName, r.Name, s.Name))
			return
		}
	}
}

func (s *Scenario) addOperations(options Options) error {
	appliers, err := s.schedule("--applier", options.Appliers)
	if err != nil {
		return err
	}
	kubeVersions, err := s.schedule("--kube-version", options.KubeVersions)
	if err != nil {
		return err
	}
	for _, r := range s.History.Releases {
		o := &Operation{Release: r, Values: options.Values, ReuseValues: options.ReuseValues, KubeVersion: kubeVersions.At(r.Name)}
		tool, settings := appliers.At(r.Name), options
		if options.Adjust != nil {
			tool, settings = options.Adjust(o, options)
		}
		if err := s.Add(o, tool, settings); err != nil {
			return err
		}
	}
	return s.changeValues(options.ValuesChanges)
}

// Add gives an operation the tool of that name, or for "" its format's default, and appends it to the scenario's.
func (s *Scenario) Add(o *Operation, tool string, options Options) (err error) {
	settings := applier.Options{
		Release: o.RulesOf(), Format: o.Format, ChartName: o.ChartName, Namespace: s.Env(o).Namespace, ReleaseName: s.Env(o).Name, Prune: options.Prune, CVOVersion: options.CVOVersion,
		ArgoCD: options.ArgoCD, Flux: options.Flux, Helm: options.Helm, CRDsFirst: options.CRDs == CRDsAppliedFirst,
		Rendering: sync.OnceValue(func() *history.Rendering {
			// A release that does not render is reported before it is replayed.
			rendering, _ := o.Render(s.Env(o))
			return rendering
		}),
	}
	if o.KubeVersion != "" {
		settings.KubeMinor, err = kubeapi.Minor(o.KubeVersion)
		if err != nil {
			return fmt.Errorf("--kube-version: %w", err)
		}
	}
	o.Tool, err = catalog.New(tool, settings)
	hasOperands := slices.ContainsFunc(o.Manifests, func(m history.Manifest) bool { return m.Role == history.Operand })
	if err == nil && (o.Format == history.Payload || hasOperands) {
		o.Operator, err = librarygo.New(settings)
	}
	s.Operations = append(s.Operations, o)
	return err
}

func (s *Scenario) schedule(flag string, specs []string) (history.Schedule, error) {
	schedule, err := history.ParseSchedule(specs)
	for _, change := range schedule {
		if err == nil && change.From != "" && history.NewIndex(s.History.Listed).Find(change.From) < 0 {
			_, err = s.History.Find(change.From)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return schedule, nil
}
