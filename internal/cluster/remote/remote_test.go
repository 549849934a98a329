package remote_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/cluster/remote"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

var plane planetest.Shared

func TestMain(m *testing.M) { os.Exit(plane.Run(m)) }

func newAPI(t *testing.T) *remote.API {
	t.Helper()
	api, err := remote.New(t.Context(), plane.Get(t).Config)
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func TestAbsentObjectsAreNil(t *testing.T) {
	api := newAPI(t)
	for _, id := range []object.ID{{Kind: "ConfigMap", Namespace: "default", Name: "absent"}, {Group: "example.com", Kind: "Absent", Name: "a"}} {
		for _, verb := range []apiserver.Verb{apiserver.Get, apiserver.Delete} {
			if o, err := api.Do(apiserver.Request{Verb: verb, ID: id}); o != nil || err != nil {
				t.Errorf("%s %s: got %v, %v", verb, id, o, err)
			}
		}
	}
}

// TestBothServersRefuseAlike covers the checks that generated histories seldom reach.
func TestBothServersRefuseAlike(t *testing.T) {
	const (
		selector  = "selector: {matchLabels: {app: a}}, "
		workload  = "apiVersion: apps/v1, kind: Deployment, spec: {" + selector + "template: {metadata: {labels: {app: a}}, spec: {%s}}}"
		container = "apiVersion: apps/v1, kind: Deployment, spec: {" + selector + "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a, %s}]}}}"
		service   = "apiVersion: v1, kind: Service, spec: {selector: {app: a}, ports: [{name: a, port: 80}], %s}"
		job       = "apiVersion: batch/v1, kind: Job, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}, %s}"
		crd       = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: NAME.example.com, scope: Cluster, " +
			"versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}], %s}"
		webhook = "conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: absent}}}}"
	)
	api := newAPI(t)
	for i, tc := range []struct{ object, before, after string }{
		{container, "ports: [{name: a, containerPort: 1}]", "ports: [{name: a, containerPort: 2}]"},
		{container, "env: [{name: A, value: a}]", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"},
		{container, "resources: {limits: {cpu: 1}}", "resources: {requests: {cpu: 2}}"},
		{container, "securityContext: {privileged: true}", "securityContext: {allowPrivilegeEscalation: false}"},
		{container, "securityContext: {seccompProfile: {type: Localhost, localhostProfile: a}}", "securityContext: {seccompProfile: {type: RuntimeDefault}}"},
		{container, "lifecycle: {preStop: {sleep: {seconds: 5}}}", "lifecycle: {preStop: {exec: {command: [a]}}}"},
		{workload, "containers: [{name: a, image: a, lifecycle: {preStop: {sleep: {seconds: 20}}}}]", "terminationGracePeriodSeconds: 10"},
		{workload, "containers: [{name: a, image: a, ports: [{containerPort: 1, hostPort: 80}]}]", "containers: [{name: a, ports: [{containerPort: 2, hostPort: 80}]}]"},
		{workload, "containers: [{name: a, image: a}], volumes: [{name: a, secret: {secretName: a}}]", "volumes: [{name: a, emptyDir: {}}]"},
		{service, "type: ClusterIP", "clusterIP: None"},
		{service, "clusterIP: None", "type: NodePort"},
		{service, "clusterIP: 10.0.0.20", "clusterIP: 10.0.0.21"},
		{service, "type: LoadBalancer", "loadBalancerClass: example.com/a"},
		{service, "type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24]", "type: ClusterIP"},
		{service, "type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30001", "healthCheckNodePort: 30002"},
		{job, "completions: 2", "completions: 3"},
		{job, "completionMode: Indexed, completions: 2", "completions: 3"},
		{job, "completions: 2", "completionMode: Indexed"},
		{job, "completions: 2", "managedBy: example.com/a"},
		{"apiVersion: v1, kind: ResourceQuota, spec: {%s}", "scopes: [BestEffort]", "scopes: [NotBestEffort]"},
		{"apiVersion: v1, kind: ConfigMap, %s", "immutable: true", "immutable: false"},
		{"apiVersion: v1, kind: ConfigMap, %s", "data: {a: b}", "binaryData: {a: AAEC}"},
		{crd, "names: {plural: things, kind: Thing}", "names: {plural: things, kind: Other}"},
		{crd, "names: {plural: things, kind: Thing}, " + webhook, "names: {plural: things, kind: Thing}, conversion: {strategy: None}"},
	} {
		t.Run(tc.before+" to "+tc.after, func(t *testing.T) {
			name := fmt.Sprint("case", i)
			parse := func(fields string) object.Object {
				o := testenv.Object(t, "{metadata: {name: NAME, namespace: default}, "+strings.ReplaceAll(fmt.Sprintf(tc.object, fields), "NAME", name)+"}")
				if o.ID().IsCRD() {
					return o.With(object.Object{"name": "things." + name + ".example.com"}, "metadata")
				}
				return o.With(name, "metadata", "name")
			}
			before, after := parse(tc.before), parse(tc.after)
			refusal := func(api applier.API) *apiserver.Refusal {
				r := apiserver.Request{Verb: apiserver.Create, ID: before.ID(), APIVersion: before.APIVersion(), Body: before}
				if _, err := api.Do(r); err != nil {
					t.Fatal(err)
				}
				r.Verb, r.PatchType, r.Body = apiserver.Patch, types.StrategicMergePatchType, after
				_, err := api.Do(r)
				if apiserver.AsRefusal(err) == nil {
					t.Fatalf("%T: got %v, want a refusal", api, err)
				}
				return apiserver.AsRefusal(err)
			}
			want, got := refusal(api), refusal(&apiserver.Slot{Server: new(apiserver.Server)})
			// Values are printed in the server's internal forms, so only what follows the last one can be compared.
			words := func(r *apiserver.Refusal) string { return r.Message[strings.LastIndex(r.Message, ": "):] }
			if !slices.Equal(got.Path, want.Path) || words(got) != words(want) {
				t.Errorf("in memory: %s\nreal:      %s", got, want)
			}
		})
	}
}
