# For `docker compose`, or to paste into TrueNAS under Apps > Discover > Install via YAML.
# Build the image on that host first (see Dockerfile), and fill in the key and the fingerprint.
services:
  truenas-facade:
    image: truenas-facade:local
    pull_policy: never
    restart: unless-stopped
    environment:
      TRUENAS_URL: https://host.docker.internal # the Docker host; elsewhere, the NAS's name
      TRUENAS_TOKEN: ""
      TLS_FINGERPRINT: "" # `truenas-facade check` prints it
      LISTEN_HOSTS: localhost,truenas-facade
      # ALLOW_DATASETS: tank/apps
      # ALLOW_ROUTES: pool,pool/dataset,system/info,alert/list
    extra_hosts:
      - host.docker.internal:host-gateway
    ports:
      - 127.0.0.1:8080:8080 # this host only; before you widen it, set a scope or CLIENTS_FILE
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
