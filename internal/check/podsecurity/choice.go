package podsecurity

import (
	"context"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
)

// Choice says why a verdict's SCC won; nil if it has none.
func (e *Evaluator) Choice(v *Verdict) *scc.Choice {
	if !v.Allowed || v.SCC == "" {
		return nil
	}
	return new(e.sccs().Explain(context.Background(), e.request(v.Sent, v.Namespace, e.requester(v.Template)), &v.Result))
}
