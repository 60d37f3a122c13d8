global:
  scrape_interval: 15s
  # A scrape may wait 3 s for the store and 5 s for Redis.
  scrape_timeout: 12s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: veilmark
    static_configs:
      - targets: ["scheduler:8080"]
