// Package remote sends appliers' requests to a real API server, and answers as
// the server in memory does, so that either can stand in for the other.
package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

const (
	pollInterval = 20 * time.Millisecond
	// crdTimeout allows for a busy machine.
	crdTimeout = time.Minute
)

// API is an applier.API over a real server. It is safe for concurrent use.
type API struct {
	// ctx bounds every request, as appliers are pure and pass none.
	ctx    context.Context
	client dynamic.Interface

	mapping sync.Mutex
	mapper  *restmapper.DeferredDiscoveryRESTMapper
}

// New returns the API of a server. Its requests stop when ctx ends.
func New(ctx context.Context, config *rest.Config) (*API, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	groups, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &API{ctx: ctx, client: client, mapper: restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(groups))}, nil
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
	case reply == nil:
		return nil, nil
	case r.ID.IsCRD() && r.Verb != apiserver.Get:
		return reply.Object, a.WaitServed(reply.Object)
	}
	return reply.Object, nil
}

func (a *API) send(r apiserver.Request) (*unstructured.Unstructured, error) {
	resource, err := a.resource(r.ID, r.APIVersion)
	if err != nil {
		return nil, err
	}
	body := &unstructured.Unstructured{Object: r.Body.DeepCopy()}
	switch r.Verb {
	case apiserver.Get:
		return resource.Get(a.ctx, r.ID.Name, metav1.GetOptions{})
	case apiserver.Create:
		return resource.Create(a.ctx, body, metav1.CreateOptions{FieldManager: r.Manager})
	case apiserver.Update:
		if body.GetResourceVersion() == "" {
			// Custom resources allow no unconditional update.
			live, err := resource.Get(a.ctx, r.ID.Name, metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			body.SetResourceVersion(live.GetResourceVersion())
		}
		return resource.Update(a.ctx, body, metav1.UpdateOptions{FieldManager: r.Manager})
	case apiserver.Patch:
		return a.patch(resource, r)
	case apiserver.Delete:
		// Any other policy waits for a garbage collector, which a bare server lacks.
		return nil, resource.Delete(a.ctx, r.ID.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	return nil, fmt.Errorf("unsupported verb %q", r.Verb)
}

func (a *API) patch(resource dynamic.ResourceInterface, r apiserver.Request) (*unstructured.Unstructured, error) {
	data, options := r.Operations, metav1.PatchOptions{FieldManager: r.Manager}
	if r.PatchType != types.JSONPatchType {
		var err error
		if data, err = json.Marshal(r.Body); err != nil {
			return nil, err
		}
	}
	if r.PatchType == types.ApplyPatchType {
		options.Force = &r.Force
	}
	return resource.Patch(a.ctx, r.ID.Name, r.PatchType, data, options)
}

// resource looks a kind up, a second time if a CRD may have brought it since the last discovery.
func (a *API) resource(id object.ID, apiVersion string) (dynamic.ResourceInterface, error) {
	kind := schema.GroupVersionKind{Group: id.Group, Kind: id.Kind}
	if apiVersion != "" {
		kind = schema.FromAPIVersionAndKind(apiVersion, id.Kind)
	}
	a.mapping.Lock()
	defer a.mapping.Unlock()
	mapping, err := a.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		a.mapper.Reset()
		mapping, err = a.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	}
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return a.client.Resource(mapping.Resource), nil
	}
	return a.client.Resource(mapping.Resource).Namespace(id.Namespace), nil
}

// WaitServed waits until the server answers for each served version of a v1 CRD.
func (a *API) WaitServed(crd object.Object) error {
	id := object.ID{Group: crd.Text("spec", "group"), Kind: crd.Text("spec", "names", "kind")}
	for _, version := range crd.Items("spec", "versions") {
		if version["served"] != true {
			continue
		}
		err := wait.PollUntilContextTimeout(a.ctx, pollInterval, crdTimeout, true, func(ctx context.Context) (bool, error) {
			resource, err := a.resource(id, id.Group+"/"+version.Text("name"))
			if err == nil {
				_, err = resource.List(ctx, metav1.ListOptions{Limit: 1})
			}
			return err == nil, nil
		})
		if err != nil {
			return fmt.Errorf("waiting for %s to be served: %w", crd.Name(), err)
		}
	}
	return nil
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
