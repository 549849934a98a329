package scc

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
)

func (c *checker) checkContainer(place Place, container *corev1.Container) {
	sc := valueOf(container.SecurityContext)
	c.checkUser(place, &sc)
	c.checkSELinux(place, setAt(place, sc.SELinuxOptions), cmp.Or(sc.SELinuxOptions, c.inherited.SELinuxOptions))
	c.checkSeccomp(place, container.Name, sc.SeccompProfile)
	if valueOf(sc.Privileged) && !c.scc.AllowPrivilegedContainer {
		c.flagFault(place, FieldPrivileged, "true", "Privileged containers are not allowed")
	}
	c.checkCapabilities(place, valueOf(sc.Capabilities).Add)
	c.checkHostNetwork(place)
	c.checkHostPorts(place)
	c.checkHostProcesses(place)
	if c.scc.ReadOnlyRootFilesystem && !valueOf(sc.ReadOnlyRootFilesystem) {
		c.flagFault(place, FieldReadOnlyRootFilesystem, "false", "ReadOnlyRootFilesystem must be set to true")
	}
	if c.forbidsEscalation() && valueOf(sc.AllowPrivilegeEscalation) {
		c.flagFault(place, FieldAllowPrivilegeEscalation, "true", "Allowing privilege escalation for containers is not allowed")
	}
}

// setAt returns the container if it has its own value for a field, and else the pod.
func setAt[T any](container Place, own *T) Place {
	if own == nil {
		return Place{}
	}
	return container
}

func (c *checker) flagFault(place Place, field Field, value, detail string) {
	e := FieldError{Field: field, Path: place.Path("securityContext", string(field)), Value: value, Detail: detail}
	c.invalid(e, c.label(place, string(field)))
}

func (c *checker) checkUser(place Place, sc *corev1.SecurityContext) {
	fail := func(field Field, from Place, value, detail string) {
		name := string(field)
		if !c.features.prefixedPaths {
			name = "securityContext." + name
		}
		c.invalid(FieldError{Field: field, Path: from.Path("securityContext", string(field)), Value: value, Detail: detail}, c.label(place, name))
	}
	uid := cmp.Or(sc.RunAsUser, c.inherited.RunAsUser)
	failUID := func(detail string) {
		fail(FieldRunAsUser, setAt(place, sc.RunAsUser), strconv.FormatInt(*uid, 10), detail)
	}
	// Filling has given the container a UID under the first two strategies.
	switch c.scc.RunAsUser.Type {
	case securityv1.RunAsUserStrategyMustRunAs:
		if *uid != c.uids.Min {
			failUID(fmt.Sprintf("must be: %d", c.uids.Min))
		}
	case securityv1.RunAsUserStrategyMustRunAsRange:
		if *uid < c.uids.Min || *uid > c.uids.Max {
			failUID(fmt.Sprintf("must be in the ranges: [%d, %d]", c.uids.Min, c.uids.Max))
		}
	case securityv1.RunAsUserStrategyMustRunAsNonRoot:
		if nonRoot := cmp.Or(sc.RunAsNonRoot, c.inherited.RunAsNonRoot); nonRoot != nil && !*nonRoot {
			fail(FieldRunAsNonRoot, setAt(place, sc.RunAsNonRoot), "false", "must be true")
		} else if uid != nil && *uid == 0 {
			failUID("running with the root UID is forbidden")
		}
	}
}

func (c *checker) checkCapabilities(place Place, adds []corev1.Capability) {
	if slices.Contains(c.scc.AllowedCapabilities, securityv1.AllowAllCapabilities) {
		return
	}
	for _, name := range adds {
		if slices.Contains(c.scc.AllowedCapabilities, name) || slices.Contains(c.scc.DefaultAddCapabilities, name) {
			continue
		}
		// The path has no index, because filling may have sorted the list.
		path := place.Path("securityContext", "capabilities", "add")
		e := FieldError{Field: FieldCapabilities, Path: path, Value: string(name), Detail: "capability may not be added"}
		c.invalidText(e, c.bareLabel(place, "capabilities.add"))
	}
}

// checkHostPorts reports the ports of every container under this one's name, as OpenShift does.
func (c *checker) checkHostPorts(place Place) {
	if c.scc.AllowHostPorts {
		return
	}
	for owner, container := range AllContainers(&c.pod.Spec) {
		for i := range container.Ports {
			if port := container.Ports[i].HostPort; port > 0 && c.visits(owner) {
				path := owner.Path("ports", strconv.Itoa(i), "hostPort")
				e := FieldError{Field: FieldHostPort, Path: path, Value: strconv.Itoa(int(port)), Detail: "Host ports are not allowed to be used"}
				c.invalid(e, c.label(place, fmt.Sprintf("%s[%d].hostPort", owner.List, owner.Index)))
			}
		}
	}
}
