package helm

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm/hook"
)

func (p *pass) hooksBefore() error { return p.runHooks("pre", (*hook.Hook).Before) }

func (p *pass) hooksAfter() error {
	if p.Failed {
		return nil
	}
	return p.runHooks("post", (*hook.Hook).After)
}

// runHooks takes every hook to succeed.
func (p *pass) runHooks(phase string, due func(*hook.Hook, applier.Verb) bool) error {
	for _, m := range p.hooks {
		if h := hook.Of(m.Object); due(h, p.Verb) && !p.noHooks {
			if err := p.runHook(phase, m, h); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pass) runHook(phase string, m history.Manifest, h *hook.Hook) error {
	// Helm never deletes a CRD that is a hook.
	deletable := !p.ID.IsCRD()
	if h.Replaces() && deletable || m.NamedAnew() {
		if err := p.delete(); err != nil {
			return err
		}
	}
	if p.live == nil || p.Record.ServerSide {
		if err := p.create(m.Object); err != nil {
			return err
		}
	} else if p.existed {
		return p.hookExists(phase, m)
	}
	if h.Vanishes() && deletable {
		return p.delete()
	}
	return nil
}

func (p *pass) hookExists(phase string, m history.Manifest) error {
	resource, _ := meta.UnsafeGuessKindToResource(m.Object.GVK())
	return &apiserver.Refusal{
		Reason:  apiserver.HookExists,
		Message: fmt.Sprintf("Hook %s-%s %s failed: %s %q already exists", phase, p.Verb, m.File, resource.GroupResource(), p.ID.Name),
	}
}
