{{- define "facade.name" -}}
{{- ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "facade.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "facade.metadata" -}}
name: {{ include "facade.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "facade.labels" . | nindent 2 }}
{{- end -}}

{{/* The port in truenas.url, or that of its scheme. */}}
{{- define "facade.nasPort" -}}
{{- $url := .Values.truenas.url | trim | lower -}}
{{- $host := regexReplaceAll "^[a-z]+://" $url "" | regexFind "^[^/?#]*" -}}
{{- regexFind ":[0-9]+$" $host | trimPrefix ":" | default (ternary "80" "443" (regexMatch "^(http|ws)://" $url)) -}}
{{- end -}}
