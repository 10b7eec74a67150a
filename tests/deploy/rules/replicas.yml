rule_files: [../../../docker/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: one of two replicas dies
    interval: 1m
    input_series:
      - series: up{job="grideguard", instance="a"}
        values: 1x5 0x20
      - series: grideguard_ready{job="grideguard", instance="a"}
        values: 1x5 stale
      - series: up{job="grideguard", instance="b"}
        values: 1x25
      - series: grideguard_ready{job="grideguard", instance="b"}
        values: 1x25
    alert_rule_test:
      - {eval_time: 7m, alertname: GrideguardReplicaDown}
      - eval_time: 10m
        alertname: GrideguardReplicaDown
        exp_alerts:
          - exp_labels: {job: grideguard, instance: a, severity: warning}
            exp_annotations:
              summary: a does not answer.
              description: It has crashed, cannot be reached, or is still fitting its first probe. Read its log.
      - {eval_time: 10m, alertname: GrideguardUnavailable}

  - name: a quick restart
    interval: 1m
    input_series:
      - series: up{job="grideguard", instance="a"}
        values: 1x5 0 1x20
      - series: grideguard_ready{job="grideguard", instance="a"}
        values: 1x5 stale 0 1x19
    alert_rule_test:
      - {eval_time: 7m, alertname: GrideguardReplicaDown}
      - {eval_time: 8m, alertname: GrideguardReplicaDown}
      - {eval_time: 7m, alertname: GrideguardUnavailable}
      - {eval_time: 8m, alertname: GrideguardUnavailable}
      - {eval_time: 25m, alertname: GrideguardReplicaNotReady}

  - name: the only replica never finishes loading
    interval: 1m
    input_series:
      - series: up{job="grideguard", instance="a"}
        values: 1x25
      - series: grideguard_ready{job="grideguard", instance="a"}
        values: 0x25
    alert_rule_test:
      - eval_time: 20m
        alertname: GrideguardReplicaNotReady
        exp_alerts:
          - exp_labels: {job: grideguard, instance: a, severity: warning}
            exp_annotations:
              summary: a is running but not ready.
              description: Its /ready says whether it is loading, draining or stuck.
      - eval_time: 20m
        alertname: GrideguardUnavailable
        exp_alerts:
          - exp_labels: {job: grideguard, severity: critical}
            exp_annotations:
              summary: No replica is ready.
              description: The gateway is either blocking every prompt or passing them unscreened.
      - {eval_time: 20m, alertname: GrideguardReplicaDown}

  - name: every pod is deleted
    interval: 1m
    input_series:
      - series: up{job="grideguard", instance="a"}
        values: 1x5 stale
      - series: grideguard_ready{job="grideguard", instance="a"}
        values: 1x5 stale
    alert_rule_test:
      - {eval_time: 5m, alertname: GrideguardUnavailable}
      - eval_time: 10m
        alertname: GrideguardUnavailable
        exp_alerts:
          - exp_labels: {job: grideguard, severity: critical}
            exp_annotations:
              summary: No replica is ready.
              description: The gateway is either blocking every prompt or passing them unscreened.
      - eval_time: 90m
        alertname: GrideguardUnavailable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica is ready.
              description: The gateway is either blocking every prompt or passing them unscreened.

  - name: another job's target dies
    interval: 1m
    input_series:
      - series: up{job="grideguard", instance="a"}
        values: 1x10
      - series: grideguard_ready{job="grideguard", instance="a"}
        values: 1x10
      - series: up{job="node", instance="c"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 10m, alertname: GrideguardReplicaDown}
      - {eval_time: 10m, alertname: GrideguardUnavailable}

  - name: a rollout stalls between two probes
    interval: 1m
    input_series:
      - series: grideguard_probe_info{job="grideguard", instance="a", probe="default@aaaaaa"}
        values: 1x60
      - series: grideguard_probe_info{job="grideguard", instance="b", probe="default@bbbbbb"}
        values: 1x60
    alert_rule_test:
      - {eval_time: 20m, alertname: GrideguardProbesDiffer}
      - eval_time: 40m
        alertname: GrideguardProbesDiffer
        exp_alerts:
          - exp_labels: {job: grideguard, severity: warning}
            exp_annotations:
              summary: Replicas serve 2 different probes.
              description: A verdict depends on which replica answers. Finish the rollout, or restart the stale replicas.

  - name: replicas agree
    interval: 1m
    input_series:
      - series: grideguard_probe_info{job="grideguard", instance="a", probe="default@aaaaaa"}
        values: 1x60
      - series: grideguard_probe_info{job="grideguard", instance="b", probe="default@aaaaaa"}
        values: 1x60
    alert_rule_test:
      - {eval_time: 40m, alertname: GrideguardProbesDiffer}
