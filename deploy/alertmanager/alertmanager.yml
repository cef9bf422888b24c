# One notification for each unit, so a cause and its consequences arrive together.
route:
  receiver: operators
  group_by: [unit]
  group_wait: 2s
  group_interval: 15s
  repeat_interval: 1h

# Alerts show on Alertmanager's own page. To send them on, give this receiver a destination:
#   webhook_configs: [{ url: "http://host:port/path" }]
receivers:
  - name: operators
