- weight: 2
  base: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}}}
  choices:
  - any: [spec: {ingress: [{}]}, spec: {ingress: [{from: [podSelector: {matchLabels: {app: api}}], ports: [port: 8080]}]}]
  - any: [spec: {egress: [{ports: [{port: 53, protocol: UDP}]}]}, spec: {egress: []}]
  - any: [spec: {policyTypes: [Ingress, Egress]}, spec: {podSelector: {matchLabels: {app: web}}}]
- base:
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    spec: {rules: [{host: web.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
  choices:
  - any:
    - spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
    - spec: {defaultBackend: {service: {name: web, port: {name: http}}}}
    - spec: {defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: static}}}
  - any: [spec: {ingressClassName: edge}, spec: {tls: [{hosts: [web.example.com], secretName: tls}]}]
- clusterScoped: true
  base: {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/edge}}
  choices:
  - any: [spec: {parameters: {apiGroup: example.com, kind: Settings, name: edge}}]
  - {rare: true, any: [spec: {controller: example.com/other}]}
- base: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
  choices:
  - &rules
    any:
    - rules: [{apiGroups: [""], resources: [pods], verbs: [get, list]}]
    - rules: [{apiGroups: [""], resources: [pods], verbs: [get]}, {apiGroups: [apps], resources: [deployments], resourceNames: [], verbs: ["*"]}]
    - rules: []
- clusterScoped: true
  base: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
  choices: [*rules]
- base: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}}
  choices:
  - &subjects
    any:
    - subjects: [{kind: ServiceAccount, name: web, namespace: $NAME}]
    - subjects: [{kind: ServiceAccount, apiGroup: "", name: web, namespace: $NAME}, {kind: Group, name: readers}]
    - subjects: [{kind: User, apiGroup: rbac.authorization.k8s.io, name: auditor}]
  - &roleRef {rare: true, any: [roleRef: {name: writer}, roleRef: {apiGroup: ""}]}
- clusterScoped: true
  base: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}}
  choices: [*subjects, *roleRef]
- clusterScoped: true
  base: {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/disk}
  choices:
  - any: [allowVolumeExpansion: true, mountOptions: [noatime], reclaimPolicy: Delete]
  - {rare: true, any: [reclaimPolicy: Retain, volumeBindingMode: WaitForFirstConsumer, parameters: {type: ssd}, provisioner: example.com/other]}
- clusterScoped: true
  base: {apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {}}
  choices:
  - any: [spec: {podInfoOnMount: true}, spec: {fsGroupPolicy: File, storageCapacity: true}]
  - {rare: true, any: [spec: {attachRequired: false}, spec: {volumeLifecycleModes: [Ephemeral]}]}
- clusterScoped: true
  base: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1000}
  choices:
  - any: [description: For the front end., globalDefault: false]
  - {rare: true, any: [value: 2000, preemptionPolicy: Never]}
- clusterScoped: true
  base: {apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: sandbox}
  choices:
  - any: [overhead: {podFixed: {cpu: 0.25}}, scheduling: {nodeSelector: {sandbox: "true"}}]
  - {rare: true, any: [handler: other]}
- clusterScoped: true
  base: {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, spec: {priorityLevelConfiguration: {name: workload-low}}}
  choices:
  - any: [spec: {matchingPrecedence: 2000}, spec: {distinguisherMethod: {type: ByUser}}]
- clusterScoped: true
  base: {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, spec: {type: Limited, limited: {limitResponse: {type: Reject}}}}
  choices:
  - any: [spec: {limited: {nominalConcurrencyShares: 5}}, spec: {limited: {lendablePercent: 50}}]
  - any: [spec: {limited: {limitResponse: {type: Queue, queuing: {queues: 16}}}}, spec: {limited: {limitResponse: {type: Queue, queuing: {}}}}]
