package convert

import (
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestConvertsBothWays(t *testing.T) {
	for name, tc := range map[string]struct{ kind, old, current string }{
		"Ingress backends": {"Ingress",
			`apiVersion: extensions/v1beta1, spec: {backend: {serviceName: a, servicePort: 80}, rules: [http: {paths: [backend: {serviceName: b, servicePort: http}]}]}`,
			`apiVersion: networking.k8s.io/v1, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}, rules: [http: {paths: [backend: {service: {name: b, port: {name: http}}}]}]}`,
		},
		"CRD with one schema for all versions": {"CustomResourceDefinition",
			`apiVersion: apiextensions.k8s.io/v1beta1, spec: {version: v1, versions: [name: v1, name: v2], preserveUnknownFields: true,
				validation: {openAPIV3Schema: {type: object}}, additionalPrinterColumns: [JSONPath: .a]}`,
			`apiVersion: apiextensions.k8s.io/v1, spec: {preserveUnknownFields: true, versions: [
				{name: v1, schema: {openAPIV3Schema: {type: object}}, additionalPrinterColumns: [jsonPath: .a]},
				{name: v2, schema: {openAPIV3Schema: {type: object}}, additionalPrinterColumns: [jsonPath: .a]}]}`,
		},
		"CRD with a webhook and subresources by version": {"CustomResourceDefinition",
			`apiVersion: apiextensions.k8s.io/v1beta1, spec: {version: v1, versions: [name: v1, {name: v2, subresources: {status: {}}}], preserveUnknownFields: false,
				conversion: {strategy: Webhook, webhookClientConfig: {url: u}, conversionReviewVersions: [v1beta1]}}`,
			`apiVersion: apiextensions.k8s.io/v1, spec: {versions: [name: v1, {name: v2, subresources: {status: {}}}],
				conversion: {strategy: Webhook, webhook: {clientConfig: {url: u}, conversionReviewVersions: [v1beta1]}}}`,
		},
		"autoscaler's CPU target": {"HorizontalPodAutoscaler",
			`apiVersion: autoscaling/v1, spec: {targetCPUUtilizationPercentage: 60}`,
			`apiVersion: autoscaling/v2, spec: {metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]}`,
		},
		"autoscaler's object metric": {"HorizontalPodAutoscaler",
			`apiVersion: autoscaling/v2beta1, spec: {metrics: [{type: Object, object: {target: {name: a}, metricName: hits, targetValue: 1k}}]}`,
			`apiVersion: autoscaling/v2, spec: {metrics: [{type: Object, object: {describedObject: {name: a}, metric: {name: hits}, target: {type: Value, value: 1k}}}]}`,
		},
		"priority level's shares": {"PriorityLevelConfiguration",
			`apiVersion: flowcontrol.apiserver.k8s.io/v1beta1, spec: {limited: {assuredConcurrencyShares: 10}}`,
			`apiVersion: flowcontrol.apiserver.k8s.io/v1, spec: {limited: {nominalConcurrencyShares: 10}}`,
		},
		"custom resource is relabelled": {"Widget", `apiVersion: example.com/v1beta1, spec: {a: b}`, `apiVersion: example.com/v1, spec: {a: b}`},
	} {
		t.Run(name, func(t *testing.T) {
			parse := func(fields string) object.Object {
				return testenv.Object(t, "{kind: "+tc.kind+", metadata: {name: a}, "+fields+"}")
			}
			for _, pair := range [][2]object.Object{{parse(tc.old), parse(tc.current)}, {parse(tc.current), parse(tc.old)}} {
				if got := To(pair[0], pair[1].APIVersion()); !object.Equal(got, pair[1]) {
					t.Errorf("got  %s\nwant %s", finding.Text(got), finding.Text(pair[1]))
				}
			}
		})
	}
}

func TestAutoscalerAnnotationsAreInTheServersSpelling(t *testing.T) {
	old := To(testenv.Object(t, `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {
		behavior: {scaleUp: {selectPolicy: Max}}, metrics: [{type: Pods, pods: {metric: {name: hits}, target: {averageValue: 1k}}}]}}`), "autoscaling/v1")
	for annotation, want := range map[string]string{
		metricsAnnotation:  `[{"type":"Pods","pods":{"metricName":"hits","targetAverageValue":"1k"}}]`,
		behaviorAnnotation: `{"ScaleUp":{"StabilizationWindowSeconds":null,"SelectPolicy":"Max","Policies":null,"Tolerance":null},"ScaleDown":null}`,
	} {
		if got := old.Annotation(annotation); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOldAutoscalerLosesNothing(t *testing.T) {
	hpa := testenv.Object(t, `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {
		behavior: {scaleDown: {selectPolicy: Disabled}},
		metrics: [{type: External, external: {metric: {name: depth}, target: {type: AverageValue, averageValue: "3"}}}]}}`)
	old := To(hpa, "autoscaling/v1")
	if len(old.Map("spec")) != 0 || !object.Equal(To(old, "autoscaling/v2"), hpa) {
		t.Errorf("as v1: %s\nand back: %s", finding.Text(old), finding.Text(To(old, "autoscaling/v2")))
	}
}
