{{- define "shop.selector" -}}
app: {{ .Release.Name }}
tier: web
{{- end }}
