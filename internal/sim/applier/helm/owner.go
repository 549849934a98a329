package helm

import (
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/ssa"
)

// stamp is a label or annotation by which Helm knows its own objects.
type stamp struct{ kind, key, value string }

func (s stamp) field() string { return s.kind + "s" }

func (a Applier) stamps() [3]stamp {
	return [...]stamp{
		{"label", "app.kubernetes.io/managed-by", "Helm"},
		{"annotation", object.HelmReleaseName, a.releaseName},
		{"annotation", object.HelmReleaseNamespace, a.namespace},
	}
}

// owned returns a manifest as Helm sends it. The stored manifest has no stamps.
func (a Applier) owned(o object.Object) object.Object {
	metadata := object.Object{}
	maps.Copy(metadata, o.Map("metadata"))
	for _, field := range [...]string{"labels", "annotations"} {
		entries := map[string]any{}
		for key, value := range metadata.Map(field) {
			// Helm reads these as strings, so a null becomes "".
			entries[key], _ = value.(string)
		}
		metadata[field] = entries
	}
	for _, s := range a.stamps() {
		metadata.Map(s.field())[s.key] = s.value
	}
	return o.With(metadata, "metadata")
}

// checkOwner refuses an object that is new to the release and exists without Helm's stamps.
// A rollback by Helm 3 adopts nothing.
func (p *pass) checkOwner() error {
	switch {
	case !p.existed || len(p.templates) == 0 || p.base != nil || p.templates[0].NamedAnew():
		return nil
	case p.Verb == applier.Rollback && !p.v4:
		return &apiserver.Refusal{Reason: apiserver.NotAdoptable, Message: fmt.Sprintf("no %s with the name %q found", p.ID.Kind, p.ID.Name)}
	case p.Verb == applier.Rollback || p.takeOwnership:
		return nil
	}
	var faults []string
	for _, s := range p.stamps() {
		if actual, ok := p.live.Get("metadata", s.field(), s.key).(string); !ok {
			faults = append(faults, fmt.Sprintf("%s validation error: missing key %q: must be set to %q", s.kind, s.key, s.value))
		} else if actual != s.value {
			faults = append(faults, fmt.Sprintf("%s validation error: key %q must equal %q: current value is %q", s.kind, s.key, s.value, actual))
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return &apiserver.Refusal{
		Reason: apiserver.NotAdoptable,
		Message: fmt.Sprintf("%s %q in namespace %q exists and cannot be imported into the current release: invalid ownership metadata; %s",
			p.ID.Kind, p.ID.Name, p.ID.Namespace, strings.Join(faults, "; ")),
	}
}

// original returns what a client-side patch takes for the previous manifest.
func (p *pass) original(wanted object.Object) object.Object {
	if p.base != nil {
		return p.base
	}
	if p.Verb == applier.Rollback {
		return p.live.Content()
	}
	// Helm adopts an object as if it had always shipped the new manifest.
	return wanted
}

// applyOverOwnPatches applies server-side. Where the release may have been client-side, Helm first takes over its own old fields.
func (p *pass) applyOverOwnPatches(wanted object.Object) error {
	if p.Record.Switched || p.Verb != applier.Upgrade {
		if _, err := ssa.TakeOver(p.api, p.live, sets.New(p.manager), p.manager); err != nil {
			return err
		}
	}
	return p.create(wanted)
}
