package verify

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// nameHelmManager keeps Helm from naming its field manager after this program.
var nameHelmManager = sync.OnceFunc(func() { helmkube.ManagedFieldsManager = "helm" })

// helmConfig is what one Helm command starts with. Releases are stored in Secrets, as the command stores them.
func (c *cluster) helmConfig(ctx context.Context, namespace string, input chart.HelmInput) (*action.Configuration, error) {
	nameHelmManager()
	client, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(client)
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	if err := config.Init(access{c.config, namespace, cached, restmapper.NewDeferredDiscoveryRESTMapper(cached)}, namespace, "secret"); err != nil {
		return nil, err
	}
	config.KubeClient = nodeless{config.KubeClient, waiter{ctx, c}}
	config.Capabilities, config.CustomTemplateFuncs = input.Capabilities, input.Funcs
	return config, nil
}

// access gives Helm the throwaway server, and reads no kubeconfig.
type access struct {
	config    *rest.Config
	namespace string
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
}

func (a access) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(a.config), nil }

func (a access) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return a.discovery, nil
}

func (a access) ToRESTMapper() (meta.RESTMapper, error) { return a.mapper, nil }

func (a access) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), &clientcmd.ConfigOverrides{
		Context: clientcmdapi.Context{Namespace: a.namespace}, ClusterInfo: clientcmdapi.Cluster{Server: a.config.Host},
	})
}

// nodeless is Helm's client on a cluster where no pod ever runs.
type nodeless struct {
	helmkube.Interface
	waiter waiter
}

func (n nodeless) GetWaiter(helmkube.WaitStrategy) (helmkube.Waiter, error) { return n.waiter, nil }

// waiter takes every hook to succeed, and waits only for CRDs and deletions.
type waiter struct {
	// ctx is the command's, since Helm passes none.
	ctx     context.Context
	cluster *cluster
}

func idsOf(resources helmkube.ResourceList) []object.ID {
	ids := make([]object.ID, len(resources))
	for i, info := range resources {
		kind := info.Mapping.GroupVersionKind
		ids[i] = object.ID{Group: kind.Group, Kind: kind.Kind, Namespace: info.Namespace, Name: info.Name}
	}
	return ids
}

func (w waiter) Wait(resources helmkube.ResourceList, _ time.Duration) error {
	for _, id := range idsOf(resources) {
		if !id.IsCRD() {
			continue
		}
		crd, err := w.cluster.get(id, "")
		if err == nil {
			err = w.cluster.api.WaitServed(crd)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w waiter) WaitWithJobs(resources helmkube.ResourceList, timeout time.Duration) error {
	return w.Wait(resources, timeout)
}

func (w waiter) WatchUntilReady(resources helmkube.ResourceList, timeout time.Duration) error {
	return w.Wait(resources, timeout)
}

func (w waiter) WaitForDelete(resources helmkube.ResourceList, _ time.Duration) error {
	for _, id := range idsOf(resources) {
		if err := w.cluster.finishDeletion(w.ctx, id); err != nil {
			return err
		}
	}
	return nil
}
