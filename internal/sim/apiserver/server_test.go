package apiserver_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/histgen"
)

const (
	pods     = "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: 'a:1'}]}}"
	selected = "selector: {matchLabels: {app: a}}, " + pods
	widgets  = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {versions: [
		{name: v0, served: false}, {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}]}}`
)

func parse(t *testing.T, apiVersion, kind, fields string) object.Object {
	t.Helper()
	return testenv.Object(t, "{apiVersion: "+apiVersion+", kind: "+kind+", metadata: {name: a}, "+fields+"}")
}

func widgetCRD(t *testing.T, properties string) object.Object {
	t.Helper()
	return testenv.Object(t, strings.Replace(widgets, "%s", properties, 1))
}

func request(verb apiserver.Verb, patchType types.PatchType, body object.Object) apiserver.Request {
	return apiserver.Request{Verb: verb, PatchType: patchType, ID: body.ID(), APIVersion: body.APIVersion(), Body: body, Manager: "test"}
}

func do(t *testing.T, slot *apiserver.Slot, r apiserver.Request) object.Object {
	t.Helper()
	reply, err := slot.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func created(t *testing.T, o, crd object.Object) *apiserver.Slot {
	t.Helper()
	slot := &apiserver.Slot{Server: &apiserver.Server{TrackOwnership: true}, CRD: crd}
	do(t, slot, request(apiserver.Create, "", o))
	return slot
}

func TestOldVersionsLeaveTheirDefaults(t *testing.T) {
	const admission = "admissionregistration.k8s.io/"
	for _, tc := range []struct{ kind, old, oldFields, current, currentFields, path, want string }{
		{"Deployment", "extensions/v1beta1", "spec: {" + pods + "}", "apps/v1", "spec: {" + selected + "}", "spec.revisionHistoryLimit", "2147483647"},
		{"Deployment", "extensions/v1beta1", "spec: {" + pods + "}", "apps/v1", "spec: {" + selected + "}", "spec.strategy.rollingUpdate", `{"maxSurge":1,"maxUnavailable":1}`},
		{"Deployment", "apps/v1beta1", "spec: {" + pods + "}", "apps/v1", "spec: {" + selected + "}", "metadata.labels.app", `"a"`},
		{"Deployment", "apps/v1beta2", "spec: {" + selected + "}", "apps/v1", "spec: {" + selected + "}", "spec.revisionHistoryLimit", "10"},
		{"DaemonSet", "extensions/v1beta1", "spec: {" + pods + "}", "apps/v1", "spec: {" + selected + "}", "spec.updateStrategy", `{"type":"OnDelete"}`},
		{"StatefulSet", "apps/v1beta1", "spec: {" + pods + "}", "apps/v1", "spec: {" + selected + "}", "spec.updateStrategy", `{"type":"OnDelete"}`},
		{"MutatingWebhookConfiguration", admission + "v1beta1", "webhooks: [name: a]", admission + "v1", "webhooks: [name: a]", "webhooks.0.failurePolicy", `"Ignore"`},
		{"CustomResourceDefinition", object.CRDGroup + "/v1beta1", "spec: {version: v1}", object.CRDGroup + "/v1", "spec: {}", "spec.preserveUnknownFields", "true"},
		{"Ingress", "extensions/v1beta1", "spec: {rules: [http: {paths: [path: /]}]}", "networking.k8s.io/v1", "spec: {}", "spec.rules.0.http.paths.0.pathType", `"ImplementationSpecific"`},
		{"HorizontalPodAutoscaler", "autoscaling/v2beta1", "spec: {maxReplicas: 2}", "autoscaling/v2", "spec: {}", "spec.metrics.0.resource.target.averageUtilization", "80"},
		{"HorizontalPodAutoscaler", "autoscaling/v2beta2", "spec: {maxReplicas: 2}", "autoscaling/v1", "spec: {}", "spec.targetCPUUtilizationPercentage", "80"},
		{"FlowSchema", "flowcontrol.apiserver.k8s.io/v1alpha1", "spec: {}", "flowcontrol.apiserver.k8s.io/v1", "spec: {}", "spec.matchingPrecedence", "1000"},
	} {
		for _, patchType := range []types.PatchType{types.StrategicMergePatchType, types.ApplyPatchType} {
			t.Run(strings.Join([]string{tc.kind, tc.old, tc.path, string(patchType)}, " "), func(t *testing.T) {
				slot := created(t, parse(t, tc.old, tc.kind, tc.oldFields), nil)
				reply := do(t, slot, request(apiserver.Patch, patchType, parse(t, tc.current, tc.kind, tc.currentFields)))
				if got, _ := reply.At(strings.Split(tc.path, ".")); finding.Text(got) != tc.want || reply.APIVersion() != tc.current {
					t.Errorf("got %s in %s, want %s", finding.Text(got), reply.APIVersion(), tc.want)
				}
			})
		}
	}
}

func TestApplyRemovesWhatItAppliedInAnOlderVersion(t *testing.T) {
	slot := &apiserver.Slot{Server: &apiserver.Server{TrackOwnership: true}}
	do(t, slot, request(apiserver.Patch, types.ApplyPatchType, parse(t, "extensions/v1beta1", "Ingress", "spec: {backend: {serviceName: a, servicePort: 80}}")))
	got := do(t, slot, request(apiserver.Patch, types.ApplyPatchType, parse(t, "networking.k8s.io/v1", "Ingress", "spec: {ingressClassName: edge}")))
	if want := `{"ingressClassName":"edge"}`; finding.Text(got["spec"]) != want {
		t.Errorf("got %s, want %s", finding.Text(got["spec"]), want)
	}
}

func TestApplyKeepsAMetricThatItAppliedInAnOlderVersion(t *testing.T) {
	const metrics = `[{"resource":{"name":"cpu","target":{"averageUtilization":60,"type":"Utilization"}},"type":"Resource"}]`
	slot := &apiserver.Slot{Server: &apiserver.Server{TrackOwnership: true}}
	do(t, slot, request(apiserver.Patch, types.ApplyPatchType, parse(t, "autoscaling/v2beta1", "HorizontalPodAutoscaler",
		"spec: {maxReplicas: 2, metrics: [{type: Resource, resource: {name: cpu, targetAverageUtilization: 60}}]}")))
	got := do(t, slot, request(apiserver.Patch, types.ApplyPatchType, parse(t, "autoscaling/v2", "HorizontalPodAutoscaler", "spec: {maxReplicas: 2, metrics: "+metrics+"}")))
	if got := finding.Text(got.Get("spec", "metrics")); got != metrics {
		t.Errorf("got %s", got)
	}
}

func TestASchemaRefusesOnlyWhatHistoryCauses(t *testing.T) {
	const slow, either = "mode: {type: string, enum: [slow]}", "mode: {type: string, enum: [slow, fast]}"
	const frozen = "x-kubernetes-validations: [rule: self == oldSelf]"
	for name, tc := range map[string]struct {
		held, shipped, before, after string
		want                         apiserver.Reason
	}{
		"a value that only the shipped CRD has": {slow, either, "mode: slow", "mode: fast", apiserver.NoSuchKind},
		"a value that no CRD has":               {slow, either, "mode: slow", "mode: odd", ""},
		"a value that the object had already":   {slow + ", size: {type: integer}", either, "mode: fast", "size: 1", ""},
		"a frozen field of a list's item": {
			"disks: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {type: object, " +
				"properties: {name: {type: string}, class: {type: string, " + frozen + "}}}}",
			"", "disks: [{name: a, class: slow}]", "disks: [{name: a, class: fast}]", apiserver.Immutable,
		},
		"a placeholder in a frozen field": {"mode: {type: string, " + frozen + "}", "", "mode: '${MODE}'", "mode: fast", ""},
		"a placeholder for a number":      {"size: {type: integer, " + frozen + "}, mode: {type: string}", "", "size: '${SIZE}'", "mode: fast, size: '${SIZE}'", ""},
		"a rule that does not compile":    {"mode: {type: string, x-kubernetes-validations: [rule: oldSelf ==]}", "", "mode: slow", "mode: fast", ""},
		"a schema with a reference":       {"mode: {$ref: elsewhere}", either, "mode: slow", "mode: fast", ""},
	} {
		t.Run(name, func(t *testing.T) {
			slot := created(t, parse(t, "example.com/v1", "Widget", "spec: {"+tc.before+"}"), widgetCRD(t, tc.held))
			slot.Manifest, slot.ShippedCRD = parse(t, "example.com/v1", "Widget", "spec: {"+tc.after+"}"), widgetCRD(t, cmp.Or(tc.shipped, tc.held))
			_, err := slot.Do(request(apiserver.Patch, types.MergePatchType, slot.Manifest))
			requireReason(t, err, tc.want)
		})
	}
}

func TestASchemaRefusalNamesItsFieldsOutermostFirst(t *testing.T) {
	const frozen = "x-kubernetes-validations: [rule: self == oldSelf]"
	widget := func(value string) object.Object {
		return parse(t, "example.com/v1", "Widget", "spec: {data: {disk: {class: "+value+"}}}")
	}
	slot := created(t, widget("slow"), widgetCRD(t,
		"data: {type: object, "+frozen+", properties: {disk: {type: object, properties: {class: {type: string, "+frozen+"}}}}}"))
	slot.Manifest = widget("fast")
	_, err := slot.Do(request(apiserver.Patch, types.MergePatchType, slot.Manifest))
	const want = `[["spec","data"],["spec","data","disk","class"]]`
	if refusal := apiserver.AsRefusal(err); refusal == nil || finding.Text(refusal.Fields) != want {
		t.Errorf("got %#v, want the fields %s", err, want)
	}
}

// requireReason takes "" for no error.
func requireReason(t *testing.T, err error, want apiserver.Reason) {
	t.Helper()
	if refusal := apiserver.AsRefusal(err); (err == nil) != (want == "") || err != nil && (refusal == nil || refusal.Reason != want) {
		t.Errorf("got %#v, want reason %q", err, want)
	}
}

func TestRefusesOnlyWhatHistoryCauses(t *testing.T) {
	const both = "spec: {minAvailable: 1, maxUnavailable: 1}"
	claiming := func(size string) string {
		return "spec: {" + selected + ", volumeClaimTemplates: [spec: {resources: {requests: {storage: " + size + "}}}]}"
	}
	imageless := strings.Replace(selected, "'a:1'", "''", 1)
	for name, tc := range map[string]struct {
		apiVersion, kind, before, after string
		want                            apiserver.Reason
	}{
		"invalid by the merge alone":       {"policy/v1", "PodDisruptionBudget", "spec: {minAvailable: 1}", "spec: {maxUnavailable: 1}", apiserver.Invalid},
		"invalid as a fresh install too":   {"policy/v1", "PodDisruptionBudget", "spec: {minAvailable: 1}", both, ""},
		"invalid since its birth":          {"policy/v1", "PodDisruptionBudget", both, "spec: {minAvailable: 2}", ""},
		"scope changes":                    {object.CRDGroup + "/v1", object.CRDKind, "spec: {names: {kind: A}, scope: Cluster}", "spec: {names: {kind: A}, scope: Namespaced}", apiserver.Immutable},
		"empty scope is filled in":         {object.CRDGroup + "/v1", object.CRDKind, "spec: {names: {kind: A}, scope: ''}", "spec: {names: {kind: A}, scope: Cluster}", ""},
		"placeholder becomes a value":      {"rbac.authorization.k8s.io/v1", "RoleBinding", "roleRef: {name: '${ROLE}'}", "roleRef: {name: a}", ""},
		"stub that no install accepts":     {"rbac.authorization.k8s.io/v1", "RoleBinding", "roleRef: {name: a}", "roleRef: null", ""},
		"default is spelled out":           {"v1", "Secret", "data: {}", "type: Opaque", ""},
		"first versions change a selector": {"apps/v1beta1", "Deployment", "spec: {" + pods + "}", "spec: {" + strings.ReplaceAll(selected, "app: a", "app: b") + "}", ""},
		"the image is left to the user":    {"apps/v1", "Deployment", "spec: {" + imageless + "}", "spec: {" + strings.ReplaceAll(imageless, "app: a", "app: b") + "}", apiserver.Immutable},
		"a size in other units":            {"apps/v1", "StatefulSet", claiming("1Gi"), claiming("1073741824"), ""},
		"another size":                     {"apps/v1", "StatefulSet", claiming("1Gi"), claiming("1G"), apiserver.Immutable},
		"claim grows":                      {"v1", "PersistentVolumeClaim", "spec: {resources: {requests: {storage: 1Gi}}}", "spec: {resources: {requests: {storage: 2Gi}}}", ""},
		"claim shrinks":                    {"v1", "PersistentVolumeClaim", "spec: {resources: {requests: {storage: 2Gi}}}", "spec: {resources: {requests: {storage: 1Gi}}}", apiserver.Immutable},
	} {
		t.Run(name, func(t *testing.T) {
			slot := created(t, parse(t, tc.apiVersion, tc.kind, tc.before), nil)
			slot.Manifest = parse(t, tc.apiVersion, tc.kind, tc.after)
			_, err := slot.Do(request(apiserver.Patch, types.MergePatchType, slot.Manifest))
			requireReason(t, err, tc.want)
		})
	}
}

func TestAClaimsClassMayOnlyMoveFromItsAnnotationToItsField(t *testing.T) {
	claim := func(annotation, spec string) object.Object {
		o := parse(t, "v1", "PersistentVolumeClaim", "spec: {"+spec+"}")
		if annotation == "" {
			return o
		}
		return o.With(annotation, "metadata", "annotations", "volume.beta.kubernetes.io/storage-class")
	}
	for name, tc := range map[string]struct {
		next object.Object
		want apiserver.Reason
	}{
		"moved":             {claim("", "storageClassName: slow"), ""},
		"copied":            {claim("slow", "storageClassName: slow"), ""},
		"moved and changed": {claim("", "storageClassName: fast"), apiserver.Immutable},
		"changed":           {claim("fast", ""), apiserver.Immutable},
		"dropped":           {claim("", ""), apiserver.Immutable},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := created(t, claim("slow", ""), nil).Do(request(apiserver.Update, "", tc.next))
			requireReason(t, err, tc.want)
		})
	}
}

func TestRefusalNamesKeyedFields(t *testing.T) {
	probe := func(handler string) object.Object {
		return parse(t, "apps/v1", "Deployment", "spec: {"+strings.Replace(selected, "name: a,", "name: a, livenessProbe: {"+handler+": {port: 80}},", 1)+"}")
	}
	_, err := created(t, probe("httpGet"), nil).Do(request(apiserver.Patch, types.ApplyPatchType, probe("tcpSocket")))
	refusal := apiserver.AsRefusal(err)
	if refusal == nil || refusal.Path.String() != "spec.template.spec.containers.livenessProbe.tcpSocket" ||
		len(refusal.Fields) != 1 || refusal.Fields[0].String() != "spec.template.spec.containers[name=a].livenessProbe.tcpSocket" {
		t.Errorf("got %#v", err)
	}
}

func TestConflictNamesTheField(t *testing.T) {
	label := func(value string) object.Object {
		return parse(t, "v1", "ConfigMap", "data: {}").With(value, "metadata", "labels", "example.com/tier")
	}
	_, err := created(t, label("a"), nil).Do(request(apiserver.Patch, types.ApplyPatchType, label("b")))
	if r := apiserver.AsRefusal(err); r == nil || r.Reason != apiserver.Conflict || !slices.Equal(r.Fields[0], object.Path{"metadata", "labels", "example.com/tier"}) {
		t.Errorf("got %#v", err)
	}
}

func TestEmptyListIsOwnedThoughNotStored(t *testing.T) {
	role := parse(t, "rbac.authorization.k8s.io/v1", "Role", "rules: []")
	slot := created(t, role, nil)
	_, err := slot.Do(request(apiserver.Patch, types.ApplyPatchType, role))
	if r := apiserver.AsRefusal(err); r == nil || r.Reason != apiserver.Conflict || slot.Stored["rules"] != nil {
		t.Errorf("got %v, and stored %v", err, slot.Stored["rules"])
	}
}

func TestRefusalHoldsNoSecretValue(t *testing.T) {
	slot := created(t, parse(t, "v1", "Secret", "immutable: true, data: {key: b2xk}"), nil)
	_, err := slot.Do(request(apiserver.Update, "", parse(t, "v1", "Secret", "immutable: true, data: {key: bmV3}")))
	if want := "Secret \"a\" is invalid: data: Forbidden: field is immutable when `immutable` is set"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestCustomResources(t *testing.T) {
	widget := parse(t, "example.com/v1", "Widget", "spec: {size: 1, colour: red}")
	small, large := widgetCRD(t, "size: {type: integer}"), widgetCRD(t, "size: {type: integer}, colour: {type: string}, mode: {type: string, default: fast}")
	t.Run("without a CRD everything is kept", func(t *testing.T) {
		if got := created(t, widget, nil).Stored.Map("spec"); !object.Same(got, widget.Map("spec")) {
			t.Errorf("got %v", got)
		}
	})
	t.Run("pruned on write and defaulted on read", func(t *testing.T) {
		slot := created(t, widget, small)
		slot.CRD = large
		got := do(t, slot, request(apiserver.Get, "", widget))
		if finding.Text(got["spec"]) != `{"mode":"fast","size":1}` || finding.Text(slot.Stored["spec"]) != `{"size":1}` {
			t.Errorf("read %v, stored %v", got["spec"], slot.Stored["spec"])
		}
	})
	t.Run("a version must be served", func(t *testing.T) {
		for _, version := range []string{"example.com/v0", "example.com/v2"} {
			_, err := created(t, widget, small).Do(request(apiserver.Update, "", widget.With(version, "apiVersion")))
			if r := apiserver.AsRefusal(err); r == nil || r.Reason != apiserver.NoSuchKind {
				t.Errorf("%s: got %v", version, err)
			}
		}
	})
	t.Run("apply leaves null in place of an emptied map", func(t *testing.T) {
		slot := &apiserver.Slot{Server: &apiserver.Server{TrackOwnership: true}, CRD: small}
		do(t, slot, request(apiserver.Patch, types.ApplyPatchType, widget))
		_, err := slot.Do(request(apiserver.Patch, types.ApplyPatchType, widget.With(map[string]any{}, "spec")))
		if apiserver.AsRefusal(err) == nil || !strings.HasSuffix(err.Error(), `spec in body must be of type object: "null"`) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("apply cannot read an object whose field changed type", func(t *testing.T) {
		slot := created(t, widget, small)
		slot.CRD = widgetCRD(t, "size: {type: array, items: {type: integer}}")
		_, err := slot.Do(request(apiserver.Patch, types.ApplyPatchType, widget.With([]any{int64(1)}, "spec", "size")))
		if apiserver.AsRefusal(err) == nil || !strings.Contains(err.Error(), "failed to create typed live object") {
			t.Errorf("got %v, want a refusal", err)
		}
		if _, err = slot.Do(request(apiserver.Patch, types.ApplyPatchType, widget)); err == nil || apiserver.AsRefusal(err) != nil {
			t.Errorf("got %v, want an error in the input", err)
		}
	})
	t.Run("apply is refused only for a field that the release's CRD has", func(t *testing.T) {
		r := request(apiserver.Patch, types.ApplyPatchType, widget)
		r.ShippedCRD = small.DeepCopy()
		do(t, created(t, widget, small), r)
		r.ShippedCRD = large
		if _, err := created(t, widget, small).Do(r); apiserver.AsRefusal(err) == nil || !strings.HasSuffix(err.Error(), ".spec.colour: field not declared in schema") {
			t.Errorf("got %v", err)
		}
	})
}

func TestApplyToleratesWhatAFreshInstallWouldFailToo(t *testing.T) {
	env := "name: a, misplaced: 1, env: [{name: A, value: first}, {name: A, value: last}],"
	o := parse(t, "apps/v1", "Deployment", "spec: {replicas: '${REPLICAS}', "+strings.Replace(selected, "name: a,", env, 1)+"}")
	got := do(t, &apiserver.Slot{Server: &apiserver.Server{TrackOwnership: true}}, request(apiserver.Patch, types.ApplyPatchType, o))
	if env, _ := got.At(strings.Split("spec.template.spec.containers.0.env", ".")); finding.Text(env) != `[{"name":"A","value":"last"}]` {
		t.Errorf("got %v", env)
	}
}

func TestAllocatedValuesAreNoDifference(t *testing.T) {
	service := func(spec string) object.Object { return parse(t, "v1", "Service", "spec: {"+spec+"}") }
	const explicit = "type: NodePort, clusterIP: 10.0.0.5, ports: [{port: 80, nodePort: 30080}]"
	for name, tc := range map[string]struct {
		before, after string
		differences   int
	}{
		"explicit values are dropped": {explicit, "type: NodePort, ports: [port: 80]", 0},
		"a headless one stays so":     {"clusterIP: None, selector: {a: b}", "selector: {a: b}, ports: [port: 80]", 2},
	} {
		t.Run(name, func(t *testing.T) {
			upgraded := do(t, created(t, service(tc.before), nil), request(apiserver.Update, "", service(tc.after)))
			fresh := created(t, service(tc.after), nil).Stored
			if got := object.Diff(apiserver.WithoutAllocated(upgraded, fresh).Content(), fresh.Content(), nil); len(got) != tc.differences {
				t.Errorf("got %v, want %d differences", got, tc.differences)
			}
		})
	}
}

func TestEqualHistoriesGiveEqualStatesAndChangeNoInput(t *testing.T) {
	for seed := range uint64(150) {
		h := histgen.Generate(seed, histgen.Options{})
		var states [2]object.Object
		for run := range states {
			slot := &apiserver.Slot{Server: &apiserver.Server{TrackOwnership: true}}
			for i, release := range h.Releases {
				r := request(apiserver.Patch, []types.PatchType{types.ApplyPatchType, types.MergePatchType, types.ApplyPatchType, types.StrategicMergePatchType}[i], release.Objects[0])
				r.Manager, r.Force = release.Applier, true
				before, stored, body := slot.Stored, slot.Stored.DeepCopy(), r.Body.DeepCopy()
				_, _ = slot.Do(r) // A refused request must leave its inputs alone too.
				if !object.Equal(before, stored) || !object.Equal(r.Body, body) {
					t.Fatalf("seed %d: a %s changed its input", seed, r.PatchType)
				}
			}
			states[run] = slot.Stored
		}
		if states[0] == nil || !object.Equal(states[0], states[1]) || strings.Contains(finding.Text(states[0]), `"time"`) {
			t.Errorf("seed %d:\n%s\n%s", seed, finding.Text(states[0]), finding.Text(states[1]))
		}
	}
}
