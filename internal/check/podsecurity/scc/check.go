package scc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

// checker collects what an SCC does not accept in a filled pod, in OpenShift's order.
// Messages are formatted here because Kubernetes' field errors have since changed form.
type checker struct {
	*provider
	pod       *corev1.Pod
	inherited corev1.PodSecurityContext
	errs      []FieldError
}

func (p *provider) check(pod *corev1.Pod) []FieldError {
	c := checker{provider: p, pod: pod, inherited: valueOf(pod.Spec.SecurityContext)}
	c.checkPod()
	for place, container := range AllContainers(&pod.Spec) {
		if p.visits(place) {
			c.checkContainer(place, container)
		}
	}
	return c.errs
}

func (c *checker) add(e FieldError, label, kind string) {
	e.Message = label + ": " + kind + ": " + e.Detail
	c.errs = append(c.errs, e)
}

// invalid records an error whose value the message shows bare.
func (c *checker) invalid(e FieldError, label string) { c.add(e, label, "Invalid value: "+e.Value) }

// invalidText records an error whose value the message shows in quotes.
func (c *checker) invalidText(e FieldError, label string) {
	c.add(e, label, "Invalid value: "+strconv.Quote(e.Value))
}

// label returns the path by which OpenShift's message names a field of the pod or a container.
func (c *checker) label(place Place, field string) string {
	switch {
	case place.List == "":
		return "provider " + c.scc.Name + ": .spec.securityContext." + field
	case c.features.providerInContainers:
		return fmt.Sprintf("provider %s: .%s[%d].%s", c.scc.Name, place.List, place.Index, field)
	}
	return fmt.Sprintf("spec.%s[%d].securityContext.%s", place.List, place.Index, field)
}

// bareLabel is label for the fields that old releases named without their place.
func (c *checker) bareLabel(place Place, field string) string {
	if !c.features.prefixedPaths {
		return field
	}
	return c.label(place, field)
}

func (c *checker) checkPod() {
	spec := &c.pod.Spec
	if group := c.inherited.FSGroup; group != nil {
		c.checkGroups(FieldFSGroup, []int64{*group}, c.fsGroups)
	}
	c.checkGroups(FieldSupplementalGroups, c.inherited.SupplementalGroups, c.groups)
	c.checkSeccomp(Place{}, "", c.inherited.SeccompProfile)
	c.checkSELinux(Place{}, Place{}, c.inherited.SELinuxOptions)
	c.checkHostNetwork(Place{})
	c.checkHostProcesses(Place{})
	if c.features.userNamespaces && c.scc.UserNamespaceLevel == securityv1.NamespaceLevelRequirePod {
		e := FieldError{Field: FieldHostUsers, Detail: "Host Users must be set to false"}
		if spec.HostUsers == nil {
			e.Path = Path{"spec", "hostUsers"}
			c.add(e, c.label(Place{}, "hostUsers"), `Invalid value: "null"`)
		} else if *spec.HostUsers {
			e.Path, e.Value = Path{"spec", "hostUsers"}, "true"
			c.invalid(e, c.label(Place{}, "hostUsers"))
		}
	}
	c.checkSysctls()
	c.checkVolumes()
}

func (c *checker) checkGroups(field Field, groups []int64, ranges []securityv1.IDRange) {
	if len(ranges) == 0 {
		return
	}
	fail := func(value, detail string) {
		all := make([]string, len(groups))
		for i, group := range groups {
			all[i] = strconv.FormatInt(group, 10)
		}
		e := FieldError{Field: field, Path: Path{"spec", "securityContext", string(field)}, Value: value, Detail: detail}
		c.add(e, c.bareLabel(Place{}, string(field)), "Invalid value: []int64{"+strings.Join(all, ", ")+"}")
	}
	if len(groups) == 0 {
		fail("[]", "unable to validate empty groups against required ranges")
	}
	for _, group := range groups {
		if !slices.ContainsFunc(ranges, func(r securityv1.IDRange) bool { return r.Min <= group && group <= r.Max }) {
			value := strconv.FormatInt(group, 10)
			fail(value, value+" is not an allowed group")
		}
	}
}

// checkSELinux checks the options in force at place, which are set at from.
func (c *checker) checkSELinux(place, from Place, options *corev1.SELinuxOptions) {
	if !c.fixesSELinux() {
		return
	}
	fail := func(key, got, want string) {
		e := FieldError{Field: FieldSELinuxOptions, Path: from.Path("securityContext", "seLinuxOptions", key), Value: got, Detail: "must be " + want}
		c.invalidText(e, c.label(place, "seLinuxOptions."+key))
	}
	got, want := valueOf(options), c.seLinux
	if !uidrange.SameLevel(got.Level, want.Level) {
		fail("level", got.Level, want.Level)
	}
	if got.Role != want.Role {
		fail("role", got.Role, want.Role)
	}
	if got.Type != want.Type {
		fail("type", got.Type, want.Type)
	}
	if got.User != want.User {
		fail("user", got.User, want.User)
	}
}

func (c *checker) checkHostNetwork(place Place) {
	if c.pod.Spec.HostNetwork && !c.scc.AllowHostNetwork {
		c.hostFault(place, FieldHostNetwork, "network")
	}
}

func (c *checker) checkHostProcesses(place Place) {
	if c.pod.Spec.HostPID && !c.scc.AllowHostPID {
		c.hostFault(place, FieldHostPID, "PID")
	}
	if c.pod.Spec.HostIPC && !c.scc.AllowHostIPC {
		c.hostFault(place, FieldHostIPC, "IPC")
	}
}

func (c *checker) hostFault(place Place, field Field, what string) {
	e := FieldError{Field: field, Path: Path{"spec", string(field)}, Value: "true", Detail: "Host " + what + " is not allowed to be used"}
	c.invalid(e, c.label(place, string(field)))
}

func (c *checker) checkSysctls() {
	for i, sysctl := range c.inherited.Sysctls {
		matches := func(pattern string) bool { return matchesSysctl(pattern, sysctl.Name) }
		var detail string
		switch {
		case slices.ContainsFunc(c.scc.ForbiddenSysctls, matches):
			detail = fmt.Sprintf("sysctl %q is not allowed", sysctl.Name)
		case IsSafeSysctl(sysctl.Name, c.features.release), slices.ContainsFunc(c.scc.AllowedUnsafeSysctls, matches):
			continue
		default:
			detail = fmt.Sprintf("unsafe sysctl %q is not allowed", sysctl.Name)
		}
		path := Path{"spec", "securityContext", "sysctls", strconv.Itoa(i)}
		c.add(FieldError{Field: FieldSysctls, Path: path, Value: sysctl.Name, Detail: detail}, "pod."+path.String(), "Forbidden")
	}
}

func matchesSysctl(pattern, name string) bool {
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		return strings.HasPrefix(name, prefix)
	}
	return pattern == name
}
