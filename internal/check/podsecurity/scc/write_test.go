package scc_test

import (
	"slices"
	"strings"
	"testing"

	securityv1 "github.com/openshift/api/security/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
)

func written(t *testing.T, fields string) *securityv1.SecurityContextConstraints {
	t.Helper()
	c := fromYAML[securityv1.SecurityContextConstraints](t, "{"+fields+"}")
	if c.RunAsUser.Type == "" {
		c.RunAsUser.Type = securityv1.RunAsUserStrategyRunAsAny
	}
	c.SELinuxContext.Type = securityv1.SELinuxStrategyRunAsAny
	scc.Default(c)
	return c
}

func TestVolumesFollowTheHostDirFlag(t *testing.T) {
	for fields, want := range map[string]string{
		`allowHostDirVolumePlugin: true`:                    `["*"]`,
		`allowHostDirVolumePlugin: true, volumes: []`:       `["hostPath"]`,
		`allowHostDirVolumePlugin: true, volumes: [secret]`: `["hostPath","secret"]`,
		`volumes: []`:                            `["none"]`,
		`volumes: [secret, hostPath, configMap]`: `["configMap","secret"]`,
		`volumes: [hostPath]`:                    `["none"]`,
	} {
		if got := toJSON(t, written(t, fields).Volumes); got != want {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
	if all := written(t, "").Volumes; len(all) != 29 || slices.Contains(all, securityv1.FSTypeHostPath) {
		t.Errorf("no list and no flag give %v", all)
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for fields, want := range map[string]string{
		``:                             "",
		`runAsUser: {type: MustRunAs}`: "",
		`allowedUnsafeSysctls: [net.*, kernel.msg*], forbiddenSysctls: [vm.swappiness]`: "",
		`priority: -1`:                                                           "priority",
		`runAsUser: {type: Sometimes}`:                                           "runAsUser.type",
		`runAsUser: {type: MustRunAs, uid: -1}`:                                  "runAsUser.uid",
		`fsGroup: {type: MustRunAs, ranges: [{min: 2, max: 1}]}`:                 "fsGroup.ranges[0].min",
		`allowedCapabilities: [KILL], requiredDropCapabilities: [KILL]`:          "allowedCapabilities[0]",
		`defaultAddCapabilities: [KILL], requiredDropCapabilities: [KILL]`:       "defaultAddCapabilities[0]",
		`allowedCapabilities: ["*"], requiredDropCapabilities: [KILL]`:           "requiredDropCapabilities",
		`defaultAllowPrivilegeEscalation: true, allowPrivilegeEscalation: false`: "defaultAllowPrivilegeEscalation",
		`volumes: [none, secret]`:                                                "volumes",
		`volumes: [secret], allowedFlexVolumes: [{driver: d}]`:                   "allowedFlexVolumes",
		`forbiddenSysctls: [net..core]`:                                          "forbiddenSysctls[0]",
		`forbiddenSysctls: [net.*.max]`:                                          "forbiddenSysctls[0]",
		`forbiddenSysctls: ["*", net.core.somaxconn]`:                            "forbiddenSysctls[0]",
		`allowedUnsafeSysctls: [net.core.somaxconn], forbiddenSysctls: [net.*]`:  "allowedUnsafeSysctls[0]",
		`userNamespaceLevel: Maybe`:                                              "userNamespaceLevel",
	} {
		var got []string
		for _, err := range scc.Validate(written(t, fields)) {
			got = append(got, err.Field)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: faults at %q, want %q", fields, got, want)
		}
	}
}

func TestUpgradedClustersKeepTheirCreateOnlySCCs(t *testing.T) {
	for _, tt := range []struct {
		release, born ocp.Release
		granted       bool
		addedVolumes  string
	}{
		{10, 0, true, ""},
		{11, 0, false, ""},
		{11, 10, true, ""},
		{12, 12, false, "ephemeral"},
		{12, 11, false, ""},
		{13, 1, true, "csi ephemeral"},
		{20, 19, false, "csi ephemeral"},
		{20, 0, false, "csi ephemeral image"},
	} {
		restricted := scc.NewSet(scc.Defaults(tt.release, tt.born), scc.Options{}).Get("restricted")
		var added []string
		for _, v := range restricted.Volumes {
			if v == securityv1.FSTypeCSI || v == securityv1.FSTypeEphemeral || v == securityv1.FSTypeImage {
				added = append(added, string(v))
			}
		}
		if granted := scc.Lists(restricted, developer()); granted != tt.granted || strings.Join(added, " ") != tt.addedVolumes {
			t.Errorf("%s born in 4.%d: granted %v, volumes %v", tt.release, tt.born, granted, added)
		}
	}
}
