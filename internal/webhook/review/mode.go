package review

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Mode says whether the webhooks act on their verdicts.
type Mode string

// The modes.
const (
	ModeEnforce Mode = "enforce"
	ModeWarn    Mode = "warn"
)

// Validate refuses anything but the two modes.
func (m Mode) Validate() error {
	if m != ModeEnforce && m != ModeWarn {
		return fmt.Errorf("unknown mode %q: use %s or %s", string(m), ModeEnforce, ModeWarn)
	}
	return nil
}

// WarnOnly runs h as a dry run and admits the request unchanged. What h would have done becomes a
// warning and an audit annotation.
func WarnOnly(h admission.Handler) admission.Handler {
	return admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
		req.DryRun = new(true)
		verdict := h.Handle(ctx, req)
		resp := Allow()
		resp.Warnings, resp.AuditAnnotations = verdict.Warnings, verdict.AuditAnnotations
		switch {
		case !verdict.Allowed:
			Warn(&resp, "would refuse: %s", verdict.Result.Message)
			Audit(&resp, resultWouldRefuse, verdict.Result.Message)
		case len(verdict.Patches) > 0:
			changes := describe(verdict.Patches)
			Warn(&resp, "would %s", changes)
			Audit(&resp, resultWouldPatch, changes)
		}
		return resp
	})
}

func describe(ops []jsonpatch.Operation) string {
	field := strings.NewReplacer("/", ".", "~1", "/", "~0", "~")
	changes := make([]string, len(ops))
	for i, op := range ops {
		path := field.Replace(strings.TrimPrefix(op.Path, "/"))
		if value, err := json.Marshal(op.Value); op.Operation == "remove" {
			changes[i] = "remove " + path
		} else if err != nil {
			changes[i] = "set " + path
		} else {
			changes[i] = fmt.Sprintf("set %s to %s", path, value)
		}
	}
	return strings.Join(changes, "; ")
}
