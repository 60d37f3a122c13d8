apiVersion: 1
providers:
  - name: Veilmark
    type: file
    options:
      path: /etc/grafana/dashboards
