package install

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
	"github.com/vestige-k8s/vestige/internal/webhook/pods"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// The webhooks' timeouts, in seconds.
const (
	// The most allowed, as the allocator waits for the API server and a slow one is no reason to refuse.
	enforceTimeout int32 = 30
	// A warning is not worth holding a request up for.
	warnTimeout int32 = 5
)

// hook is a validating webhook and, if it has a mutate path, its mutating twin.
type hook struct {
	name             string
	mutate, validate string
	// reinvoke is off for namespaces, where a second call would take our own range for a preset one.
	reinvoke    bool
	sideEffects v1.SideEffectClass
	rules       []v1.RuleWithOperations
	conditions  []v1.MatchCondition
}

func (o *Options) hooks() []hook {
	create, update := v1.Create, v1.Update
	return []hook{{
		name: "pods", mutate: names.MutatePods, validate: names.ValidatePods, reinvoke: true, sideEffects: v1.SideEffectClassNoneOnDryRun,
		rules: []v1.RuleWithOperations{
			rule("", []string{"pods"}, create, update),
			rule("", []string{"pods/ephemeralcontainers", "pods/resize"}, update),
		},
	}, {
		name: "exec", validate: names.ValidateExec, sideEffects: v1.SideEffectClassNoneOnDryRun,
		rules: []v1.RuleWithOperations{rule("", []string{"pods/attach", "pods/exec"}, v1.Connect)},
	}, {
		name: "pod-annotations", validate: names.ValidatePodStamp, sideEffects: v1.SideEffectClassNone,
		rules: []v1.RuleWithOperations{
			rule("", []string{"pods/status"}, update),
			rule("", []string{"bindings", "pods/binding"}, create),
		},
		// Kubelets and schedulers never meet the condition, so they do not depend on the server.
		conditions: []v1.MatchCondition{{Name: "changes-the-verdict", Expression: changesStamp()}},
	}, {
		name: "namespaces", mutate: names.MutateNamespaces, validate: names.ValidateNamespaces, sideEffects: v1.SideEffectClassNoneOnDryRun,
		rules: []v1.RuleWithOperations{
			rule("", []string{"namespaces"}, create, update),
			rule("", []string{"namespaces/finalize", "namespaces/status"}, update),
		},
	}, {
		name: "sccs", mutate: names.MutateSCCs, validate: names.ValidateSCCs, reinvoke: true, sideEffects: v1.SideEffectClassNone,
		rules: []v1.RuleWithOperations{rule(securityv1.GroupName, []string{"securitycontextconstraints"}, create, update)},
		// These manifests must apply, and apply again, while the server is down.
		conditions: []v1.MatchCondition{{Name: "not-the-installation", Expression: "!(" + o.installsDefaultSCC() + ")"}},
	}}
}

func rule(group string, resources []string, operations ...v1.OperationType) v1.RuleWithOperations {
	// The default scope is spelled out, or every apply would rewrite this atomic list.
	return v1.RuleWithOperations{Operations: operations, Rule: v1.Rule{
		APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: resources, Scope: new(v1.AllScopes),
	}}
}

func changesStamp() string {
	return celList(pods.StampKeys()) + `.exists(key, object.metadata.?annotations[?key].orValue("") != ` +
		`(oldObject == null ? "" : oldObject.metadata.?annotations[?key].orValue("")))`
}

// installsDefaultSCC holds for a request that creates a default SCC or leaves its content as it is.
func (o *Options) installsDefaultSCC() string {
	var defaults []string
	for _, c := range scc.Defaults(o.Release, 0) {
		defaults = append(defaults, c.Name)
	}
	return fmt.Sprintf(`request.?name.orValue("") in %s && (oldObject == null || size(object) == size(oldObject) && `+
		`object.all(key, key == "metadata" || key in oldObject && object[key] == oldObject[key]))`, celList(defaults))
}

func celList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// webhookConfigurations returns the mutating configuration and then the validating one, which
// would refuse every new namespace if it came first.
func (o *Options) webhookConfigurations() []runtime.Object {
	meta := metav1.ObjectMeta{Name: names.App, Labels: map[string]string{"app.kubernetes.io/name": names.App}}
	if o.CertManager {
		meta.Annotations = map[string]string{"cert-manager.io/inject-ca-from": o.Namespace + "/" + authorityName}
	}
	kind := func(name string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: v1.SchemeGroupVersion.String(), Kind: name}
	}
	mutating := &v1.MutatingWebhookConfiguration{TypeMeta: kind("MutatingWebhookConfiguration"), ObjectMeta: meta}
	validating := &v1.ValidatingWebhookConfiguration{TypeMeta: kind("ValidatingWebhookConfiguration"), ObjectMeta: meta}
	for _, h := range o.hooks() {
		validating.Webhooks = append(validating.Webhooks, o.webhook(h, h.validate))
		if h.mutate != "" {
			mutating.Webhooks = append(mutating.Webhooks, asMutating(o.webhook(h, h.mutate), h.reinvoke))
		}
	}
	return []runtime.Object{mutating, validating}
}

func (o *Options) webhook(h hook, path string) v1.ValidatingWebhook {
	target := v1.WebhookClientConfig{CABundle: o.CABundle}
	if o.URL != "" {
		target.URL = new(strings.TrimSuffix(o.URL, "/") + path)
	} else {
		target.Service = &v1.ServiceReference{Namespace: o.Namespace, Name: names.App, Path: &path}
	}
	onFailure, timeout := v1.Fail, enforceTimeout
	if o.Mode == review.ModeWarn {
		onFailure, timeout = v1.Ignore, warnTimeout
	}
	exempt := append([]string{o.Namespace, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}, o.Exempt...)
	slices.Sort(exempt)
	return v1.ValidatingWebhook{
		Name:                    h.name + "." + names.Domain,
		ClientConfig:            target,
		Rules:                   h.rules,
		MatchConditions:         h.conditions,
		SideEffects:             &h.sideEffects,
		FailurePolicy:           &onFailure,
		TimeoutSeconds:          &timeout,
		AdmissionReviewVersions: []string{"v1"},
		// The API server sets this label itself, so no namespace can exempt itself.
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: slices.Compact(exempt)},
		}},
	}
}

func asMutating(w v1.ValidatingWebhook, reinvoke bool) v1.MutatingWebhook {
	policy := v1.NeverReinvocationPolicy
	if reinvoke {
		policy = v1.IfNeededReinvocationPolicy
	}
	return v1.MutatingWebhook{
		Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, MatchConditions: w.MatchConditions,
		SideEffects: w.SideEffects, FailurePolicy: w.FailurePolicy, TimeoutSeconds: w.TimeoutSeconds,
		AdmissionReviewVersions: w.AdmissionReviewVersions, NamespaceSelector: w.NamespaceSelector, ReinvocationPolicy: &policy,
	}
}
