{{- $v := .Values }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels: {chart: "app-{{ .Chart.Version }}"{{ if $v.label }}, tier: {{ $v.label }}{{ end }}}
data:
  level: {{ $v.level }}
  {{- if $v.verbose }}
  verbose: "true"
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: not-real-{{ $v.level }}
  {{- if $v.token }}
  token: not-real-token
  {{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: {{ $v.serviceType }}
  selector: {app: web}
  ports:
  - {name: http, port: 80}
  {{- if $v.metrics }}
  - {name: metrics, port: 9090}
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ $v.replicas }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      {{- if $v.account }}
      serviceAccountName: runner
      {{- end }}
      {{- if $v.pool }}
      nodeSelector: {pool: {{ $v.pool }}}
      {{- end }}
      containers:
      - name: web
        image: registry.example/web:{{ $v.tag }}
        resources: {requests: {cpu: "{{ $v.cpu }}"}}
        ports:
        - {containerPort: 53}
        {{- if $v.udp }}
        - {containerPort: 53, protocol: UDP}
        {{- end }}
        {{- if $v.verbose }}
        env: [{name: LEVEL, value: {{ $v.level }}}]
        {{- end }}
      {{- if $v.sidecar }}
      - {name: proxy, image: "registry.example/proxy:{{ $v.tag }}"}
      {{- end }}
---
apiVersion: helmrun.example/v1
kind: Widget
metadata: {name: main}
spec:
  size: {{ $v.replicas }}
  {{- if $v.pool }}
  pool: {{ $v.pool }}
  {{- end }}
{{- if $v.account }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: runner}
{{- end }}
{{- if $v.binding }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: debug}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: default, namespace: default}]
{{- end }}
{{- if $v.worker }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: {{ $v.worker }}}}
  template:
    metadata: {labels: {app: {{ $v.worker }}}}
    spec:
      containers: [{name: worker, image: "registry.example/worker:{{ $v.tag }}"}]
{{- end }}
{{- if $v.claim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ $v.claim }}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
{{- if $v.kept }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}
data: {level: {{ $v.level }}}
{{- end }}
{{- if $v.hook }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $v.hook }}, annotations: {helm.sh/hook: "pre-install,pre-upgrade,pre-rollback"}}
data: {step: one}
{{- end }}
{{- if eq $v.fail "early" }}
---
apiVersion: v1
kind: Service
metadata: {name: broken}
spec: {ports: [{port: 99999}]}
{{- else if eq $v.fail "late" }}
---
apiVersion: helmrun.example/v1
kind: Widget
metadata: {name: zz-broken}
spec: {size: -1}
{{- end }}
