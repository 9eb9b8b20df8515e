{{- /* Kubernetes expands $(NAME) and $$ in a value, and a directory's name may contain them. */ -}}
{{- $env := dict
  "LISTEN_ADDR" ":8080"
  "LISTEN_TRUSTED_PROXIES" (join "," (.Values.listen).trustedProxies)
  "LISTEN_JSONRPC" (and (.Values.listen).jsonrpc "true")
  "LOG_ACCESS_FORMAT" (.Values.log).accessFormat
  "METRICS_ADDR" (ternary ":9090" "" .Values.metrics.enabled)
  "TRUENAS_URL" .Values.truenas.url
  "TRUENAS_USER" .Values.truenas.user
  "TRUENAS_TOKEN_FILE" "/run/facade/key"
  "TLS_FINGERPRINT" .Values.tls.fingerprint
  "TLS_INSECURE" (ternary "true" "" .Values.tls.insecure)
  "TLS_CA_FILE" (and .Values.tls.caConfigMap "/run/facade/ca.crt")
  "CLIENTS_FILE" (and .Values.clientsSecret "/run/facade/clients.yaml")
  "CLIENTS_TOKEN_HEADER" (.Values.clients).tokenHeader
  "ALLOW_ROUTES" (join "," .Values.allow.routes)
  "ALLOW_DATASETS" (join "," .Values.allow.datasets)
  "ALLOW_PATHS" (join "," .Values.allow.paths | replace "$" "$$")
  "ALLOW_USER_PROPERTIES" (join "," .Values.allow.userProperties)
-}}
{{- /* A KubeApps form is opened rarely, so the cache is refreshed even without readers. */ -}}
{{- $defaultEnv := dict "CACHE_IDLE_TIMEOUT" "0s" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "facade.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "facade.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "facade.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: facade
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            {{- range $name, $value := merge $env .Values.env $defaultEnv }}
            {{- if $value }}
            - name: {{ $name }}
              value: {{ quote $value }}
            {{- end }}
            {{- end }}
            {{- if not .Values.env.GOMEMLIMIT }}
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: { resource: limits.memory }
            {{- end }}
          ports:
            - { name: http, containerPort: 8080 }
            {{- if .Values.metrics.enabled }}
            - { name: metrics, containerPort: 9090 }
            {{- end }}
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          # A wrong key fails it, which stalls a rollout. A NAS outage does not. There is no startup probe,
          # because its failure would restart the pod.
          readinessProbe:
            httpGet: { path: "/readyz?exclude=outage", port: http }
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: files, mountPath: /run/facade, readOnly: true }
      volumes:
        - name: files
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret:
                  name: {{ quote .Values.truenas.keySecret }}
                  items: [{ key: key, path: key }]
              {{- with .Values.clientsSecret }}
              - secret:
                  name: {{ quote . }}
                  items: [{ key: clients.yaml, path: clients.yaml }]
              {{- end }}
              {{- with .Values.tls.caConfigMap }}
              - configMap:
                  name: {{ quote . }}
                  items: [{ key: ca.crt, path: ca.crt }]
              {{- end }}
              {{- with (.Values.oidc).caConfigMap }}
              - configMap:
                  name: {{ quote . }}
                  items: [{ key: ca.crt, path: oidc-ca.crt }]
              {{- end }}
