package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// Resource is one kind in one API version.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	Listable   bool
	// Aliases are the singular and short names.
	Aliases []string
}

// APIVersion reads like "apps/v1".
func (r Resource) APIVersion() string { return r.GroupVersion().String() }

// String reads like "deployments.apps".
func (r Resource) String() string { return r.GroupResource().String() }

func (r Resource) at(request *rest.Request, namespace string) *rest.Request {
	root := "/apis"
	if r.Group == "" {
		root = "/api"
	}
	return request.AbsPath(root, r.APIVersion()).NamespaceIfScoped(namespace, r.Namespaced && namespace != "").Resource(r.Resource)
}

// API is what a server offers.
type API struct {
	// Kinds holds each kind's served versions, the preferred one first.
	Kinds map[schema.GroupKind][]Resource
	// Failed holds the group versions that the server lists and cannot describe.
	Failed map[schema.GroupVersion]error
}

// Resource returns where the server keeps a target.
func (a API) Resource(t Target) (Resource, error) {
	versions := a.Kinds[schema.GroupKind{Group: t.Group, Kind: t.Kind}]
	if len(versions) == 0 {
		return Resource{}, cmp.Or(a.failureOf(t.Group), fmt.Errorf("the cluster does not serve the kind %s", t.Kind))
	}
	i := slices.IndexFunc(versions, func(r Resource) bool { return r.APIVersion() == t.APIVersion })
	return versions[max(i, 0)], nil
}

// Serves reports whether the server has each target's kind, in exactly its API version if it names one.
func (a API) Serves(targets ...Target) bool {
	return !slices.ContainsFunc(targets, func(t Target) bool {
		resource, err := a.Resource(t)
		return err != nil || t.APIVersion != "" && resource.APIVersion() != t.APIVersion
	})
}

func (a API) failureOf(group string) error {
	for version, err := range a.Failed {
		if version.Group == group {
			return fmt.Errorf("the API %s does not answer: %w", version, err)
		}
	}
	return nil
}

// Named returns the kinds that a word means to kubectl: "cm", "ConfigMap", "deployments.apps".
func (a API) Named(word string) []Resource {
	name, group, hasGroup := strings.Cut(strings.ToLower(word), ".")
	var found []Resource
	for _, versions := range a.Kinds {
		r := versions[0]
		if (!hasGroup || r.Group == group) && (name == r.Resource || name == strings.ToLower(r.Kind) || slices.Contains(r.Aliases, name)) {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b Resource) int { return cmp.Compare(a.Group, b.Group) })
	if len(found) > 1 && found[0].Group == "" {
		return found[:1]
	}
	return found
}

func discover(ctx context.Context, config *rest.Config) (API, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return cancellable{ctx, next} })
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return API{}, err
	}
	return retryRead(ctx, func() (API, error) {
		groups, lists, err := client.ServerGroupsAndResources()
		failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
		if err != nil && !partial {
			return API{}, err
		}
		return API{Kinds: kindsOf(groups, lists), Failed: failed}, nil
	})
}

// cancellable gives discovery, whose calls take no context, the command's.
type cancellable struct {
	ctx  context.Context
	next http.RoundTripper
}

func (c cancellable) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	context.AfterFunc(c.ctx, cancel)
	return c.next.RoundTrip(request.WithContext(ctx))
}

func kindsOf(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) map[schema.GroupKind][]Resource {
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list.APIResources
	}
	kinds := map[schema.GroupKind][]Resource{}
	for _, group := range groups {
		// The server lists a group's versions in order of preference.
		for _, version := range group.Versions {
			for _, r := range byVersion[version.GroupVersion] {
				if strings.Contains(r.Name, "/") || !slices.Contains(r.Verbs, "get") && !slices.Contains(r.Verbs, "list") {
					continue
				}
				kind := schema.GroupKind{Group: group.Name, Kind: r.Kind}
				kinds[kind] = append(kinds[kind], Resource{
					GroupVersionResource: schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: r.Name},
					Kind:                 r.Kind, Namespaced: r.Namespaced, Listable: slices.Contains(r.Verbs, "list"),
					Aliases: append([]string{r.SingularName}, r.ShortNames...),
				})
			}
		}
	}
	return kinds
}
