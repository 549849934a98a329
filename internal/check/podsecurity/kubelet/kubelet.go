// Package kubelet is the check with which a Linux kubelet refuses to start a
// container that promises runAsNonRoot and cannot be shown to keep that promise.
package kubelet

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
)

// The kubelet's messages, without the pod and container that newer kubelets append.
const (
	MessageRootUID   = "container's runAsUser breaks non-root policy"
	MessageRootImage = "container has runAsNonRoot and image will run as root"
)

// ImageUsers maps an image, as a pod names it, to its USER. The empty user is root;
// an image that is absent is unknown.
type ImageUsers map[string]string

// Fault is a container that does not start, or may not.
type Fault struct {
	Place     scc.Place `json:"-"`
	Container string    `json:"container"`
	Image     string    `json:"image"`
	// Certain is false if the container starts or not depending on what is not known.
	Certain bool `json:"certain"`
	// Message is the kubelet's. If the fault is not certain, it is the one for an image that runs as root.
	Message string `json:"message"`
	// Path leads to the setting that makes the promise, or to the UID that breaks it.
	Path scc.Path `json:"-"`
}

// Check returns the faults of a pod as it is stored, in the order in which its containers start.
func Check(pod *corev1.Pod, users ImageUsers) []Fault {
	if pod.Spec.OS != nil && pod.Spec.OS.Name == corev1.Windows {
		return nil
	}
	inherited := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	var faults []Fault
	for place, container := range scc.AllContainers(&pod.Spec) {
		own := cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
		if nonRoot := cmp.Or(own.RunAsNonRoot, inherited.RunAsNonRoot); nonRoot == nil || !*nonRoot {
			continue
		}
		fault := Fault{Place: place, Container: container.Name, Image: container.Image, Certain: true}
		switch uid := cmp.Or(own.RunAsUser, inherited.RunAsUser); {
		case uid == nil:
			user, known := users[container.Image]
			fault.Message, fault.Certain = imageFault(user), known
			fault.Path = setting(place, own.RunAsNonRoot != nil, "runAsNonRoot")
		case *uid == 0:
			fault.Message, fault.Path = MessageRootUID, setting(place, own.RunAsUser != nil, "runAsUser")
		}
		if fault.Message != "" {
			faults = append(faults, fault)
		}
	}
	return faults
}

func setting(container scc.Place, own bool, name string) scc.Path {
	if !own {
		container = scc.Place{}
	}
	return container.Path("securityContext", name)
}

// imageFault returns why an image's USER does not prove a non-root UID, or "".
func imageFault(user string) string {
	name, _, _ := strings.Cut(user, ":")
	uid, err := strconv.ParseInt(name, 10, 64)
	switch {
	case name == "" || err == nil && uid == 0:
		return MessageRootImage
	case err != nil:
		return fmt.Sprintf("container has runAsNonRoot and image has non-numeric user (%s), cannot verify user is non-root", name)
	}
	return ""
}
