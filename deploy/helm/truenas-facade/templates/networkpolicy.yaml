apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "facade.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "facade.labels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: http }]
      from:
        - podSelector: {}
        {{- with .Values.networkPolicy.from }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- if .Values.metrics.enabled }}
    - ports: [{ port: metrics }]
      from:
        - podSelector: {}
        {{- with .Values.networkPolicy.metricsFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- end }}
  egress:
    - ports:
        - { port: {{ include "facade.nasPort" . }} }
        {{- range (.Values.oidc).ports }}
        - { port: {{ . }} }
        {{- end }}
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
