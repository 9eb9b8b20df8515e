# As a subchart, it also accepts `enabled`, for the parent's `condition`.

# Required in a checkout: where you pushed the image built from deploy/Dockerfile.
# A released chart names the image of its release.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

truenas:
  url: "" # required
  keySecret: "" # required: a Secret with the API key under `key`
  user: ""

tls:
  fingerprint: ""
  caConfigMap: "" # a ConfigMap with PEM certificates under `ca.crt`
  insecure: false

# The instance's scope. Null is the facade's default. An empty list is refused.
allow:
  routes: null # such as [pool, pool/dataset, filesystem/listdir, filesystem/resolve, metrics]
  datasets: null
  paths: null
  userProperties: null

clientsSecret: "" # a Secret with the clients file under `clients.yaml`

clients:
  tokenHeader: "" # a further header that may carry the token, such as Cf-Access-Jwt-Assertion

listen:
  trustedProxies: [] # the CIDRs whose X-Forwarded-For names the client, such as the ingress controller's
  jsonrpc: false # also serve the JSON-RPC front end

log:
  accessFormat: "" # combined (the default) or json

# For `oidc` entries in the clients file.
oidc:
  ports: [] # the issuers' TCP ports, which the NetworkPolicy then allows, such as [443, 6443]
  caConfigMap: "" # a ConfigMap with PEM certificates under `ca.crt`, for `ca_file: /run/facade/oidc-ca.crt`

# The variables that no value above covers: CACHE_*, CORS_ORIGINS, LISTEN_HOSTS, LOG_LEVEL, TRUENAS_API,
# TRUENAS_TIMEOUT, TRUENAS_MAX_REPLY and Go's own. HTTPS_PROXY and NO_PROXY apply to OIDC issuers only;
# put the proxy's port in oidc.ports.
# CACHE_IDLE_TIMEOUT is 0s unless it is set here.
env: {}

# Replicas share nothing. Each has its own cache and its own connection to the NAS.
replicas: 1

resources:
  requests: { cpu: 10m, memory: 64Mi }
  limits: { memory: 1Gi }

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {} # any but the selector's app.kubernetes.io/name and app.kubernetes.io/instance

metrics:
  enabled: false # on port 9090

networkPolicy:
  # Peers that may call, beside the pods of this namespace, such as the ingress controller.
  from: []
  metricsFrom: []

# Serves /truenas/ on a host, such as that of KubeApps.
# It needs a scope or clientsSecret, and the controller in networkPolicy.from.
ingress:
  enabled: false
  host: ""
  # For a prefix, as in /nas2/truenas/, `annotations` must make the controller remove it.
  path: /truenas/
  pathType: Prefix
  className: ""
  tlsSecret: ""
  annotations: {}
