package rule

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

func hookCannotStart() Rule {
	at := func(event string) string {
		return documents(exampleAccount("name: web"), exampleAccount("name: migrate"), `apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {`+helmHook+": "+event+`} }
spec:
  template:
    spec:
      serviceAccountName: migrate
      restartPolicy: Never
      containers: [{name: main, image: "images.example/web:2.0"}]
`)
	}
	return Rule{
		ID: "hook-cannot-start", Type: finding.UpgradeBlocked, Title: "A hook needs something that the upgrade creates only afterwards",
		Severity: finding.High, Scope: EveryHop,
		Why: "A pre-upgrade hook can use only the objects of the previous release and of earlier hooks. " +
			"Without its account, ConfigMap, Secret, key or claim its pod never starts, and the upgrade times out.",
		Fix:   "Turn the object that it needs into a hook with a lower weight, or run this hook after the upgrade.",
		Fresh: exampleAccount("name: web"), Passing: at("post-upgrade"), Failing: at("pre-upgrade"),
		Concerns: func(h *Hop) bool {
			return len(earlyHooks(h.Tool, h.Verb, h.After.Shipped, func(id object.ID) object.Object { return h.Before.manifest(id).Object })) > 0
		},
		CheckHop: func(h *Hop) []Hit {
			return earlyHooks(h.Tool, h.Verb, h.After.Shipped, func(id object.ID) object.Object { return h.Before.Objects[id] })
		},
	}
}

// earlyHooks finds the pods of hooks that wait for a later part of their own release. Present returns what the cluster has; nil is an empty one.
func earlyHooks(tool applier.Applier, verb applier.Verb, shipped map[object.ID][]history.Manifest, present func(object.ID) object.Object) (hits []Hit) {
	for id, manifests := range shipped {
		hook := history.Last(manifests)
		if !id.Is("batch", "Job") && !id.Is("", "Pod") || tool.Phase(hook, verb) != applier.BeforeMain {
			continue
		}
		for _, t := range workload.Templates(hook.Object) {
			for _, r := range references(t.Content.Map("spec")) {
				need, path := object.ID{Kind: r.kind, Namespace: id.Namespace, Name: r.name}, t.Path.Child("spec").Child(r.path...)
				if len(shipped[need]) == 0 || comesFirst(tool, verb, shipped[need], hook) {
					continue
				}
				what := need.String()
				if present != nil && present(need) != nil {
					key := keyAt(hook.Object, path)
					if key == "" || hasKey(present(need), key) || !hasKey(history.Last(shipped[need]).Object, key) {
						continue
					}
					what = "the key " + key + " of " + what
				}
				hit := Hit{Subject: id, Path: path, Detail: id.Name + " " + what, Certain: true}
				hit.Message = fmt.Sprintf("this hook runs before %s exists, so its pod cannot start and the %s times out", what, verb)
				hit.Fix.Summary = fmt.Sprintf("Make %s a hook with a lower weight, or run this hook at post-%s.", need, verb)
				if events := hook.Object.Annotation(helmHook); verb == applier.Upgrade && events != "" {
					hit.Fix.Edit = setField(annotationPath(helmHook), strings.Replace(events, "pre-upgrade", "post-upgrade", 1))
				}
				hits = append(hits, hit)
			}
		}
	}
	return hits
}

// comesFirst reports whether an object is a hook that is created before another. Helm orders hooks of one weight by name, and Argo CD by kind.
func comesFirst(tool applier.Applier, verb applier.Verb, manifests []history.Manifest, hook history.Manifest) bool {
	weight := func(m history.Manifest) int {
		text := m.Object.Annotation("helm.sh/hook-weight")
		if !tool.Traits().RendersOnCluster {
			text = cmp.Or(m.Object.Annotation("argocd.argoproj.io/sync-wave"), text)
		}
		n, _ := strconv.Atoi(text)
		return n
	}
	for _, m := range manifests {
		order := cmp.Compare(weight(m), weight(hook))
		if tool.Traits().RendersOnCluster {
			order = cmp.Or(order, cmp.Compare(m.Object.Name(), hook.Object.Name()))
		}
		if tool.Phase(m, verb) == applier.BeforeMain && order <= 0 {
			return true
		}
	}
	return false
}

// keyAt returns the key that the variable at a path takes from a ConfigMap or Secret, or "".
func keyAt(o object.Object, path object.Path) string {
	item, _ := o.At(path)
	env, _ := item.(map[string]any)
	from := object.Object(env).Map("valueFrom")
	return from.Text("configMapKeyRef", "key") + from.Text("secretKeyRef", "key")
}

// hasKey takes an object whose data was not read to have every key.
func hasKey(o object.Object, key string) bool {
	_, inData := o.Map("data")[key]
	_, inText := o.Map("stringData")[key]
	return inData || inText || o["data"] == nil && o["stringData"] == nil
}
