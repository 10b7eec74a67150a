# Helm values for prometheus-adapter, which serves each pod's queue to the autoscaler.
rules:
  custom:
    - seriesQuery: grideguard_queue_tokens{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      metricsQuery: sum by (<<.GroupBy>>) (avg_over_time(<<.Series>>{<<.LabelMatchers>>}[2m]))
