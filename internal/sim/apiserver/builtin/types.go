package builtin

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// apiService describes a kind whose Go type lives in the aggregator's own module.
type apiService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Service               *apiServiceReference `json:"service,omitempty"`
		Group                 string               `json:"group,omitempty"`
		Version               string               `json:"version,omitempty"`
		InsecureSkipTLSVerify bool                 `json:"insecureSkipTLSVerify,omitempty"`
		CABundle              []byte               `json:"caBundle,omitempty"`
		GroupPriorityMinimum  int32                `json:"groupPriorityMinimum"`
		VersionPriority       int32                `json:"versionPriority"`
	} `json:"spec"`
}

type apiServiceReference struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Port      *int32 `json:"port,omitempty"`
}

// autoscalerV2beta1 describes a version that the client libraries have dropped.
type autoscalerV2beta1 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              autoscalerSpecV2beta1 `json:"spec"`
}

type autoscalerSpecV2beta1 struct {
	ScaleTargetRef corev1.ObjectReference `json:"scaleTargetRef"`
	MinReplicas    *int32                 `json:"minReplicas,omitempty"`
	MaxReplicas    int32                  `json:"maxReplicas"`
	Metrics        []struct {
		Type              string         `json:"type"`
		Object            *metricV2beta1 `json:"object,omitempty"`
		Pods              *metricV2beta1 `json:"pods,omitempty"`
		Resource          *metricV2beta1 `json:"resource,omitempty"`
		ContainerResource *metricV2beta1 `json:"containerResource,omitempty"`
		External          *metricV2beta1 `json:"external,omitempty"`
	} `json:"metrics,omitempty"`
}

// metricV2beta1 has the fields of all five sources.
type metricV2beta1 struct {
	Name                     string                  `json:"name,omitempty"`
	Container                string                  `json:"container,omitempty"`
	MetricName               string                  `json:"metricName,omitempty"`
	Target                   *corev1.ObjectReference `json:"target,omitempty"`
	Selector                 *metav1.LabelSelector   `json:"selector,omitempty"`
	MetricSelector           *metav1.LabelSelector   `json:"metricSelector,omitempty"`
	TargetValue              *resource.Quantity      `json:"targetValue,omitempty"`
	AverageValue             *resource.Quantity      `json:"averageValue,omitempty"`
	TargetAverageValue       *resource.Quantity      `json:"targetAverageValue,omitempty"`
	TargetAverageUtilization *int32                  `json:"targetAverageUtilization,omitempty"`
}
