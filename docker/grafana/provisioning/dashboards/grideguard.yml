apiVersion: 1
providers:
  - name: grideguard
    type: file
    options:
      path: /etc/grafana/dashboards
