# Every replica is scraped. What a standby knows too is taken with max, so that it counts once.
groups:
  - name: jobferry
    rules:
      - alert: JobferryHasNoLeader
        expr: absent(jobferry_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No jobferry controller leads.
          description: Running jobs go on, but none is placed, no status is copied, and Fenced leases run out.
      - alert: JobferryWorkerNotReady
        expr: min by (worker) (jobferry_worker_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The worker {{ $labels.worker }} is not Ready.
          description: The Ready condition of its WorkerCluster gives the cause.
      - alert: JobferryWorkerTokenNotRenewed
        expr: max by (worker) (jobferry_worker_token_renewal_timestamp_seconds) < time()
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The token for {{ $labels.worker }} has not been renewed.
          description: The controller's log gives the cause. Joining the worker again replaces it.
      # With no controller there is no metric, so this goes by the last that was seen.
      - alert: JobferryWorkerTokenWillExpire
        expr: >-
          max by (worker) (last_over_time(jobferry_worker_credentials_expiry_timestamp_seconds[30d])) > time() < time() + 6 * 3600
          and on (worker) last_over_time(jobferry_worker_token_renewal_timestamp_seconds[30d])
          and on () absent(jobferry_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The token for {{ $labels.worker }} expires within six hours, and no controller renews it.
          description: Bring a controller back before then. Afterwards, the worker must be joined again.
      - alert: JobferryJobsAreBlocked
        expr: >-
          max by (pool, worker, reason) (jobferry_jobs{reason=~"NoWorkerAvailable|CopyRefused|WorkerError|WorkerUnavailable|StatusRefused|AwaitingCleanup|PredecessorFound|InvalidPool"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Jobs of the pool {{ $labels.pool }} are held up by {{ $labels.reason }}.
          description: Their Dispatches say what they wait for.
      - alert: JobferryCallsFail
        expr: >-
          sum by (worker) (rate(jobferry_api_calls_total{outcome=~"timeout|unavailable|unreachable"}[5m]))
          / sum by (worker) (rate(jobferry_api_calls_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of the calls to {{ or $labels.worker "the manager" }} fail.
          description: Its API server is overloaded, or the network to it is unreliable.
      - alert: JobferryStatusLags
        expr: histogram_quantile(0.9, sum by (le) (rate(jobferry_status_lag_seconds_bucket[5m]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs' status takes more than 30 seconds to reach the manager.
          description: The manager's API server or its admission webhooks are slow.
