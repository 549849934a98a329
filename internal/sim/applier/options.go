package applier

import (
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Options configure a tool for one release.
type Options struct {
	// Release is the name of the release being applied, and Format how it is packaged.
	Release string
	Format  history.Format
	// ChartName is the name in a chart's metadata.
	ChartName string
	// Rendering returns the release as a fresh install renders it. It is nil, or returns nil, if that is unknown.
	Rendering func() *history.Rendering
	// Manager is the text after the colon in "ssa:MANAGER".
	Manager string
	// Namespace and ReleaseName are those that it is installed under.
	Namespace, ReleaseName string
	// Prune deletes what a release drops.
	Prune bool
	// CRDsFirst means that users apply a chart's crds/ themselves before each upgrade.
	CRDsFirst bool
	// CVOVersion pins the cluster-version operator's rules.
	CVOVersion string
	// KubeMinor is the cluster's minor version at this release; 0 if not given.
	KubeMinor int

	ArgoCD ArgoCD
	Flux   Flux
	Helm   Helm
}

// Helm holds the flags of one helm upgrade.
type Helm struct {
	ForceConflicts, ForceReplace, TakeOwnership, NoHooks, SkipCRDs bool
	// ServerSide chooses Helm 4's method. If nil, an install is server-side, and an upgrade keeps the release's.
	ServerSide *bool
}

// ArgoCD holds an Application's settings. The zero value is automated sync with Argo CD's defaults.
type ArgoCD struct {
	// SyncOptions is spec.syncPolicy.syncOptions.
	SyncOptions []string
	// Manual means that a person syncs each release, whether or not anything differs.
	Manual bool
	// AllowEmpty lets an automated sync prune everything.
	AllowEmpty bool
	// Deleted means that the Application is deleted with its resources finalizer, and not synced.
	Deleted bool
	// SkipCRDs leaves out a chart's crds/.
	SkipCRDs bool
	// MigrationManager names the client-side manager whose fields a server-side sync takes over, if it is not kubectl's.
	MigrationManager string
	// IgnoreDifferences is spec.ignoreDifferences.
	IgnoreDifferences []IgnoredField
}

// IgnoredField is a field whose changes start no sync. An empty Name or Namespace matches any, as does "*" for Group or Kind.
type IgnoredField struct {
	object.ID
	Path object.Path
}

// Flux holds the settings of a Kustomization or a HelmRelease. The zero value is Flux's defaults.
type Flux struct {
	// Force is a Kustomization's spec.force, or a HelmRelease's upgrade.force.
	Force bool

	// InstallCRDs and UpgradeCRDs are Skip, Create or CreateReplace; "" is Create.
	InstallCRDs, UpgradeCRDs string
	// InstallServerSide and UpgradeServerSide choose the method. If nil, an install is server-side, and an upgrade keeps the release's.
	InstallServerSide, UpgradeServerSide *bool
	DisableTakeOwnership, DisableHooks   bool
	// RenameInPlace is the chartNameChangeStrategy InPlaceUpdate.
	RenameInPlace bool
	// Target is the HelmRelease, with the name and namespaces of its release. If it changes, the release is installed anew.
	Target string
}
