- weight: 6
  base: {apiVersion: v1, kind: Service, spec: {selector: {app: web}, ports: [{name: http, port: 80}]}}
  choices:
  - any:
    - spec: {ports: [{name: http, targetPort: 8080}]}
    - spec: {ports: [{name: http, port: 8080, targetPort: http, appProtocol: http}]}
    - spec: {ports: [{name: dns, port: 53, protocol: UDP}]}
    - spec: {ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53, protocol: TCP}]}
  - any:
    - spec: {type: ClusterIP, clusterIP: ""}
    - spec: {type: NodePort}
    - spec: {type: NodePort, externalTrafficPolicy: Local, ports: [{name: http, nodePort: $NODE_PORT}]}
    - spec: {type: LoadBalancer}
    - spec: {type: LoadBalancer, externalTrafficPolicy: Local, loadBalancerSourceRanges: [192.0.2.0/24]}
    - spec: {type: LoadBalancer, loadBalancerClass: example.com/edge}
    - spec: {type: ExternalName, externalName: web.example.com}
    - spec: {externalIPs: [192.0.2.10], internalTrafficPolicy: Local}
    - spec: {clusterIP: None, publishNotReadyAddresses: true}
    - spec: {clusterIP: $CLUSTER_IP}
    - spec: {ipFamilyPolicy: PreferDualStack}
  - any: [spec: {sessionAffinity: ClientIP}, spec: {sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}}]
  - any: [spec: {selector: {tier: front}}, spec: {selector: {app: api}}]
- base: {apiVersion: v1, kind: Endpoints}
  choices:
  - any:
    - subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]
    - subsets: [{addresses: [{ip: 192.0.2.2}], ports: [{name: dns, port: 53, protocol: UDP}]}]
- base: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, endpoints: []}
  choices:
  - any: [ports: [{port: 80}], ports: [{name: dns, port: 53, protocol: UDP}]]
  - {rare: true, any: [addressType: IPv6]}
- weight: 2
  base: {apiVersion: v1, kind: ConfigMap}
  choices:
  - any: [data: {mode: fast, debug: "1"}, data: {mode: slow}, data: {}, binaryData: {mode: AAEC}]
  - any: [data: {web.conf: "listen 80;\n"}, data: {web.conf: ""}]
  - {rare: true, any: [immutable: true, immutable: false]}
- weight: 2
  base: {apiVersion: v1, kind: Secret}
  choices:
  - any: [stringData: {user: web, legacy: old}, stringData: {user: api}, data: {user: d2Vi}]
  - any: [data: {token: YWJj}, data: {token: ""}, stringData: {token: xyz}]
  - {rare: true, any: [type: Opaque, type: example.com/token, immutable: true]}
- base: {apiVersion: v1, kind: ServiceAccount}
  choices:
  - any: [automountServiceAccountToken: false, imagePullSecrets: [{name: registry}, {name: mirror}], imagePullSecrets: [{name: mirror}]]
  - any: [secrets: [{name: token}], secrets: [{name: other, namespace: elsewhere}]]
- clusterScoped: true
  lasting: true
  base: {apiVersion: v1, kind: Namespace}
  choices:
  - any: [metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}, metadata: {labels: {openshift.io/run-level: "1"}}, spec: {}]
- lasting: true
  base: {apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  choices:
  - any: [spec: {volumeMode: Filesystem}, spec: {resources: {requests: {storage: 1024Mi}}}]
  - {rare: true, any: [spec: {storageClassName: fast}, spec: {storageClassName: ""}, spec: {accessModes: [ReadOnlyMany]}, spec: {volumeMode: Block}]}
- clusterScoped: true
  lasting: true
  base: {apiVersion: v1, kind: PersistentVolume, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}
  choices:
  - any: [spec: {persistentVolumeReclaimPolicy: Recycle}, spec: {capacity: {storage: 2048Mi}, storageClassName: fast}]
  - {rare: true, any: [spec: {hostPath: {path: /srv}}, spec: {volumeMode: Block}]}
- excludes: Pod
  base: {apiVersion: v1, kind: LimitRange, spec: {limits: []}}
  choices:
  - any:
    - spec: {limits: [{type: Container, max: {cpu: 2}, min: {cpu: 0.1, memory: 16Mi}}]}
    - spec: {limits: [{type: Container, default: {memory: 512Mi}}, {type: Pod, max: {cpu: 4}}]}
- base: {apiVersion: v1, kind: ResourceQuota, spec: {hard: {count/things.example.com: 10}}}
  choices:
  - any: [spec: {hard: {count/things.example.com: 1000}}, spec: {hard: {count/others.example.com: "5"}}]
