package kubelet

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestCheck(t *testing.T) {
	const nonNumeric = "container has runAsNonRoot and image has non-numeric user (root), cannot verify user is non-root"
	users := ImageUsers{"none": "", "zero": "0:5", "named": "root", "numbered": "1001:0"}
	for _, tt := range []struct {
		name, pod, container, image string
		message                     string
		certain                     bool
	}{
		{"no promise, no check", "", "runAsUser: 0", "none", "", false},
		{"a UID proves it", "runAsNonRoot: true", "runAsUser: 5", "none", "", false},
		{"the container withdraws the promise", "runAsNonRoot: true", "runAsNonRoot: false", "none", "", false},
		{"an inherited UID 0", "runAsUser: 0", "runAsNonRoot: true", "numbered", MessageRootUID, true},
		{"an image with no user", "runAsNonRoot: true", "", "none", MessageRootImage, true},
		{"an image with UID 0", "runAsNonRoot: true", "", "zero", MessageRootImage, true},
		{"an image with a name", "runAsNonRoot: true", "", "named", nonNumeric, true},
		{"an image with a UID", "runAsNonRoot: true", "", "numbered", "", false},
		{"an unknown image", "runAsNonRoot: true", "", "other", MessageRootImage, false},
	} {
		var pod corev1.Pod
		text := "spec: {securityContext: {" + tt.pod + "}, initContainers: [{image: " + tt.image + ", securityContext: {" + tt.container + "}}]}"
		if err := yaml.UnmarshalStrict([]byte(text), &pod); err != nil {
			t.Fatal(err)
		}
		var got Fault
		if faults := Check(&pod, users); len(faults) > 0 {
			got = faults[0]
		}
		if got.Message != tt.message || got.Certain != tt.certain {
			t.Errorf("%s: got %+v", tt.name, got)
		}
	}
}
