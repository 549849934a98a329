package webhook

import (
	"context"
	"errors"
	"fmt"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	internalv1 "github.com/openshift/api/securityinternal/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const onOpenShift = "OpenShift has SCC admission and an allocator of its own, which vestige would fight"

// preflight refuses a cluster that is OpenShift, or that lacks the installation.
func preflight(ctx context.Context, api rest.Interface, ignoreClusterVersion bool) error {
	var list metav1.APIGroupList
	if err := api.Get().AbsPath("/apis").Do(ctx).Into(&list); err != nil {
		return fmt.Errorf("cannot reach the cluster: %w", err)
	}
	serves := func(group string) bool {
		return slices.ContainsFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == group })
	}
	// These have no CRDs, so only OpenShift's own API servers serve them.
	for _, group := range []string{"project.openshift.io", "oauth.openshift.io", "apps.openshift.io"} {
		if serves(group) {
			return fmt.Errorf("refusing to start: the cluster serves %s, so it is OpenShift; %s", group, onOpenShift)
		}
	}
	if serves("config.openshift.io") && !ignoreClusterVersion {
		switch err := api.Get().AbsPath("/apis/config.openshift.io/v1/clusterversions/version").Do(ctx).Error(); {
		case err == nil:
			return errors.New("refusing to start: the cluster has a ClusterVersion, so it seems to be OpenShift; " +
				onOpenShift + ". If it only imitates one, pass --ignore-cluster-version")
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("cannot tell whether the cluster is OpenShift: %w", err)
		}
	}
	for _, group := range []string{securityv1.GroupName, internalv1.GroupName} {
		if !serves(group) {
			return fmt.Errorf("the cluster does not serve %s; apply the output of `vestige install` first", group)
		}
	}
	return nil
}
