package scc

import (
	"fmt"
	"slices"
	"strconv"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
)

type volumeSource struct {
	fsType securityv1.FSType
	set    bool
}

// volumeSources lists every type that an SCC can name, and whether v is of it.
func volumeSources(v *corev1.VolumeSource) [30]volumeSource {
	return [...]volumeSource{
		{securityv1.FSTypeHostPath, v.HostPath != nil},
		{securityv1.FSTypeEmptyDir, v.EmptyDir != nil},
		{securityv1.FSTypeGCEPersistentDisk, v.GCEPersistentDisk != nil},
		{securityv1.FSTypeAWSElasticBlockStore, v.AWSElasticBlockStore != nil},
		{securityv1.FSTypeGitRepo, v.GitRepo != nil},
		{securityv1.FSTypeSecret, v.Secret != nil},
		{securityv1.FSTypeNFS, v.NFS != nil},
		{securityv1.FSTypeISCSI, v.ISCSI != nil},
		{securityv1.FSTypeGlusterfs, v.Glusterfs != nil},
		{securityv1.FSTypePersistentVolumeClaim, v.PersistentVolumeClaim != nil},
		{securityv1.FSTypeRBD, v.RBD != nil},
		{securityv1.FSTypeFlexVolume, v.FlexVolume != nil},
		{securityv1.FSTypeCinder, v.Cinder != nil},
		{securityv1.FSTypeCephFS, v.CephFS != nil},
		{securityv1.FSTypeFlocker, v.Flocker != nil},
		{securityv1.FSTypeDownwardAPI, v.DownwardAPI != nil},
		{securityv1.FSTypeFC, v.FC != nil},
		{securityv1.FSTypeAzureFile, v.AzureFile != nil},
		{securityv1.FSTypeConfigMap, v.ConfigMap != nil},
		{securityv1.FSTypeVsphereVolume, v.VsphereVolume != nil},
		{securityv1.FSTypeQuobyte, v.Quobyte != nil},
		{securityv1.FSTypeAzureDisk, v.AzureDisk != nil},
		{securityv1.FSTypePhotonPersistentDisk, v.PhotonPersistentDisk != nil},
		{securityv1.FSProjected, v.Projected != nil},
		{securityv1.FSPortworxVolume, v.PortworxVolume != nil},
		{securityv1.FSScaleIO, v.ScaleIO != nil},
		{securityv1.FSStorageOS, v.StorageOS != nil},
		{securityv1.FSTypeCSI, v.CSI != nil},
		{securityv1.FSTypeEphemeral, v.Ephemeral != nil},
		{securityv1.FSTypeImage, v.Image != nil},
	}
}

// VolumeTypes returns every volume type that an SCC can name, apart from "*" and "none".
func VolumeTypes() []securityv1.FSType {
	var types []securityv1.FSType
	for _, source := range volumeSources(&corev1.VolumeSource{}) {
		types = append(types, source.fsType)
	}
	return types
}

// volumeType returns "" for a volume of no type that the release knows.
func (p *provider) volumeType(v *corev1.VolumeSource) securityv1.FSType {
	if v.Ephemeral != nil && !p.features.ephemeralVolumes || v.Image != nil && !p.features.imageVolumes {
		return ""
	}
	for _, source := range volumeSources(v) {
		if source.set {
			return source.fsType
		}
	}
	return ""
}

func allowsVolume(c *securityv1.SecurityContextConstraints, t securityv1.FSType) bool {
	return slices.Contains(c.Volumes, t) || slices.Contains(c.Volumes, securityv1.FSTypeAll)
}

func (c *checker) checkVolumes() {
	volumes := c.pod.Spec.Volumes
	for i := range volumes {
		t := c.volumeType(&volumes[i].VolumeSource)
		if allowsVolume(c.scc, t) || c.features.tokenVolumes && allowsVolume(c.scc, securityv1.FSTypeSecret) && isTokenVolume(volumes[i].Projected) {
			continue
		}
		detail := string(t) + " volumes are not allowed to be used"
		if t == "" {
			detail = "unknown volume type for volume: " + volumes[i].Name
		}
		path := Path{"spec", "volumes", strconv.Itoa(i)}
		c.invalidText(FieldError{Field: FieldVolumes, Path: path, Value: string(t), Detail: detail}, path.String())
	}

	if len(c.scc.AllowedFlexVolumes) == 0 || !allowsVolume(c.scc, securityv1.FSTypeFlexVolume) {
		return
	}
	for i := range volumes {
		flex := volumes[i].FlexVolume
		if flex != nil && !slices.Contains(c.scc.AllowedFlexVolumes, securityv1.AllowedFlexVolume{Driver: flex.Driver}) {
			path := Path{"spec", "volumes", strconv.Itoa(i), "flexVolume", "driver"}
			e := FieldError{Field: FieldVolumes, Path: path, Value: flex.Driver, Detail: "Flexvolume driver is not allowed to be used"}
			c.invalidText(e, c.label(Place{}, fmt.Sprintf("volumes[%d].driver", i)))
		}
	}
}

// isTokenVolume reports whether a volume holds only what the service account's token Secret once held.
func isTokenVolume(v *corev1.ProjectedVolumeSource) bool {
	return v != nil && !slices.ContainsFunc(v.Sources, func(s corev1.VolumeProjection) bool { return !isTokenSource(&s) })
}

func isTokenSource(s *corev1.VolumeProjection) bool {
	switch {
	case s.ServiceAccountToken != nil:
		return s.ServiceAccountToken.Path == "token" && s.ServiceAccountToken.Audience == ""
	case s.ConfigMap != nil:
		return projectsOnly(s.ConfigMap, "kube-root-ca.crt", "ca.crt") || projectsOnly(s.ConfigMap, "openshift-service-ca.crt", "service-ca.crt")
	case s.DownwardAPI != nil:
		return !slices.ContainsFunc(s.DownwardAPI.Items, func(item corev1.DownwardAPIVolumeFile) bool {
			return item.Path != "namespace" || valueOf(item.FieldRef) != corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"}
		})
	}
	return false
}

func projectsOnly(p *corev1.ConfigMapProjection, name, key string) bool {
	return p.Name == name && len(p.Items) == 1 && p.Items[0].Key == key && p.Items[0].Path == key
}
