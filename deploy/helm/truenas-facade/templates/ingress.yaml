{{- if .Values.ingress.enabled }}
{{- /* Paths alone are no scope here: they would leave every dataset readable. */}}
{{- if not (or .Values.clientsSecret .Values.allow.datasets) }}
{{- fail "an Ingress would show every dataset to whoever reaches it: set allow.datasets or clientsSecret" }}
{{- end }}
{{- if not .Values.networkPolicy.from }}
{{- fail "the NetworkPolicy would block the ingress controller: add it to networkPolicy.from" }}
{{- end }}
{{- $path := .Values.ingress.path | default "/truenas/" }}
{{- if not (or (regexMatch "^/($|(truenas|api)(/|$))" $path) .Values.ingress.annotations) }}
{{- fail (printf "the facade serves /truenas/: set ingress.annotations so that the controller rewrites ingress.path %s to it" $path) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "facade.metadata" . | nindent 2 }}
  {{- with .Values.ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote $.Values.ingress.host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ required "an Ingress needs ingress.host" .Values.ingress.host | quote }}
      http:
        paths:
          - path: {{ quote $path }}
            pathType: {{ .Values.ingress.pathType | default "Prefix" }}
            backend:
              service:
                name: {{ include "facade.name" . }}
                port: { name: http }
{{- end }}
