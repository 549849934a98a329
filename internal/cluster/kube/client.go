// Package kube reads and writes objects of any kind on a real API server.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// defaultTimeout keeps an aggregated API that never answers from holding up a run.
const defaultTimeout = time.Minute

// Client is safe for concurrent use.
type Client struct {
	// Host is the server's address.
	Host string
	// Config is what the client connected with.
	Config *rest.Config
	// API is what the server offered when the client connected.
	API

	rest rest.Interface
}

// Connect discovers what the server offers.
func Connect(ctx context.Context, config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	api, err := discover(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the cluster at %s: %w; check the kubeconfig, its context and your login", config.Host, err)
	}
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return nil, err
	}
	return &Client{Host: config.Host, Config: config, API: api, rest: client}, nil
}

// Target is an object, and the API version to speak of it in. The preferred
// version stands in for one that is empty or not served.
type Target struct {
	object.ID
	APIVersion string `json:"apiVersion"`
}

// TargetOf names an object in its own API version.
func TargetOf(o object.Object) Target { return Target{o.ID(), o.APIVersion()} }

// Write says how a write is made.
type Write struct {
	Manager string
	DryRun  bool
	// Force takes conflicting fields in a server-side apply.
	Force bool
}

func (w Write) on(request *rest.Request) *rest.Request {
	if w.DryRun {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	if w.Force {
		request = request.Param("force", "true")
	}
	return request.Param("fieldManager", w.Manager)
}

// Get returns the object, or nil if neither it nor its kind exists.
func (c *Client) Get(ctx context.Context, t Target) (object.Object, error) {
	resource, err := c.Resource(t)
	if err != nil {
		return nil, c.failureOf(t.Group)
	}
	o, err := retryRead(ctx, func() (object.Object, error) {
		return decode(resource.at(c.rest.Get(), t.Namespace).Name(t.Name).Do(ctx))
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return o, err
}

// Create stores a new object.
func (c *Client) Create(ctx context.Context, o object.Object, w Write) (object.Object, error) {
	return c.send(ctx, w.on(c.rest.Post()), TargetOf(o), o)
}

// Update replaces an object, if its resourceVersion is still that of o.
func (c *Client) Update(ctx context.Context, o object.Object, w Write) (object.Object, error) {
	return c.send(ctx, w.on(c.rest.Put()).Name(o.Name()), TargetOf(o), o)
}

// Patch sends a patch of any type.
func (c *Client) Patch(ctx context.Context, t Target, patchType types.PatchType, patch any, w Write) (object.Object, error) {
	return c.send(ctx, w.on(c.rest.Patch(patchType)).Name(t.Name), t, patch)
}

// Edit turns live into edited, if the stored object is still live. It sends only
// what differs, so what the server does not show in this API version stays.
func (c *Client) Edit(ctx context.Context, live, edited object.Object, w Write) (object.Object, error) {
	// What from lacks goes into the patch, where the server takes these two as preconditions.
	from, fromErr := json.Marshal(live.Without("metadata", "uid").Without("metadata", "resourceVersion"))
	to, toErr := json.Marshal(edited)
	// Version 4 of the library, which the model uses, would round the large integers in a list.
	patch, err := jsonpatch.CreateMergePatch(from, to)
	if err = cmp.Or(fromErr, toErr, err); err != nil {
		return nil, err
	}
	return c.Patch(ctx, TargetOf(live), types.MergePatchType, json.RawMessage(patch), w)
}

// ForceApply sends a server-side apply that takes conflicting fields.
func (c *Client) ForceApply(ctx context.Context, o object.Object, w Write) (object.Object, error) {
	w.Force = true
	return c.Patch(ctx, TargetOf(o), types.ApplyYAMLPatchType, o, w)
}

// Delete deletes the object if its UID and resourceVersion are still those of o.
func (c *Client) Delete(ctx context.Context, o object.Object, w Write) error {
	return c.DeleteIf(ctx, TargetOf(o), &metav1.Preconditions{
		UID: new(types.UID(o.Text("metadata", "uid"))), ResourceVersion: new(o.Text("metadata", "resourceVersion")),
	}, w)
}

// DeleteIf deletes the target if it meets the preconditions, which may be nil. It does not wait for a garbage collector.
func (c *Client) DeleteIf(ctx context.Context, t Target, preconditions *metav1.Preconditions, w Write) error {
	options := metav1.DeleteOptions{Preconditions: preconditions, PropagationPolicy: new(metav1.DeletePropagationBackground)}
	options.APIVersion, options.Kind = "v1", "DeleteOptions"
	if w.DryRun {
		// With a body, the server takes no option from the query.
		options.DryRun = []string{metav1.DryRunAll}
	}
	_, err := c.send(ctx, c.rest.Delete().Name(t.Name), t, options)
	return err
}

func (c *Client) send(ctx context.Context, request *rest.Request, t Target, body any) (object.Object, error) {
	resource, err := c.Resource(t)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return decode(resource.at(request, t.Namespace).Body(data).Do(ctx))
}

func decode(result rest.Result) (object.Object, error) {
	// Only Error decodes the server's Status, with its reason and its continue token.
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	var o map[string]any
	if err := utiljson.Unmarshal(data, &o); err != nil {
		return nil, fmt.Errorf("the server's reply is not JSON: %w", err)
	}
	return o, nil
}
