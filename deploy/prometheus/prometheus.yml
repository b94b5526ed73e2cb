# Scrapes the nodes of ../compose.yaml.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: throttled
    scheme: https
    tls_config:
      ca_file: /secrets/tls.crt
    static_configs:
      - targets: ["node1:9379", "node2:9379", "node3:9379"]
