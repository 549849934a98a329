package builtin

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

func podDefaults() defaultsByType {
	container := defaults{
		values: values{"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"},
		derive: func(c object.Object) object.Object { return fill(c, pullPolicy(c.Text("image")), "imagePullPolicy") },
	}
	fileMode := defaults{values: values{"defaultMode": int64(0o644)}}
	iscsi := defaults{values: values{"iscsiInterface": "default"}}
	rbd := defaults{values: values{"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"}}
	scaleIO := defaults{values: values{"storageMode": "ThinProvisioned", "fsType": "xfs"}}
	return defaultsByType{
		"core.Pod": {derive: podOnly},
		"core.PodSpec": {values: values{
			"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
			"securityContext": values{}, "terminationGracePeriodSeconds": int64(30),
		}, derive: serviceAccountAlias},
		"core.Container":                container,
		"core.EphemeralContainerCommon": container,
		"core.ContainerPort":            {values: values{"protocol": "TCP"}},
		"core.Probe": {values: values{
			"timeoutSeconds": int64(1), "periodSeconds": int64(10), "successThreshold": int64(1), "failureThreshold": int64(3),
		}},
		"core.HTTPGetAction":       {values: values{"path": "/", "scheme": "HTTP"}},
		"core.GRPCAction":          {values: values{"service": ""}},
		"core.ObjectFieldSelector": {values: values{"apiVersion": "v1"}},
		"core.FileKeySelector":     {values: values{"optional": false}},

		"core.Volume": {derive: func(volume object.Object) object.Object {
			if len(volume) > 1 {
				return volume
			}
			return volume.With(values{}, "emptyDir")
		}},
		"core.ImageVolumeSource": {derive: func(source object.Object) object.Object {
			return fill(source, pullPolicy(source.Text("reference")), "pullPolicy")
		}},
		"core.SecretVolumeSource":            fileMode,
		"core.ConfigMapVolumeSource":         fileMode,
		"core.DownwardAPIVolumeSource":       fileMode,
		"core.ProjectedVolumeSource":         fileMode,
		"core.ServiceAccountTokenProjection": {values: values{"expirationSeconds": int64(3600)}},
		"core.HostPathVolumeSource":          {values: values{"type": ""}},
		"core.ISCSIVolumeSource":             iscsi,
		"core.ISCSIPersistentVolumeSource":   iscsi,
		"core.RBDVolumeSource":               rbd,
		"core.RBDPersistentVolumeSource":     rbd,
		"core.ScaleIOVolumeSource":           scaleIO,
		"core.ScaleIOPersistentVolumeSource": scaleIO,
		"core.AzureDiskVolumeSource":         {values: values{"cachingMode": "ReadWrite", "fsType": "ext4", "readOnly": false, "kind": "Shared"}},
	}
}

// pullPolicy returns the imagePullPolicy that a server gives a container with that image.
func pullPolicy(image string) string {
	image, _, hasDigest := strings.Cut(image, "@")
	repository, tag, hasTag := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	parses := repository != "" && repository == strings.ToLower(repository) && !strings.ContainsAny(image, "${}<> ")
	if parses && (tag == "latest" || !hasTag && !hasDigest) {
		return "Always"
	}
	return "IfNotPresent"
}

// serviceAccountAlias keeps the deprecated field equal to its successor, which wins.
func serviceAccountAlias(spec object.Object) object.Object {
	spec = fill(spec, spec["serviceAccount"], "serviceAccountName")
	return set(spec, spec["serviceAccountName"], "serviceAccount")
}

// podOnly has the defaults that a Pod gets and a pod template does not.
func podOnly(pod object.Object) object.Object {
	pod = fill(pod, true, "spec", "enableServiceLinks")
	hostNetwork := pod.Get("spec", "hostNetwork") == true
	for _, list := range [...]string{"containers", "initContainers"} {
		pod = pod.MapItems(func(c object.Object) object.Object {
			for name, limit := range c.Map("resources", "limits") {
				c = fill(c, limit, "resources", "requests", name)
			}
			if !hostNetwork {
				return c
			}
			return c.MapItems(func(port object.Object) object.Object { return fill(port, port["containerPort"], "hostPort") }, "ports")
		}, "spec", list)
	}
	return pod
}

func coreDefaults() defaultsByType {
	return defaultsByType{
		"core.Namespace": {derive: func(ns object.Object) object.Object {
			if ns.Name() == "" {
				return ns
			}
			return set(ns, ns.Name(), "metadata", "labels", "kubernetes.io/metadata.name")
		}},
		"core.Secret":      {values: values{"type": "Opaque"}, derive: foldStringData},
		"core.ServiceSpec": {values: values{"type": "ClusterIP", "sessionAffinity": "None"}, derive: serviceByType},
		"core.ServicePort": {values: values{"protocol": "TCP"}, derive: func(port object.Object) object.Object {
			if target := port["targetPort"]; target == int64(0) || target == "" {
				return set(port, port["port"], "targetPort")
			}
			return port
		}},
		"core.EndpointPort":                {values: values{"protocol": "TCP"}},
		"core.PersistentVolumeSpec":        {values: values{"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"}},
		"core.PersistentVolumeClaimSpec":   {values: values{"volumeMode": "Filesystem"}},
		"core.PersistentVolumeClaimStatus": {values: values{"phase": "Pending"}},
		"core.LimitRangeItem":              {derive: containerLimits},
		"core.ReplicationControllerSpec":   {values: values{"replicas": int64(1)}},
		"core.ReplicationController": {derive: func(rc object.Object) object.Object {
			return labelsFromTemplate(fill(rc, templateLabels(rc), "spec", "selector"))
		}},
	}
}

func foldStringData(secret object.Object) object.Object {
	for key, value := range secret.TextMap("stringData") {
		secret = secret.With(base64.StdEncoding.EncodeToString([]byte(value)), "data", key)
	}
	return secret.Without("stringData")
}

func serviceByType(spec object.Object) object.Object {
	switch spec["sessionAffinity"] {
	case "None":
		spec = spec.Without("sessionAffinityConfig")
	case "ClientIP":
		spec = fill(spec, int64(10800), "sessionAffinityConfig", "clientIP", "timeoutSeconds")
	}
	if ExternallyAccessible(spec) {
		spec = fill(spec, "Cluster", "externalTrafficPolicy")
	}
	if spec["type"] != "ExternalName" {
		spec = fill(spec, "Cluster", "internalTrafficPolicy")
	}
	if spec["type"] == "LoadBalancer" {
		spec = fill(spec, true, "allocateLoadBalancerNodePorts")
	}
	return spec
}

// ExternallyAccessible reports whether a Service's spec lets traffic in from outside the cluster.
func ExternallyAccessible(spec object.Object) bool {
	kind := spec.Text("type")
	return slices.Contains([]string{"LoadBalancer", "NodePort"}, kind) || kind == "ClusterIP" && spec["externalIPs"] != nil
}

func containerLimits(item object.Object) object.Object {
	if item["type"] != "Container" {
		return item
	}
	for _, step := range [...]struct{ from, to string }{{"max", "default"}, {"default", "defaultRequest"}, {"min", "defaultRequest"}} {
		for name, amount := range item.Map(step.from) {
			item = fill(item, amount, step.to, name)
		}
	}
	return item
}
