apiVersion: v1
kind: Service
metadata:
  {{- include "facade.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "facade.labels" . | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }
    {{- if .Values.metrics.enabled }}
    - { name: metrics, port: 9090, targetPort: metrics }
    {{- end }}
