rule_files: [../../../docker/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: the malicious share jumps from 1% to 20%
    interval: 1m
    input_series:
      - series: grideguard_verdicts_total{job="grideguard", instance="a", verdict="benign"}
        values: 0+99x120 11960+80x39
      - series: grideguard_verdicts_total{job="grideguard", instance="a", verdict="malicious"}
        values: 0+1x120 140+20x39
    alert_rule_test:
      - {eval_time: 120m, alertname: GrideguardMaliciousJump}
      - eval_time: 145m
        alertname: GrideguardMaliciousJump
        exp_alerts:
          - exp_labels: {job: grideguard, severity: warning}
            exp_annotations:
              summary: 20% of verdicts are malicious.
              description: Either an attack, or a new prompt template that is being blocked by mistake. Check which.

  - name: a share that was always 20%
    interval: 1m
    input_series:
      - series: grideguard_verdicts_total{job="grideguard", instance="a", verdict="benign"}
        values: 0+80x120
      - series: grideguard_verdicts_total{job="grideguard", instance="a", verdict="malicious"}
        values: 0+20x120
    alert_rule_test:
      - eval_time: 30m
        alertname: GrideguardMaliciousJump
        exp_alerts:
          - exp_labels: {job: grideguard, severity: warning}
            exp_annotations:
              summary: 20% of verdicts are malicious.
              description: Either an attack, or a new prompt template that is being blocked by mistake. Check which.
      - {eval_time: 120m, alertname: GrideguardMaliciousJump}

  - name: a share that triples but stays small
    interval: 1m
    input_series:
      - series: grideguard_verdicts_total{job="grideguard", instance="a", verdict="benign"}
        values: 0+99x120 11977+97x39
      - series: grideguard_verdicts_total{job="grideguard", instance="a", verdict="malicious"}
        values: 0+1x120 123+3x39
    alert_rule_test:
      - {eval_time: 145m, alertname: GrideguardMaliciousJump}

  - name: too few verdicts
    interval: 1m
    input_series:
      - series: grideguard_verdicts_total{job="grideguard", instance="a", verdict="benign"}
        values: 0+1x60
      - series: grideguard_verdicts_total{job="grideguard", instance="a", verdict="malicious"}
        values: 0+2x60
    alert_rule_test:
      - {eval_time: 60m, alertname: GrideguardMaliciousJump}
