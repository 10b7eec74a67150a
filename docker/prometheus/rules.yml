# docs/monitoring.md explains each rule. After a change, run docker/kubernetes/monitoring/copy-rules.
# Sums and counts are added over a job's replicas before any division, so many replicas read as one.
groups:
  - name: grideguard-drift
    rules:
      - record: job_layer:grideguard_profiles:increase15m
        expr: sum by (namespace, job, layer) (increase(grideguard_layer_deviation_count[15m]))
      # Standard deviations from the benign reference at each prompt's length.
      # grideguard_layer_deviation_sum can fall, which increase() would take for a restart.
      - record: job_layer:grideguard_deviation:mean15m
        expr: |
          (
            sum by (namespace, job, layer) (increase(grideguard_layer_deviation_above_total[15m]))
            - sum by (namespace, job, layer) (increase(grideguard_layer_deviation_below_total[15m]))
          ) / (job_layer:grideguard_profiles:increase15m > 0)
      - record: job_layer:grideguard_deviation:mean1d_offset1h
        expr: |
          (
            sum by (namespace, job, layer) (increase(grideguard_layer_deviation_above_total[1d] offset 1h))
            - sum by (namespace, job, layer) (increase(grideguard_layer_deviation_below_total[1d] offset 1h))
          ) / (sum by (namespace, job, layer) (increase(grideguard_layer_deviation_count[1d] offset 1h)) >= 100)
      # The layer furthest from the reference. Absent under 100 prompts, whose mean is mostly noise.
      - record: job:grideguard_drift:max15m
        expr: |
          max by (namespace, job) (
            abs(job_layer:grideguard_deviation:mean15m) and job_layer:grideguard_profiles:increase15m >= 100
          )
      # The same distance, from the previous day's traffic instead. Absent in the first hour.
      - record: job:grideguard_change:max15m
        expr: |
          max by (namespace, job) (
            abs(job_layer:grideguard_deviation:mean15m - job_layer:grideguard_deviation:mean1d_offset1h)
            and job_layer:grideguard_profiles:increase15m >= 100
          )
      # Traffic that has always been unlike the reference, such as nothing but documents, is not drifting.
      - alert: GrideguardDrift
        expr: job:grideguard_drift:max15m > 0.8 unless job:grideguard_change:max15m < 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The ID profile is {{ $value | printf "%.1f" }} standard deviations from the benign reference.
          description: The kind of text has changed. Look for a new client, template or language, or for generated noise.

  - name: grideguard-verdicts
    rules:
      - record: job:grideguard_malicious:ratio15m
        expr: |
          sum by (namespace, job) (increase(grideguard_verdicts_total{verdict="malicious"}[15m]))
          / (sum by (namespace, job) (increase(grideguard_verdicts_total[15m])) >= 100)
      - record: job:grideguard_malicious:ratio1d_offset1h
        expr: |
          sum by (namespace, job) (increase(grideguard_verdicts_total{verdict="malicious"}[1d] offset 1h))
          / (sum by (namespace, job) (increase(grideguard_verdicts_total[1d] offset 1h)) >= 100)
      - alert: GrideguardMaliciousJump
        expr: |
          job:grideguard_malicious:ratio15m > 0.05
          unless job:grideguard_malicious:ratio15m < 2 * job:grideguard_malicious:ratio1d_offset1h
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of verdicts are malicious."
          description: Either an attack, or a new prompt template that is being blocked by mistake. Check which.

  - name: grideguard-service
    rules:
      # Only screening: health checks are many and instant, and would hide a slow model.
      - record: job_le:grideguard_screening_seconds_bucket:rate5m
        expr: |
          sum by (namespace, job, le) (rate(grideguard_request_seconds_bucket{
            route=~"/screen.*|/v1/.*|/v2/.*|/beta/.*|/portkey"
          }[5m]))
      - record: job:grideguard_screening_seconds:p95_5m
        expr: histogram_quantile(0.95, job_le:grideguard_screening_seconds_bucket:rate5m) >= 0
      - alert: GrideguardSlow
        expr: job:grideguard_screening_seconds:p95_5m > 5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: One screening request in 20 takes over {{ $value | printf "%.1f" }} s.
          description: If the time is in the queue, add replicas. If it is in the model, use the fast probe or a GPU.
      - alert: GrideguardQueueFilling
        expr: avg_over_time(grideguard_queue_tokens[5m]) / grideguard_queue_capacity_tokens > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The queue of {{ $labels.instance }} is {{ $value | humanizePercentage }} full.
          description: A full queue refuses requests. Add replicas, or spread the load more evenly.
      - alert: GrideguardOverloaded
        expr: sum by (namespace, job) (rate(grideguard_errors_total{code="overloaded"}[2m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: '{{ $value | printf "%.2g" }} requests a second are refused for lack of capacity.'
          description: The gateway is either blocking those prompts or passing them unscreened. Add replicas.
      - alert: GrideguardFailing
        expr: |
          sum by (namespace, job, code) (rate(grideguard_errors_total{
            code=~"inference_failed|internal_error|out_of_memory|deadline_exceeded"
          }[2m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Requests keep failing with {{ $labels.code }}.
          description: The replica's log has a line for each, with its request id.
      - alert: GrideguardUnanswered
        expr: |
          sum by (namespace, job, code) (rate(grideguard_errors_total{code=~"unauthorized|client_left"}[2m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Requests keep ending without a verdict, as {{ $labels.code }}.
          description: Portkey and NeMo pass those prompts unscreened. Check the gateway's key and its time-out.

  - name: grideguard-replicas
    rules:
      - alert: GrideguardReplicaDown
        expr: up{job=~".*grideguard.*"} == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          description: It has crashed, cannot be reached, or is still fitting its first probe. Read its log.
      - alert: GrideguardReplicaNotReady
        expr: grideguard_ready == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is running but not ready."
          description: Its /ready says whether it is loading, draining or stuck.
      # Kubernetes stops listing a pod that is gone, so `up` may vanish instead of falling to 0.
      - alert: GrideguardUnavailable
        expr: |
          0 * count by (namespace, job) (last_over_time(up{job=~".*grideguard.*"}[1h]))
          unless count by (namespace, job) (grideguard_ready == 1)
          or absent(last_over_time(up{job=~".*grideguard.*"}[1h]))
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica is ready.
          description: The gateway is either blocking every prompt or passing them unscreened.
      - alert: GrideguardProbesDiffer
        expr: count by (namespace, job) (count by (namespace, job, probe) (grideguard_probe_info)) > 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Replicas serve {{ $value }} different probes.
          description: A verdict depends on which replica answers. Finish the rollout, or restart the stale replicas.
