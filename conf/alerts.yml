# Example Prometheus rules. Have node_exporter read the metrics with
# --collector.textfile.directory=/run/psm-quiesce, or link metrics.prom into the directory it has.
groups:
  - name: psm-quiesce
    rules:
      - alert: PsmQuiescePortDown
        # A port that was never cabled is left out, and so is what a stopped daemon last wrote.
        expr: |
          psm_quiesce_port_state{state="active"} == 0
            and ignoring (state) psm_quiesce_port_seen_active == 1
            and on (instance) psm_quiesce_up == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }}:{{ $labels.port }} on {{ $labels.instance }} is not Active"
          description: psm-quiesce check names the likely cause.

      - alert: PsmQuiescePortFlapping
        expr: psm_quiesce_port_flapping == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }}:{{ $labels.port }} on {{ $labels.instance }} has flapped"
          description: Check the cable, then run psm-quiesce clear.

      - alert: PsmQuiesceLongOutage
        expr: |
          increase(psm_quiesce_outage_duration_seconds_count[1h])
            > ignoring (le) increase(psm_quiesce_outage_duration_seconds_bucket{le=~"70(.0)?"}[1h])
        labels:
          severity: warning
        annotations:
          summary: "An outage on {{ $labels.instance }} lasted over 70 s"
          description: PSM2 and OPX give up after 70 s. psm-quiesce events names the jobs.

      - alert: PsmQuiesceJobsLosingTime
        # Not ranks_stopped, which falls to 0 in each run period.
        expr: sum by (instance) (increase(psm_quiesce_stopped_seconds_total{mode="enforce"}[30m])) > 600
        labels:
          severity: warning
        annotations:
          summary: "Jobs on {{ $labels.instance }} were stopped for over 10 of the last 30 minutes"
          description: psm-quiesce status shows whether a port or a hold is the cause.

      - alert: PsmQuiesceStopped
        expr: psm_quiesce_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "psm-quiesced on {{ $labels.instance }} has been stopped"
          description: See systemctl status psm-quiesced.
