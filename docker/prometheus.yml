global:
  scrape_interval: 15s

scrape_configs:
  - job_name: panoseg
    authorization:
      credentials_file: api_key
    static_configs:
      - targets: ["panoseg:8000"]
