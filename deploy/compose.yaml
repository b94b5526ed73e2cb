# Three nodes with passwords and TLS, and a Prometheus that watches them.
#
#   deploy/new-secrets.sh
#   docker compose -f deploy/compose.yaml up --detach --wait
name: throttled

x-settings: &settings
  THROTTLED_PEERS: node1:7379,node2:7379,node3:7379
  THROTTLED_PEER_LISTEN: ":7379"
  THROTTLED_CLUSTER_SECRET_FILE: /secrets/cluster-secret
  THROTTLED_PASSWORD_FILE: /secrets/password
  THROTTLED_ADMIN_PASSWORD_FILE: /secrets/admin-password
  THROTTLED_TLS_CERT: /secrets/tls.crt
  THROTTLED_TLS_KEY: /secrets/tls.key
  # The default is half of the host, which these three share.
  THROTTLED_MAX_MEMORY: 512MiB

# A directory, so that a file that is replaced in it is seen.
x-secrets: &secrets
  type: bind
  source: ./secrets/files
  target: /secrets
  read_only: true

x-node: &node
  build: ..
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 15s

services:
  node1:
    <<: *node
    environment: {<<: *settings, THROTTLED_ADVERTISE: "node1:7379"}
    ports: ["127.0.0.1:6379:6379", "127.0.0.1:9379:9379"]
    volumes: [*secrets, "node1:/data"]
  node2:
    <<: *node
    environment: {<<: *settings, THROTTLED_ADVERTISE: "node2:7379"}
    ports: ["127.0.0.1:6380:6379", "127.0.0.1:9380:9379"]
    volumes: [*secrets, "node2:/data"]
  node3:
    <<: *node
    environment: {<<: *settings, THROTTLED_ADVERTISE: "node3:7379"}
    ports: ["127.0.0.1:6381:6379", "127.0.0.1:9381:9379"]
    volumes: [*secrets, "node3:/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - {type: bind, source: ./secrets/files/tls.crt, target: /secrets/tls.crt, read_only: true}
      - prometheus:/prometheus

volumes:
  node1:
  node2:
  node3:
  prometheus:
