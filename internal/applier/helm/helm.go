// Package helm models `helm upgrade --install`, as Helm 3 and Helm 4 run it.
package helm

import "github.com/vestige-k8s/vestige/internal/applier"

// The names that --applier takes.
const (
	V3 = "helm3"
	V4 = "helm4"
)

// manager is the field manager of both versions.
const manager = "helm"

// Applier is one version of Helm.
type Applier struct {
	name                   string
	namespace, releaseName string
	// kubeMinor is the cluster's minor version; 0 if the user gave none.
	kubeMinor int
}

// New returns the applier named V3 or V4.
func New(name string, options applier.Options) Applier {
	return Applier{name, options.Namespace, options.ReleaseName, options.KubeMinor}
}

// Traits implements applier.Applier.
func (a Applier) Traits() applier.Traits {
	return applier.Traits{Name: a.name, ServerSide: a.name == V4, KeepsRelease: true}
}

// Apply implements applier.Applier, in the order of Helm's install and upgrade actions.
func (a Applier) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	if len(step.Manifests) == 0 && step.Memory.HelmManifest == nil {
		return step.Memory, nil
	}
	p, err := a.begin(api, step)
	if err != nil {
		return step.Memory, err
	}
	for _, stage := range [...]func() error{p.checkStoredAPI, p.checkOwner, p.installCRDs, p.hooksBefore, p.applyTemplates, p.hooksAfter} {
		if err := stage(); err != nil {
			return step.Memory, err
		}
	}
	step.Memory.HelmManifest = nil
	if len(p.templates) > 0 {
		// Of several manifests for one object, the next upgrade compares with the first.
		step.Memory.HelmManifest = p.templates[0].Object
	}
	return step.Memory, nil
}
