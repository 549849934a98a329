package convert

import (
	"encoding/json"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// The old versions carry in annotations what they have no field for.
const (
	metricsAnnotation  = "autoscaling.alpha.kubernetes.io/metrics"
	behaviorAnnotation = "autoscaling.alpha.kubernetes.io/behavior"
)

// metricMoves gives each metric source's fields in v2beta1 and in v2.
func metricMoves() map[string]moves {
	byResource := moves{{"targetAverageUtilization", "target.averageUtilization"}, {"targetAverageValue", "target.averageValue"}}
	return map[string]moves{
		"resource":          byResource,
		"containerResource": byResource,
		"pods":              {{"metricName", "metric.name"}, {"selector", "metric.selector"}, {"targetAverageValue", "target.averageValue"}},
		"external": {
			{"metricName", "metric.name"}, {"metricSelector", "metric.selector"},
			{"targetValue", "target.value"}, {"targetAverageValue", "target.averageValue"},
		},
		"object": {
			{"metricName", "metric.name"}, {"selector", "metric.selector"},
			{"targetValue", "target.value"}, {"averageValue", "target.averageValue"},
		},
	}
}

func metricUp(metric object.Object) object.Object {
	for name, fields := range metricMoves() {
		source := metric.Map(name)
		if source == nil {
			continue
		}
		source = fields.up(move(source, "target", "describedObject"))
		kind := "Value"
		if source.Get("target", "averageUtilization") != nil {
			kind = "Utilization"
		} else if source.Get("target", "averageValue") != nil {
			kind = "AverageValue"
		}
		metric = metric.With(source.With(kind, "target", "type"), name)
	}
	return metric
}

func metricDown(metric object.Object) object.Object {
	for name, fields := range metricMoves() {
		if source := metric.Map(name); source != nil {
			metric = metric.With(move(fields.down(source).Without("target"), "describedObject", "target"), name)
		}
	}
	return metric
}

func autoscalerBetaUp(o object.Object) object.Object {
	return fromAnnotation[autoscalingv2.HorizontalPodAutoscalerBehavior](o, behaviorAnnotation, "behavior").MapItems(metricUp, "spec", "metrics")
}

func autoscalerBetaDown(o object.Object) object.Object {
	return toAnnotation[behavior](o.MapItems(metricDown, "spec", "metrics"), behaviorAnnotation, "behavior")
}

func autoscalerV1Up(o object.Object) object.Object {
	o = fromAnnotation[[]autoscalingv1.MetricSpec](o, metricsAnnotation, "metrics")
	if target := o.Get("spec", "targetCPUUtilizationPercentage"); target != nil {
		cpu := map[string]any{"type": "Resource", "resource": map[string]any{"name": "cpu", "targetAverageUtilization": target}}
		o = o.Without("spec", "targetCPUUtilizationPercentage").With(append(o.List("spec", "metrics"), cpu), "spec", "metrics")
	}
	return autoscalerBetaUp(o)
}

func autoscalerV1Down(o object.Object) object.Object {
	o = autoscalerBetaDown(o)
	var others []any
	for _, metric := range o.Items("spec", "metrics") {
		if target := metric.Get("resource", "targetAverageUtilization"); target != nil && metric.Text("resource", "name") == "cpu" {
			o = o.With(target, "spec", "targetCPUUtilizationPercentage")
		} else {
			others = append(others, map[string]any(metric))
		}
	}
	if others == nil {
		return o.Without("spec", "metrics")
	}
	return toAnnotation[[]autoscalingv1.MetricSpec](o.With(others, "spec", "metrics"), metricsAnnotation, "metrics")
}

// behavior is the server's internal type, which has no JSON names and so is written with Go's.
type behavior struct {
	ScaleUp, ScaleDown *struct {
		StabilizationWindowSeconds *int32
		SelectPolicy               *string
		Policies                   []struct {
			Type                 string
			Value, PeriodSeconds int32
		}
		Tolerance *resource.Quantity
	}
}

// toAnnotation writes a field through the type T, which fixes the names and their order.
func toAnnotation[T any](o object.Object, annotation, field string) object.Object {
	value := o.Get("spec", field)
	if value == nil {
		return o
	}
	var typed T
	text, err := json.Marshal(value)
	if err == nil && json.Unmarshal(text, &typed) == nil {
		text, err = json.Marshal(typed)
	}
	if err != nil {
		return o
	}
	return o.Without("spec", field).With(string(text), "metadata", "annotations", annotation)
}

// fromAnnotation ignores an annotation that is not a T, as the server does.
func fromAnnotation[T any](o object.Object, annotation, field string) object.Object {
	var typed struct {
		Value T `json:"value"`
	}
	if json.Unmarshal([]byte(o.Annotation(annotation)), &typed.Value) != nil {
		return o
	}
	decoded, err := object.From(&typed)
	if err != nil {
		return o
	}
	o = o.Without("metadata", "annotations", annotation)
	if len(o.Map("metadata", "annotations")) == 0 {
		o = o.Without("metadata", "annotations")
	}
	return o.With(decoded["value"], "spec", field)
}
