// Package catalog finds appliers by the names that --applier takes.
package catalog

import (
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/argocd"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/sim/applier/flux"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm"
	"github.com/vestige-k8s/vestige/internal/sim/applier/kubectl"
	"github.com/vestige-k8s/vestige/internal/sim/applier/librarygo"
	"github.com/vestige-k8s/vestige/internal/sim/applier/olm"
	"github.com/vestige-k8s/vestige/internal/sim/applier/replace"
	"github.com/vestige-k8s/vestige/internal/sim/applier/ssa"
)

// tools is every applier. One whose suffix names a manager takes it after a colon.
var tools = []struct {
	name, suffix string
	defaultFor   history.Format
	create       func(applier.Options) (applier.Applier, error)
}{
	{name: "cvo", defaultFor: history.Payload, create: cvo.New},
	{name: "library-go", create: librarygo.New},
	{name: "kubectl", defaultFor: history.Plain, create: kubectl.New},
	{name: "ssa", suffix: "[:MANAGER]", create: ssa.New},
	{name: "raw-ssa", suffix: ":MANAGER", create: ssa.NewRaw},
	{name: "replace", create: replace.New},
	{name: helm.V3, defaultFor: history.Chart, create: helm.New3},
	{name: helm.V4, create: helm.New4},
	{name: argocd.Name, create: argocd.New},
	{name: flux.Name, create: flux.New},
	{name: "olm", defaultFor: history.Bundle, create: olm.New},
	{name: olm.V1, create: olm.NewV1},
}

// Names lists the appliers, for help and errors.
func Names() string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.name + tool.suffix
	}
	return strings.Join(names, ", ")
}

// New returns the applier of that name, or for "" the default for the release's format.
func New(spec string, options applier.Options) (applier.Applier, error) {
	name, manager, hasManager := strings.Cut(spec, ":")
	options.Manager = manager
	for _, tool := range tools {
		if tool.name != name && (spec != "" || tool.defaultFor == "" || tool.defaultFor != options.Format) {
			continue
		}
		if hasManager && tool.suffix == "" {
			return nil, fmt.Errorf("applier %q: only ssa and raw-ssa take a manager", spec)
		}
		return tool.create(options)
	}
	return nil, fmt.Errorf("unknown applier %q; choose from %s", spec, Names())
}
