# Each cluster is taken to be one job. Tested by: promtool test rules alerts_test.yml
groups:
  - name: throttled
    rules:
      - alert: ThrottledNoLeader
        expr: max by (job) (throttled_raft_has_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.job }} knows a leader, so every call fails. Bring back a majority."

      - alert: ThrottledNodeDown
        expr: up == 0 and on (job, instance) last_over_time(throttled_build_info[1d])
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: ThrottledNodeNotReady
        expr: throttled_ready == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is cut off or behind. Its /readyz and its log say why."

      - alert: ThrottledFrequentElections
        expr: max by (job) (increase(throttled_raft_leader_changes_total[15m])) > 5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps changing its leader. Look for a slow disk, a starved CPU or packet loss."

      - alert: ThrottledHighDenialRate
        expr: |
          sum by (job) (rate(throttled_calls_total{result="denied"}[5m]))
            / sum by (job) (rate(throttled_calls_total{result=~"allowed|denied"}[5m])) > 0.25
          and sum by (job) (rate(throttled_calls_total{result="denied"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} denies {{ $value | humanizePercentage }} of calls. CL.TOP DENIED names the keys."

      - alert: ThrottledCallsFailing
        expr: sum by (job, prefix) (rate(throttled_errors_total{prefix=~"OOM|TRYAGAIN|UNCERTAIN"}[1m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} answers calls with {{ $labels.prefix }}."

      - alert: ThrottledMemoryNearCap
        expr: throttled_memory_used_bytes / throttled_memory_max_bytes > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of --max-memory. At the cap, new keys get OOM."

      - alert: ThrottledClockOffset
        expr: abs(throttled_clock_offset_seconds) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is over a second from the time of the cluster."

      - alert: ThrottledCertificateExpiring
        expr: throttled_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has less than a week left."
