apiVersion: 1
providers:
  - name: Corewatch
    type: file
    options: { path: /etc/grafana/dashboards }
