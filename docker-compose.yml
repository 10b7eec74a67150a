# The service on the CPU, with Prometheus and Grafana. See docs/deployment.md.
name: grideguard

x-hardened: &hardened
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  grideguard:
    <<: *hardened
    build: .
    image: grideguard:0.1.0
    pull_policy: build
    init: true
    read_only: true
    # Any GRIDEGUARD_* setting can go in .env. The three without a value below also come from the shell.
    env_file:
      - path: .env
        required: false
    environment:
      GRIDEGUARD_API_KEY:
      GRIDEGUARD_PROBE:
      GRIDEGUARD_SHADOW:
      GRIDEGUARD_HOST: 0.0.0.0
      GRIDEGUARD_PORT: "8000"
    ports: ["127.0.0.1:${GRIDEGUARD_PORT:-8000}:8000"]
    volumes: ["cache:/cache"]
    tmpfs: [/tmp]
    # A limit, not a wait: the longest that an accepted request may take.
    stop_grace_period: 340s

  prometheus:
    <<: *hardened
    image: docker.io/prom/prometheus:v3.5.0
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./docker/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *hardened
    image: docker.io/grafana/grafana:12.1.1
    depends_on: [prometheus]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/grideguard.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./docker/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./docker/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./docker/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  cache:
  prometheus:
  grafana:
