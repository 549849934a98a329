apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  serviceName: {{ .Release.Name }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: cache
          image: {{ .Values.image }}
          securityContext:
            runAsNonRoot: true
            {{- with .Values.runAsUser }}
            runAsUser: {{ . }}
            {{- end }}
