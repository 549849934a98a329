package rule

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

func webhookNotReady() Rule {
	with := func(tag, strategy string) string {
		web := exampleWeb()
		web.image, web.spec = "images.example/web:"+tag, []string{"strategy: {type: " + strategy + "}"}
		webhook := strings.Replace(exampleWebhook, `[""], apiVersions: [v1], resources: [pods], operations: [CREATE]`,
			"[shop.example], apiVersions: [v1], resources: [carts], operations: [UPDATE]", 1)
		return documents(web.String(), strings.Replace(exampleService, "app: web", "app: shop", 1), webhook, "apiVersion: shop.example/v1\nkind: Cart\nmetadata: {name: default}\nspec: {release: \""+tag+"\"}\n")
	}
	return Rule{
		ID: "webhook-not-ready", Type: finding.UpgradeBlocked, Title: "The upgrade writes a custom resource while its own webhook is down",
		Severity: finding.Medium, Scope: LastHop,
		Why: "A tool writes custom resources without waiting for the pods that it has just changed. If a webhook that fails closed is down then, " +
			"the write is refused. It is low where old pods stay up but may lack a new path, as that depends on the order of the writes.",
		Fix:   "Keep a pod of the webhook running while it rolls, set failurePolicy: Ignore, or write the resources in a hook that runs once the pods are ready.",
		Fresh: with("2.0", "RollingUpdate"), Passing: with("2.1", "RollingUpdate"), Failing: with("2.1", "Recreate"),
		CheckHop: checkWebhookNotReady,
	}
}

// admissionWebhook is one entry of a webhook configuration.
type admissionWebhook struct {
	callback
	owner   object.ID
	written object.Object
}

func (s Side) admissionWebhooks() (all []admissionWebhook) {
	for _, id := range s.ids(func(id object.ID) bool { return strings.HasSuffix(id.Kind, "WebhookConfiguration") }) {
		for _, c := range callbacks(id, s.Objects[id]) {
			written, _ := s.Objects[id].At(c.path)
			fields, _ := written.(map[string]any)
			all = append(all, admissionWebhook{c, id, fields})
		}
	}
	return all
}

func (w admissionWebhook) urlPath() string { return w.written.Text("clientConfig", "service", "path") }

func checkWebhookNotReady(h *Hop) (hits []Hit) {
	before := h.Before.admissionWebhooks()
	for _, w := range h.After.admissionWebhooks() {
		backends := h.After.backends(h.After.Objects[w.service])
		rolling := slices.DeleteFunc(h.carried(), func(c carried) bool {
			return !h.rolls(c) || !slices.ContainsFunc(backends, func(t workload.Template) bool { return t.Owner == c.id })
		})
		if w.failure == "" || len(backends) == 0 || len(rolling) < len(backends) {
			continue
		}
		served := slices.ContainsFunc(before, func(old admissionWebhook) bool { return old.service == w.service && old.urlPath() == w.urlPath() })
		down := !slices.ContainsFunc(rolling, func(c carried) bool { return !stopsFirst(h.After.Objects[c.id]) })
		written := h.After.ids(func(id object.ID) bool { return (down || !served) && h.intercepts(w, id) })
		if len(written) == 0 {
			continue
		}
		hit := Hit{Subject: w.owner, Path: w.path, Detail: w.service.String() + " down"}
		hit.Message = fmt.Sprintf("the upgrade writes %s while %s restarts, and no pod answers for the %s", written[0], rolling[0].id, w.what)
		if !down {
			hit.Severity, hit.Detail = finding.Low, w.urlPath()
			hit.Message = fmt.Sprintf("the upgrade writes %s while the old pods of %s answer for the new %s, whose path they may not know", written[0], rolling[0].id, w.what)
		}
		hits = append(hits, hit)
	}
	return hits
}

// stopsFirst reports whether a workload has no pod for a while when it rolls.
func stopsFirst(o object.Object) bool {
	return o.Text("spec", "strategy", "type") == "Recreate" ||
		o.Kind() == "StatefulSet" && o.Get("spec", "replicas") == int64(1) && o.Text("spec", "updateStrategy", "type") == "RollingUpdate"
}

// intercepts reports whether the hop writes a custom resource that the webhook is asked about. Tools write other kinds before the pods change.
func (h *Hop) intercepts(w admissionWebhook, id object.ID) bool {
	was, is := h.Before.Objects[id], h.After.Objects[id]
	if builtin.Lookup(is.GVK()) != nil || h.phase(id) != applier.Main || object.Equal(was.Content(), is.Content()) {
		return false
	}
	operation := "UPDATE"
	if was == nil {
		operation = "CREATE"
	}
	resource, _ := meta.UnsafeGuessKindToResource(is.GVK())
	matched := slices.ContainsFunc(w.written.Items("rules"), func(rule object.Object) bool {
		lists := func(field, value string) bool {
			return slices.ContainsFunc(rule.List(field), func(item any) bool { return item == value || item == "*" })
		}
		return lists("apiGroups", id.Group) && lists("resources", resource.Resource) && lists("operations", operation)
	})
	namespace := h.After.Objects[object.NamespaceID(id.Namespace)].TextMap("metadata", "labels")
	namespace["kubernetes.io/metadata.name"] = id.Namespace
	return matched && w.written["matchConditions"] == nil && labelSelector(w.written.Map("objectSelector"))(is.TextMap("metadata", "labels")) &&
		(id.Namespace == "" || labelSelector(w.written.Map("namespaceSelector"))(namespace))
}
