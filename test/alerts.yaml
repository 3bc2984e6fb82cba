# For promtool. Each series goes wrong after five minutes, while its neighbour stays well.
rule_files: [../deploy/chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'jobferry_leader{pod="a"}', values: 1x5 0x55}
      - {series: 'jobferry_leader{pod="b"}', values: 0x60}
      - {series: 'jobferry_worker_ready{worker="east"}', values: 1x5 0x55}
      - {series: 'jobferry_worker_ready{worker="west"}', values: 1x60}
      - {series: 'jobferry_worker_token_renewal_timestamp_seconds{worker="east"}', values: 300x60}
      - {series: 'jobferry_worker_token_renewal_timestamp_seconds{worker="west"}', values: 300+60x60}
      - {series: 'jobferry_worker_credentials_expiry_timestamp_seconds{worker="east"}', values: 20000x5 stale}
      - {series: 'jobferry_worker_credentials_expiry_timestamp_seconds{worker="west"}', values: 90000x5 stale}
      - {series: 'jobferry_jobs{pool="gpu",worker="east",reason="WorkerUnavailable"}', values: 0x5 3x55}
      - {series: 'jobferry_jobs{pool="gpu",reason="NoCapacity"}', values: 9x60}
      - {series: 'jobferry_api_calls_total{worker="east",outcome="timeout"}', values: 0x5 0+6x55}
      - {series: 'jobferry_api_calls_total{worker="west",outcome="conflict"}', values: 0+6x60}
      - {series: 'jobferry_status_lag_seconds_bucket{le="30"}', values: 0+6x5 30x55}
      - {series: 'jobferry_status_lag_seconds_bucket{le="60"}', values: 0+6x60}
      - {series: 'jobferry_status_lag_seconds_bucket{le="+Inf"}', values: 0+6x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 4m, exp_samples: []}
      - expr: count by (alertname, worker) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="JobferryHasNoLeader"}', value: 1}
          - {labels: '{alertname="JobferryWorkerNotReady",worker="east"}', value: 1}
          - {labels: '{alertname="JobferryWorkerTokenNotRenewed",worker="east"}', value: 1}
          - {labels: '{alertname="JobferryWorkerTokenWillExpire",worker="east"}', value: 1}
          - {labels: '{alertname="JobferryJobsAreBlocked",worker="east"}', value: 1}
          - {labels: '{alertname="JobferryCallsFail",worker="east"}', value: 1}
          - {labels: '{alertname="JobferryStatusLags"}', value: 1}
