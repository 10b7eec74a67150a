global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # The rules look for "grideguard" in the job's name. List every replica, never a load balancer.
  - job_name: grideguard
    static_configs:
      - targets: ["grideguard:8000"]
