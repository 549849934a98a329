// Package remote sends appliers' requests to a real API server, and answers as
// the server in memory does, so that either can stand in for the other.
package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

// API is an applier.API over a kube.Cluster. It is safe for concurrent use.
type API struct {
	// ctx bounds every request, as appliers are pure and pass none.
	ctx     context.Context
	cluster *kube.Cluster
}

// New returns the API of a server. Its requests stop when ctx ends.
func New(ctx context.Context, config *rest.Config) (*API, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	client, err := kube.Connect(ctx, config)
	if err != nil {
		return nil, err
	}
	return &API{ctx, kube.NewCluster(client)}, nil
}

// Do sends a request; an empty APIVersion means the preferred one. A write that the
// server turns down is a *apiserver.Refusal, even if it is a create. A write of a CRD
// returns once its versions are served.
func (a *API) Do(r apiserver.Request) (object.Object, error) {
	reply, err := a.send(r)
	absent := apierrors.IsNotFound(err) || meta.IsNoMatchError(err)
	switch {
	case absent && (r.Verb == apiserver.Get || r.Verb == apiserver.Delete):
		return nil, nil
	case err != nil:
		return nil, refusal(r, err)
	case r.ID.IsCRD() && r.Verb != apiserver.Get && !r.DryRun && reply != nil:
		return reply, a.WaitServed(reply)
	}
	return reply, nil
}

func (a *API) send(r apiserver.Request) (object.Object, error) {
	target := kube.Target{ID: r.ID, APIVersion: r.APIVersion}
	switch served, err := a.cluster.Discover(a.ctx, target); {
	case err != nil:
		return nil, err
	case !served:
		kind := schema.FromAPIVersionAndKind(cmp.Or(r.APIVersion, r.ID.Group+"/"), r.ID.Kind)
		return nil, &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
	}
	client, write := a.cluster.Client(), kube.Write{Manager: r.Manager, DryRun: r.DryRun, Force: r.Force && r.PatchType == types.ApplyPatchType}
	switch r.Verb {
	case apiserver.Get:
		return client.Get(a.ctx, target)
	case apiserver.Create:
		return client.Create(a.ctx, r.Body, write)
	case apiserver.Update:
		if r.Body.Text("metadata", "resourceVersion") == "" {
			// Custom resources allow no unconditional update.
			live, err := client.Get(a.ctx, target)
			if err != nil {
				return nil, err
			}
			r.Body = r.Body.With(live.Text("metadata", "resourceVersion"), "metadata", "resourceVersion")
		}
		return client.Update(a.ctx, r.Body, write)
	case apiserver.Patch:
		if r.PatchType == types.JSONPatchType {
			return client.Patch(a.ctx, target, r.PatchType, json.RawMessage(r.Operations), write)
		}
		return client.Patch(a.ctx, target, r.PatchType, r.Body, write)
	case apiserver.Delete:
		return nil, client.DeleteIf(a.ctx, target, nil, write)
	}
	return nil, fmt.Errorf("unsupported verb %q", r.Verb)
}

// WaitServed waits until the server answers for each served version of a v1 CRD.
func (a *API) WaitServed(crd object.Object) error {
	return a.cluster.AwaitCRD(a.ctx, crd, func(kind kube.Target) bool {
		return a.cluster.Client().ListKind(a.ctx, kind, kube.Query{MetadataOnly: true}, func(object.Object) {}) == nil
	})
}

// refusal sorts a server's error as the server in memory would.
func refusal(r apiserver.Request, err error) error {
	if meta.IsNoMatchError(err) {
		return &apiserver.Refusal{Reason: apiserver.NoSuchKind, Message: err.Error()}
	}
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return fmt.Errorf("%s: %w", r.ID, err)
	}
	refused := &apiserver.Refusal{Reason: apiserver.Invalid, Message: err.Error()}
	if details := answer.ErrStatus.Details; details != nil && len(details.Causes) > 0 {
		refused.Path = apiserver.NamedField(details.Causes[0].Field)
	}
	switch {
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		refused.Reason = apiserver.Conflict
	case answer.ErrStatus.Code == http.StatusInternalServerError && r.Verb == apiserver.Patch, refused.Path.HasPrefix("patch"):
		return apiserver.PatchRefusal(r.ID, err)
	case !apierrors.IsInvalid(err):
		return fmt.Errorf("%s: %w", r.ID, err)
	case refused.Path.HasPrefix("status", "storedVersions"):
		refused.Reason = apiserver.StoredVersion
	case strings.Contains(refused.Message, "is already allocated"):
		refused.Reason = apiserver.Allocated
	case apierrors.HasStatusCause(err, metav1.CauseTypeTooLong):
		refused.Reason = apiserver.TooLarge
	case saysImmutable(refused.Message):
		refused.Reason = apiserver.Immutable
	}
	return refused
}

func saysImmutable(message string) bool {
	for _, words := range [...]string{"immutable", "not change", "not be changed", "are forbidden"} {
		if strings.Contains(message, words) {
			return true
		}
	}
	return false
}
