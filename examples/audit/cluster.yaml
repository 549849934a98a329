# What `oc get clusterversions,namespaces,pods -A -o yaml --show-managed-fields` prints, cut to one namespace.
apiVersion: v1
items:
- apiVersion: config.openshift.io/v1
  kind: ClusterVersion
  metadata:
    name: version
  status:
    history:
    - {version: 4.11.0, state: Completed, startedTime: "2022-08-16T08:02:11Z", completionTime: "2022-08-16T09:10:40Z"}
    - {version: 4.10.25, state: Completed, startedTime: "2022-08-02T13:30:05Z", completionTime: "2022-08-02T14:05:52Z"}
- apiVersion: v1
  kind: Namespace
  metadata:
    name: shop
    labels:
      openshift.io/run-level: "1"
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Namespace","metadata":{"labels":{"openshift.io/run-level":"1"},"name":"shop"}}
      openshift.io/sa.scc.mcs: s0:c24,c9
      openshift.io/sa.scc.supplemental-groups: 1000570000/10000
      openshift.io/sa.scc.uid-range: 1000570000/10000
    managedFields:
    - manager: kubectl-client-side-apply
      operation: Update
      apiVersion: v1
      time: "2022-08-18T10:41:07Z"
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:openshift.io/run-level: {}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web
    namespace: shop
    creationTimestamp: "2022-08-18T11:00:32Z"
  spec:
    securityContext:
      runAsNonRoot: true
    containers:
    - name: web
      image: images.example/web:2
  status:
    phase: Pending
    containerStatuses:
    - name: web
      state:
        waiting:
          reason: CreateContainerConfigError
          message: container has runAsNonRoot and image will run as root
kind: List
