package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/webhook"
	"github.com/vestige-k8s/vestige/internal/webhook/allocator"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// policyFlags are the flags of serve that install also takes, and hands on to the Deployment.
type policyFlags struct {
	set                             *pflag.FlagSet
	mode, authorizer, release, pool string
	ignoreClusterVersion            bool
}

func addPolicyFlags(to *pflag.FlagSet) *policyFlags {
	f := &policyFlags{set: pflag.NewFlagSet("policy", pflag.ContinueOnError)}
	f.set.StringVar(&f.mode, "mode", string(review.ModeEnforce), "enforce, or warn, which only reports what would be changed or refused")
	f.set.StringVar(&f.authorizer, "authorizer", string(webhook.AuthorizerRBAC),
		"how to decide who may use an SCC: rbac reads watched roles and bindings, sar asks the API server")
	f.set.StringVar(&f.release, "openshift", ocp.Default.String(), "the OpenShift `version` to behave as")
	f.set.StringVar(&f.pool, "uid-pool", uidrange.DefaultPool().String(), "the UIDs to cut namespaces' ranges from, as `START-END/SIZE`")
	f.set.BoolVar(&f.ignoreClusterVersion, "ignore-cluster-version", false, "do not take a ClusterVersion object as a sign of OpenShift")
	to.AddFlagSet(f.set)
	return f
}

func (f *policyFlags) policy() (p webhook.Policy, err error) {
	p = webhook.Policy{Mode: review.Mode(f.mode), Authorizer: webhook.Authorizer(f.authorizer), IgnoreClusterVersion: f.ignoreClusterVersion}
	if p.Release, err = ocp.Parse(f.release); err != nil {
		return p, fmt.Errorf("--openshift: %w", err)
	}
	if p.Pool, err = allocator.ParsePool(f.pool); err != nil {
		return p, err
	}
	return p, p.Validate()
}

// arguments spells out every flag, so that a newer image's defaults cannot change an installation.
func (f *policyFlags) arguments() []string {
	var args []string
	f.set.VisitAll(func(flag *pflag.Flag) { args = append(args, "--"+flag.Name+"="+flag.Value.String()) })
	return args
}
