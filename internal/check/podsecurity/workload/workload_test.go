package workload

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestFindsTheTemplateOfEveryKind(t *testing.T) {
	const template = "{spec: {containers: [{name: c}]}}"
	const usual = "spec: {template: " + template + "}"
	for _, tt := range []struct{ apiVersion, kind, body, controller string }{
		{"v1", "Pod", "spec: {containers: [{name: c}]}", ""},
		{"v1", "PodTemplate", "template: " + template, ""},
		{"v1", "ReplicationController", usual, "replication-controller"},
		{"apps/v1", "Deployment", usual, "replicaset-controller"},
		{"extensions/v1beta1", "Deployment", usual, "replicaset-controller"},
		{"apps/v1", "ReplicaSet", usual, "replicaset-controller"},
		{"apps/v1beta2", "DaemonSet", usual, "daemon-set-controller"},
		{"apps/v1beta1", "StatefulSet", usual, "statefulset-controller"},
		{"batch/v1", "Job", usual, "job-controller"},
		{"batch/v1beta1", "CronJob", "spec: {jobTemplate: {" + usual + "}}", "job-controller"},
		{"apps.openshift.io/v1", "DeploymentConfig", usual, "replication-controller"},
		{"v1", "DeploymentConfig", usual, "replication-controller"},
		{"operators.coreos.com/v1alpha1", "ClusterServiceVersion", "spec: {install: {spec: {deployments: [{name: d, " + usual + "}]}}}", "replicaset-controller"},
		{"argoproj.io/v1alpha1", "Rollout", usual, ""},
	} {
		o := testenv.Object(t, "{apiVersion: "+tt.apiVersion+", kind: "+tt.kind+", metadata: {name: x, namespace: shop}, "+tt.body+"}")
		templates := Templates(o)
		if len(templates) != 1 {
			t.Errorf("%s %s: %d templates", tt.apiVersion, tt.kind, len(templates))
			continue
		}
		controller, _ := templates[0].Controller()
		name, _ := o.At(templates[0].Source(scc.Path{"spec", "containers", "0", "name"}))
		if strings.TrimPrefix(controller.Username, "system:serviceaccount:kube-system:") != tt.controller || name != "c" {
			t.Errorf("%s %s: controller %q, container %v", tt.apiVersion, tt.kind, controller.Username, name)
		}
	}
}

func TestOtherObjectsHaveNoTemplate(t *testing.T) {
	for _, text := range []string{
		`{apiVersion: v1, kind: Service, metadata: {name: x}, spec: {ports: []}}`,
		`{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, metadata: {name: x}, spec: {template: {spec: {providerSpec: {}}}}}`,
		`{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: x, labels: {olm.copiedFrom: y1}},
		  spec: {install: {spec: {deployments: [{spec: {template: {spec: {}}}}]}}}}`,
	} {
		if got := Templates(testenv.Object(t, strings.ReplaceAll(text, "\t", ""))); len(got) > 0 {
			t.Errorf("%s has a template", got[0].Owner)
		}
	}
}

func TestPodHasTheControllersVolumesAndTheServersDefaults(t *testing.T) {
	o := testenv.Object(t, `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  volumeClaimTemplates: [{metadata: {name: data}}]
  template:
    spec:
      serviceAccount: old-spelling
      hostNetwork: true
      containers: [{name: db, ports: [{containerPort: 5432}]}]
      volumes: [{name: scratch}, {name: data, hostPath: {path: /}}, {name: nfs, nfs: {}}]`)
	template, decoder := Templates(o)[0], &object.Decoder{}
	pod, err := template.Pod(decoder)
	if err != nil {
		t.Fatal(err)
	}
	if v := pod.Spec.Volumes; len(v) != 3 || v[0].PersistentVolumeClaim.ClaimName != "data-db-0" || v[1].EmptyDir == nil || v[2].NFS == nil {
		t.Errorf("volumes %+v", v)
	}
	if pod.Name != "db-0" || pod.Spec.ServiceAccountName != "old-spelling" || pod.Spec.Containers[0].Ports[0].HostPort != 5432 {
		t.Errorf("pod %+v", pod)
	}
	for index, want := range map[string]string{"0": "spec.volumeClaimTemplates[0]", "1": "spec.template.spec.volumes[0]", "2": "spec.template.spec.volumes[2]"} {
		if got := template.Source(scc.Path{"spec", "volumes", index}).String(); got != want {
			t.Errorf("volume %s comes from %s, want %s", index, got, want)
		}
	}

	shared, _ := object.Decode[corev1.PodTemplateSpec](decoder, template.Content)
	if shared.Spec.Volumes[0].EmptyDir != nil || shared.Spec.Containers[0].Ports[0].HostPort != 0 {
		t.Error("defaulting changed the decoder's copy")
	}
}
