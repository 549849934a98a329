package certs

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/webhook/names"
)

// configurations are our webhook configurations, as far as they exist: a replica starts before them.
type configurations []client.Object

func configurationKinds() []client.Object {
	return []client.Object{&registrationv1.MutatingWebhookConfiguration{}, &registrationv1.ValidatingWebhookConfiguration{}}
}

func readConfigurations(ctx context.Context, from client.Reader) (configurations, error) {
	var found configurations
	for _, config := range configurationKinds() {
		switch err := from.Get(ctx, client.ObjectKey{Name: names.App}, config); {
		case err == nil:
			found = append(found, config)
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("reading a webhook configuration: %w", err)
		}
	}
	return found, nil
}

func clientConfigs(config client.Object) []*registrationv1.WebhookClientConfig {
	var all []*registrationv1.WebhookClientConfig
	switch config := config.(type) {
	case *registrationv1.MutatingWebhookConfiguration:
		for i := range config.Webhooks {
			all = append(all, &config.Webhooks[i].ClientConfig)
		}
	case *registrationv1.ValidatingWebhookConfiguration:
		for i := range config.Webhooks {
			all = append(all, &config.Webhooks[i].ClientConfig)
		}
	}
	return all
}

// hosts returns the names that the API server calls us by, and those that it usually would.
func (cs configurations) hosts(namespace string) []string {
	hosts := []string{names.ServiceHost(names.App, namespace), "localhost", "127.0.0.1"}
	for _, config := range cs {
		for _, c := range clientConfigs(config) {
			if c.Service != nil {
				hosts = append(hosts, names.ServiceHost(c.Service.Name, c.Service.Namespace))
			} else if u, err := url.Parse(*c.URL); err == nil {
				hosts = append(hosts, u.Hostname())
			}
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func trusts(config client.Object, bundle []byte) bool {
	return !slices.ContainsFunc(clientConfigs(config), func(c *registrationv1.WebhookClientConfig) bool {
		return !bytes.Equal(c.CABundle, bundle)
	})
}

func (cs configurations) trust(bundle []byte) bool {
	return !slices.ContainsFunc(cs, func(config client.Object) bool { return !trusts(config, bundle) })
}

// publish writes bundle to every webhook, unless its configuration has changed since it was read.
func (cs configurations) publish(ctx context.Context, to client.Writer, bundle []byte) error {
	for _, config := range cs {
		if trusts(config, bundle) {
			continue
		}
		before, _ := config.DeepCopyObject().(client.Object)
		for _, c := range clientConfigs(config) {
			c.CABundle = bundle
		}
		patch := client.StrategicMergeFrom(before, client.MergeFromWithOptimisticLock{})
		if err := to.Patch(ctx, config, patch); err != nil {
			return fmt.Errorf("writing the caBundle of a webhook configuration: %w", err)
		}
	}
	return nil
}
