global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # By DNS, so that `docker compose up --scale worker=3` needs no change here.
  - job_name: corewatch
    dns_sd_configs:
      - { names: [worker], type: A, port: 8000, refresh_interval: 10s }
