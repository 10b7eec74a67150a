rule_files: [../../../docker/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: slow screening among many fast health checks
    interval: 1m
    input_series:
      - series: grideguard_request_seconds_bucket{job="grideguard", instance="a", route="/screen", le="5.0"}
        values: 0+5x30
      - series: grideguard_request_seconds_bucket{job="grideguard", instance="a", route="/screen", le="10.0"}
        values: 0+10x30
      - series: grideguard_request_seconds_bucket{job="grideguard", instance="a", route="/screen", le="+Inf"}
        values: 0+10x30
      - series: grideguard_request_seconds_bucket{job="grideguard", instance="a", route="/health", le="5.0"}
        values: 0+1000x30
      - series: grideguard_request_seconds_bucket{job="grideguard", instance="a", route="/health", le="10.0"}
        values: 0+1000x30
      - series: grideguard_request_seconds_bucket{job="grideguard", instance="a", route="/health", le="+Inf"}
        values: 0+1000x30
    alert_rule_test:
      - {eval_time: 5m, alertname: GrideguardSlow}
      - eval_time: 20m
        alertname: GrideguardSlow
        exp_alerts:
          - exp_labels: {job: grideguard, severity: warning}
            exp_annotations:
              summary: One screening request in 20 takes over 9.5 s.
              description: If the time is in the queue, add replicas. If it is in the model, use the fast probe or a GPU.

  - name: a few slow requests
    interval: 1m
    input_series:
      - series: grideguard_request_seconds_bucket{job="grideguard", instance="a", route="/screen", le="5.0"}
        values: 0+99x30
      - series: grideguard_request_seconds_bucket{job="grideguard", instance="a", route="/screen", le="10.0"}
        values: 0+100x30
      - series: grideguard_request_seconds_bucket{job="grideguard", instance="a", route="/screen", le="+Inf"}
        values: 0+100x30
    alert_rule_test:
      - {eval_time: 20m, alertname: GrideguardSlow}

  - name: a queue that stays long
    interval: 1m
    input_series:
      - series: grideguard_queue_tokens{job="grideguard", instance="a"}
        values: 800x30
      - series: grideguard_queue_capacity_tokens{job="grideguard", instance="a"}
        values: 1000x30
    alert_rule_test:
      - eval_time: 10m
        alertname: GrideguardQueueFilling
        exp_alerts:
          - exp_labels: {job: grideguard, instance: a, severity: warning}
            exp_annotations:
              summary: The queue of a is 80% full.
              description: A full queue refuses requests. Add replicas, or spread the load more evenly.

  - name: one burst
    interval: 1m
    input_series:
      - series: grideguard_queue_tokens{job="grideguard", instance="a"}
        values: 0x10 1000 0x18
      - series: grideguard_queue_capacity_tokens{job="grideguard", instance="a"}
        values: 1000x30
      - series: grideguard_errors_total{job="grideguard", instance="a", code="overloaded"}
        values: 0x10 50x19
    alert_rule_test:
      - {eval_time: 13m, alertname: GrideguardQueueFilling}
      - {eval_time: 16m, alertname: GrideguardQueueFilling}
      - {eval_time: 13m, alertname: GrideguardOverloaded}
      - {eval_time: 16m, alertname: GrideguardOverloaded}

  - name: steady refusals
    interval: 1m
    input_series:
      - series: grideguard_errors_total{job="grideguard", instance="a", code="overloaded"}
        values: 0+30x30
    alert_rule_test:
      - eval_time: 10m
        alertname: GrideguardOverloaded
        exp_alerts:
          - exp_labels: {job: grideguard, severity: critical}
            exp_annotations:
              summary: 0.5 requests a second are refused for lack of capacity.
              description: The gateway is either blocking those prompts or passing them unscreened. Add replicas.
      - {eval_time: 10m, alertname: GrideguardFailing}

  - name: the service's failures count, and its callers' do not
    interval: 1m
    input_series:
      - series: grideguard_errors_total{job="grideguard", instance="a", code="out_of_memory"}
        values: 0+2x30
      - series: grideguard_errors_total{job="grideguard", instance="a", code="invalid_json"}
        values: 0+50x30
    alert_rule_test:
      - eval_time: 10m
        alertname: GrideguardFailing
        exp_alerts:
          - exp_labels: {job: grideguard, code: out_of_memory, severity: critical}
            exp_annotations:
              summary: Requests keep failing with out_of_memory.
              description: The replica's log has a line for each, with its request id.
      - {eval_time: 10m, alertname: GrideguardOverloaded}
      - {eval_time: 10m, alertname: GrideguardUnanswered}

  - name: a gateway with the wrong key, and one that keeps timing out
    interval: 1m
    input_series:
      - series: grideguard_errors_total{job="grideguard", instance="a", code="unauthorized"}
        values: 0+2x30
      - series: grideguard_errors_total{job="grideguard", instance="a", code="client_left"}
        values: 0+2x30
    alert_rule_test:
      - eval_time: 10m
        alertname: GrideguardUnanswered
        exp_alerts:
          - exp_labels: {job: grideguard, code: unauthorized, severity: critical}
            exp_annotations:
              summary: Requests keep ending without a verdict, as unauthorized.
              description: Portkey and NeMo pass those prompts unscreened. Check the gateway's key and its time-out.
          - exp_labels: {job: grideguard, code: client_left, severity: critical}
            exp_annotations:
              summary: Requests keep ending without a verdict, as client_left.
              description: Portkey and NeMo pass those prompts unscreened. Check the gateway's key and its time-out.

  - name: a key mistyped once, and a gateway's restart
    interval: 1m
    input_series:
      - series: grideguard_errors_total{job="grideguard", instance="a", code="unauthorized"}
        values: 0x10 20x19
      - series: grideguard_errors_total{job="grideguard", instance="a", code="client_left"}
        values: 0x10 20x19
    alert_rule_test:
      - {eval_time: 12m, alertname: GrideguardUnanswered}
      - {eval_time: 16m, alertname: GrideguardUnanswered}
