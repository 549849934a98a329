// Package catalog finds appliers by the names that --applier takes.
package catalog

import (
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/applier"
	"github.com/vestige-k8s/vestige/internal/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/applier/helm"
	"github.com/vestige-k8s/vestige/internal/applier/kubectl"
	"github.com/vestige-k8s/vestige/internal/applier/librarygo"
	"github.com/vestige-k8s/vestige/internal/applier/olm"
	"github.com/vestige-k8s/vestige/internal/applier/replace"
	"github.com/vestige-k8s/vestige/internal/applier/ssa"
)

// Names lists the appliers, for help and errors.
const Names = "cvo, library-go, kubectl, ssa[:MANAGER], raw-ssa:MANAGER, replace, helm3, helm4, olm"

// New returns the applier of that name.
func New(name string, options applier.Options) (applier.Applier, error) {
	tool, manager, hasManager := strings.Cut(name, ":")
	options.Manager = manager
	if hasManager && tool != "ssa" && tool != "raw-ssa" {
		return nil, fmt.Errorf("applier %q: only ssa and raw-ssa take a manager", name)
	}
	switch tool {
	case "cvo":
		return cvo.New(options)
	case "library-go":
		return librarygo.New(options)
	case "kubectl":
		return kubectl.New(options), nil
	case "ssa":
		return ssa.New(options), nil
	case "raw-ssa":
		return ssa.NewRaw(options)
	case "replace":
		return replace.New(options), nil
	case helm.V3, helm.V4:
		return helm.New(tool, options), nil
	case "olm":
		return olm.Applier{}, nil
	}
	return nil, fmt.Errorf("unknown applier %q; choose from %s", name, Names)
}
