package rule

import (
	"cmp"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// callback is a place where the API server calls out: an admission webhook, an
// aggregated API or a CRD's conversion webhook.
type callback struct {
	// what names it in messages.
	what string
	path object.Path
	// service is the zero ID if it is reached by URL.
	service object.ID
	// failure says what happens when it does not answer; "" if nothing does.
	failure string
}

func callbacks(id object.ID, o object.Object) []callback {
	service := func(ref object.Object) object.ID {
		if ref.Text("name") == "" {
			return object.ID{}
		}
		return object.ID{Kind: "Service", Namespace: ref.Text("namespace"), Name: ref.Text("name")}
	}
	switch {
	case id.Is("apiregistration.k8s.io", "APIService") && o.Map("spec", "service") != nil:
		return []callback{{"the aggregated API", object.Path{"spec", "service"}, service(o.Map("spec", "service")),
			"discovery fails, and namespaces cannot finish being deleted"}}
	case id.IsCRD() && o.Text("spec", "conversion", "strategy") == "Webhook":
		ref := o.Map("spec", "conversion", "webhook", "clientConfig", "service")
		if ref == nil {
			ref = o.Map("spec", "conversion", "webhookClientConfig", "service")
		}
		return []callback{{"the conversion webhook", object.Path{"spec", "conversion"}, service(ref), "its objects cannot be read in another version"}}
	case id.Group == "admissionregistration.k8s.io" && strings.HasSuffix(id.Kind, "WebhookConfiguration"):
		var found []callback
		for _, hook := range o.Items("webhooks") {
			c := callback{"webhook " + hook.Text("name"), object.Path{"webhooks", "name=" + hook.Text("name")}, service(hook.Map("clientConfig", "service")), ""}
			if cmp.Or(hook.Text("failurePolicy"), "Fail") == "Fail" {
				c.failure = "every request that it matches is refused"
			}
			if len(hook.List("rules")) > 0 {
				found = append(found, c)
			}
		}
		return found
	}
	return nil
}
