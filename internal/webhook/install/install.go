// Package install renders the manifests that deploy the webhook server.
package install

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"strconv"
	"text/template"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/rbac"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// authorityName is cert-manager's Certificate for the authority, and its Secret.
const authorityName = names.App + "-ca"

const header = `# kubectl needs the CRDs to exist before it reads the SCCs below. On a new cluster, first run:
#   vestige install --crds-only | kubectl apply -f -
`

//go:embed crds/*.yaml server.yaml.tmpl
var files embed.FS

// CRDs returns OpenShift's definitions of SecurityContextConstraints and RangeAllocation.
func CRDs() ([]byte, error) {
	paths, err := fs.Glob(files, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	var out []byte
	for _, path := range paths {
		crd, err := files.ReadFile(path)
		if err != nil {
			return nil, err
		}
		out = append(append(out, "---\n"...), crd...)
	}
	return out, nil
}

// Manifests returns a whole installation as YAML. The webhook configurations come last, and match
// nothing that comes before them, so the stream applies whether or not the server is running.
func Manifests(o Options) ([]byte, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	out := bytes.NewBufferString(header)
	if !o.NoCRDs {
		crds, err := CRDs()
		if err != nil {
			return nil, err
		}
		out.Write(crds)
	}
	if err := o.renderServer(out); err != nil {
		return nil, fmt.Errorf("rendering the server's manifests: %w", err)
	}
	for _, obj := range append(o.policy(), o.webhookConfigurations()...) {
		text, err := yaml.Marshal(obj)
		if err != nil {
			return nil, fmt.Errorf("rendering a %s: %w", obj.GetObjectKind().GroupVersionKind().Kind, err)
		}
		out.WriteString("---\n")
		out.Write(text)
	}
	return out.Bytes(), nil
}

func (o *Options) renderServer(out *bytes.Buffer) error {
	const file = "server.yaml.tmpl"
	t, err := template.New(file).Funcs(template.FuncMap{"quote": strconv.Quote}).ParseFS(files, file)
	if err != nil {
		return err
	}
	return t.Execute(out, struct {
		*Options
		Enforce, SelfIssued                     bool
		App, Secret, RangeAllocation, Authority string
		ServiceHost, VerbSetUIDRange            string
		WebhookPort, MetricsPort, HealthPort    int
	}{
		Options: o, Enforce: o.Mode == review.ModeEnforce, SelfIssued: o.selfIssued(),
		App: names.App, Secret: names.Secret, RangeAllocation: names.RangeAllocation, Authority: authorityName,
		ServiceHost: names.ServiceHost(names.App, o.Namespace), VerbSetUIDRange: names.VerbSetUIDRange,
		WebhookPort: names.WebhookPort, MetricsPort: names.MetricsPort, HealthPort: names.HealthPort,
	})
}

// policy returns the default SCCs and their grants.
func (o *Options) policy() []runtime.Object {
	var objects []runtime.Object
	for _, c := range scc.Defaults(o.Release, 0) {
		objects = append(objects, withoutNulls(c))
	}
	roles, bindings := rbac.Defaults(o.Release)
	for _, role := range roles {
		objects = append(objects, role)
	}
	for _, binding := range bindings {
		objects = append(objects, binding)
	}
	return objects
}

// withoutNulls spells out the required fields: applying a null again would delete them.
func withoutNulls(c *securityv1.SecurityContextConstraints) *securityv1.SecurityContextConstraints {
	if c.Priority == nil {
		c.Priority = new(int32(0))
	}
	for _, list := range []*[]corev1.Capability{&c.AllowedCapabilities, &c.DefaultAddCapabilities, &c.RequiredDropCapabilities} {
		if *list == nil {
			*list = []corev1.Capability{}
		}
	}
	return c
}
