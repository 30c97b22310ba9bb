global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: shoal  # one job for each pipeline
    dns_sd_configs:  # Compose gives the service's name an address for each replica
      - {names: [worker], type: A, port: 6066}
