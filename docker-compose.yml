# docker compose up                                       the service, on an NVIDIA GPU
# PANOSEG_MODEL=stanford2d3ds-vith docker compose up      with the authors' released heads
# docker compose --profile monitoring up                  with Prometheus and Grafana
name: panoseg

services:
  panoseg:
    build: .
    ports:
      - 127.0.0.1:8000:8000
    environment:
      PANOSEG_DEVICE: cuda
      # These are passed on from your shell or .env file, if they are set there.
      PANOSEG_MODEL:
      PANOSEG_API_KEY:
      PANOSEG_CORS_ORIGINS:
      PANOSEG_BACKEND:
      PANOSEG_PRECISION:
      PANOSEG_REFINE:
      PANOSEG_MAX_QUEUE:
      PANOSEG_MAX_MEGAPIXELS:
      PANOSEG_MAX_MEGABYTES:
      PANOSEG_MAX_BUFFERED_MEGABYTES:
      PANOSEG_MAX_DECODED_MEGABYTES:
      HF_TOKEN:
      HF_ENDPOINT:
      HF_HUB_OFFLINE:
    volumes:
      - weights:/home/panoseg/.cache
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 5m # an upper bound: the container ends as soon as its queue is empty

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    volumes:
      - ./docker/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus
    configs:
      - { source: api_key, target: /etc/prometheus/api_key }
    restart: unless-stopped

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    ports:
      - 127.0.0.1:3000:3000
    environment:
      # A read-only dashboard, with no account and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json
    volumes:
      - ./docker/grafana/datasource.yml:/etc/grafana/provisioning/datasources/datasource.yml:ro
      - ./docker/grafana/dashboard.json:/etc/grafana/dashboard.json:ro
    restart: unless-stopped

configs:
  api_key:
    content: ${PANOSEG_API_KEY:-none} # a service without a key ignores whatever is sent

volumes:
  weights:
  metrics:
