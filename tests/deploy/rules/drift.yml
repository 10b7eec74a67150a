rule_files: [../../../docker/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: one layer leaves the reference for half an hour
    interval: 1m
    input_series:
      - series: grideguard_layer_deviation_count{job="grideguard", instance="a", layer="1"}
        values: 0+10x90
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="a", layer="1"}
        values: 0+4x90
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="a", layer="1"}
        values: 0+4x90
      - series: grideguard_layer_deviation_count{job="grideguard", instance="a", layer="2"}
        values: 0+10x90
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="a", layer="2"}
        values: 0+4x20 104+24x29 804+4x39
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="a", layer="2"}
        values: 0+4x90
    alert_rule_test:
      - {eval_time: 20m, alertname: GrideguardDrift}
      - {eval_time: 29m, alertname: GrideguardDrift}
      - eval_time: 40m
        alertname: GrideguardDrift
        exp_alerts:
          - exp_labels: {job: grideguard, severity: warning}
            exp_annotations:
              summary: The ID profile is 2.0 standard deviations from the benign reference.
              description: The kind of text has changed. Look for a new client, template or language, or for generated noise.
      - {eval_time: 65m, alertname: GrideguardDrift}

  - name: a fall counts as much as a rise
    interval: 1m
    input_series:
      - series: grideguard_layer_deviation_count{job="grideguard", instance="a", layer="1"}
        values: 0+10x30
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="a", layer="1"}
        values: 0+1x30
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="a", layer="1"}
        values: 0+16x30
    alert_rule_test:
      - eval_time: 25m
        alertname: GrideguardDrift
        exp_alerts:
          - exp_labels: {job: grideguard, severity: warning}
            exp_annotations:
              summary: The ID profile is 1.5 standard deviations from the benign reference.
              description: The kind of text has changed. Look for a new client, template or language, or for generated noise.

  - name: deviations that are large but cancel
    interval: 1m
    input_series:
      - series: grideguard_layer_deviation_count{job="grideguard", instance="a", layer="1"}
        values: 0+10x30
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="a", layer="1"}
        values: 0+20x30
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="a", layer="1"}
        values: 0+18x30
    alert_rule_test:
      - {eval_time: 25m, alertname: GrideguardDrift}
    promql_expr_test:
      - expr: round(job:grideguard_drift:max15m, 0.1)
        eval_time: 25m
        exp_samples: [{labels: '{job="grideguard"}', value: 0.2}]

  - name: too few prompts
    interval: 1m
    input_series:
      - series: grideguard_layer_deviation_count{job="grideguard", instance="a", layer="1"}
        values: 0+6x60
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="a", layer="1"}
        values: 0+30x60
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="a", layer="1"}
        values: 0x60
    alert_rule_test:
      - {eval_time: 60m, alertname: GrideguardDrift}

  - name: no traffic
    interval: 1m
    input_series:
      - series: grideguard_layer_deviation_count{job="grideguard", instance="a", layer="1"}
        values: 500x60
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="a", layer="1"}
        values: 1500x60
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="a", layer="1"}
        values: 0x60
    alert_rule_test:
      - {eval_time: 60m, alertname: GrideguardDrift}

  - name: replicas that each have too few prompts add up
    interval: 1m
    input_series:
      - series: grideguard_layer_deviation_count{job="grideguard", instance="a", layer="1"}
        values: 0+4x30
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="a", layer="1"}
        values: 0+8x30
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="a", layer="1"}
        values: 0x30
      - series: grideguard_layer_deviation_count{job="grideguard", instance="b", layer="1"}
        values: 0+4x30
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="b", layer="1"}
        values: 0+8x30
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="b", layer="1"}
        values: 0x30
    alert_rule_test:
      - eval_time: 30m
        alertname: GrideguardDrift
        exp_alerts:
          - exp_labels: {job: grideguard, severity: warning}
            exp_annotations:
              summary: The ID profile is 2.0 standard deviations from the benign reference.
              description: The kind of text has changed. Look for a new client, template or language, or for generated noise.

  - name: replicas are weighted by their traffic
    interval: 1m
    input_series:
      - series: grideguard_layer_deviation_count{job="grideguard", instance="a", layer="1"}
        values: 0+90x30
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="a", layer="1"}
        values: 0x30
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="a", layer="1"}
        values: 0x30
      - series: grideguard_layer_deviation_count{job="grideguard", instance="b", layer="1"}
        values: 0+10x30
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="b", layer="1"}
        values: 0+50x30
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="b", layer="1"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 30m, alertname: GrideguardDrift}
    promql_expr_test:
      - expr: round(job:grideguard_drift:max15m, 0.1)
        eval_time: 30m
        exp_samples: [{labels: '{job="grideguard"}', value: 0.5}]

  - name: a restart changes nothing
    interval: 1m
    input_series:
      - series: grideguard_layer_deviation_count{job="grideguard", instance="a", layer="1"}
        values: 0+20x20 20+20x20
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="a", layer="1"}
        values: 0+40x20 40+40x20
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="a", layer="1"}
        values: 0+30x20 30+30x20
    alert_rule_test:
      - {eval_time: 30m, alertname: GrideguardDrift}
    promql_expr_test:
      - expr: round(job:grideguard_drift:max15m, 0.1)
        eval_time: 30m
        exp_samples: [{labels: '{job="grideguard"}', value: 0.5}]

  - name: a busy installation does not hide a drifting one
    interval: 1m
    input_series:
      - series: grideguard_layer_deviation_count{job="grideguard", instance="a", layer="1"}
        values: 0+10x30
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="a", layer="1"}
        values: 0+20x30
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="a", layer="1"}
        values: 0x30
      - series: grideguard_layer_deviation_count{job="other/grideguard", instance="a", layer="1"}
        values: 0+1000x30
      - series: grideguard_layer_deviation_above_total{job="other/grideguard", instance="a", layer="1"}
        values: 0x30
      - series: grideguard_layer_deviation_below_total{job="other/grideguard", instance="a", layer="1"}
        values: 0x30
    alert_rule_test:
      - eval_time: 30m
        alertname: GrideguardDrift
        exp_alerts:
          - exp_labels: {job: grideguard, severity: warning}
            exp_annotations:
              summary: The ID profile is 2.0 standard deviations from the benign reference.
              description: The kind of text has changed. Look for a new client, template or language, or for generated noise.

  - name: traffic that was always unlike the reference goes quiet, until it moves
    interval: 1m
    input_series:
      - series: grideguard_layer_deviation_count{job="grideguard", instance="a", layer="1"}
        values: 0+10x180
      - series: grideguard_layer_deviation_above_total{job="grideguard", instance="a", layer="1"}
        values: 0+15x120 1830+30x59
      - series: grideguard_layer_deviation_below_total{job="grideguard", instance="a", layer="1"}
        values: 0x180
    alert_rule_test:
      - eval_time: 30m
        alertname: GrideguardDrift
        exp_alerts:
          - exp_labels: {job: grideguard, severity: warning}
            exp_annotations:
              summary: The ID profile is 1.5 standard deviations from the benign reference.
              description: The kind of text has changed. Look for a new client, template or language, or for generated noise.
      - {eval_time: 120m, alertname: GrideguardDrift}
      - eval_time: 145m
        alertname: GrideguardDrift
        exp_alerts:
          - exp_labels: {job: grideguard, severity: warning}
            exp_annotations:
              summary: The ID profile is 3.0 standard deviations from the benign reference.
              description: The kind of text has changed. Look for a new client, template or language, or for generated noise.
