# Example Prometheus rules. Have node_exporter read the metrics with
# --collector.textfile.directory=/run/psm-quiesce, or link metrics.prom into the directory it has.
#
# The alerts on ports and lost time are quiet while a node is in maintenance. Those that say that
# jobs are unprotected are not, since that is when protection matters most.
groups:
  - name: psm-quiesce
    rules:
      - alert: PsmQuiesceAbsent
        # If this Prometheus also scrapes hosts that run no jobs, select the compute nodes here,
        # as in node_exporter_build_info{job="compute"}.
        expr: node_exporter_build_info unless on (instance) psm_quiesce_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "psm-quiesced has not run on {{ $labels.instance }} since it booted"
          description: Jobs there are unprotected. See systemctl status psm-quiesced.

      - alert: PsmQuiesceStopped
        expr: psm_quiesce_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "psm-quiesced on {{ $labels.instance }} has stopped, died or refused its settings"
          description: Jobs there are unprotected. See systemctl status psm-quiesced.

      - alert: PsmQuiesceRanksUnprotected
        expr: psm_quiesce_ranks_unprotected > 0 and on (instance) psm_quiesce_up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} ranks on {{ $labels.instance }} would not be stopped in an outage"
          description: psm-quiesce status and psm-quiesce ps say why.

      - alert: PsmQuiesceDevicesUnprotected
        expr: psm_quiesce_devices_unprotected > 0 and on (instance) psm_quiesce_up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "psm-quiesced cannot protect the jobs on an adapter of {{ $labels.instance }}"
          description: psm-quiesce status says why.

      - alert: PsmQuiescePortDown
        # A port that no job needs is left out, and so is what a stopped daemon last wrote.
        expr: |
          psm_quiesce_port_state{state="active"} == 0
            and ignoring (state) psm_quiesce_port_needed == 1
            and on (instance) psm_quiesce_up == 1
            unless on (instance) psm_quiesce_maintenance == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }}:{{ $labels.port }} on {{ $labels.instance }} is not Active"
          description: psm-quiesce check names the likely cause.

      - alert: PsmQuiescePortFlapping
        expr: |
          psm_quiesce_port_flapping == 1 and psm_quiesce_port_needed == 1
            unless on (instance) psm_quiesce_maintenance == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }}:{{ $labels.port }} on {{ $labels.instance }} has flapped"
          description: Check the cable, then run psm-quiesce clear.

      - alert: PsmQuiescePortDegraded
        expr: |
          psm_quiesce_port_degraded == 1 and psm_quiesce_port_needed == 1
            and on (instance) psm_quiesce_up == 1
            unless on (instance) psm_quiesce_maintenance == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }}:{{ $labels.port }} on {{ $labels.instance }} is slower than it was"
          description: Check the cable. If the new rate is meant, run psm-quiesce clear.

      - alert: PsmQuiescePortOftenDown
        # Outages that are too far apart to be a flap, and too short for PsmQuiescePortDown.
        expr: |
          increase(psm_quiesce_port_down_seconds_total[1d]) > 300
            and sum without (mode) (increase(psm_quiesce_port_outages_total[1d])) > 4
            and psm_quiesce_port_needed == 1
            unless on (instance) max_over_time(psm_quiesce_maintenance[25h]) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }}:{{ $labels.port }} on {{ $labels.instance }} keeps dropping"
          description: psm-quiesce report says what that has cost.

      - alert: PsmQuiesceJobsExited
        expr: increase(psm_quiesce_job_outcomes_total{outcome="exited"}[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A job on {{ $labels.instance }} exited while its link was down"
          description: psm-quiesce outages names it.

      - alert: PsmQuiesceLongHold
        expr: |
          min_over_time(psm_quiesce_holds[6h]) > 0 and psm_quiesce_holds offset 6h > 0
            and on (instance) psm_quiesce_up == 1
        labels:
          severity: warning
        annotations:
          summary: "Jobs on {{ $labels.instance }} have been on hold for 6 hours"
          description: psm-quiesce status says who held them and why.

      - alert: PsmQuiesceRecordBehind
        expr: psm_quiesce_record_behind == 1 and on (instance) psm_quiesce_up == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The record of outages on {{ $labels.instance }} cannot be written"
          description: /var/lib/psm-quiesce is full, read-only or hung. Jobs are still protected.

      - alert: PsmQuiesceLongOutage
        expr: |
          increase(psm_quiesce_outage_duration_seconds_count[1h])
            > ignoring (le) increase(psm_quiesce_outage_duration_seconds_bucket{le=~"70(.0)?"}[1h])
            unless on (instance) max_over_time(psm_quiesce_maintenance[65m]) == 1
        labels:
          severity: warning
        annotations:
          summary: "An outage on {{ $labels.instance }} lasted over 70 s"
          description: PSM2 and OPX give up after 70 s. psm-quiesce events names the jobs.

      - alert: PsmQuiesceJobsLosingTime
        # Not ranks_stopped, which falls to 0 in each run period.
        expr: |
          increase(psm_quiesce_stopped_seconds_total{mode="enforce",cause="link"}[30m]) > 600
            unless on (instance) max_over_time(psm_quiesce_maintenance[35m]) == 1
        labels:
          severity: warning
        annotations:
          summary: "Jobs on {{ $labels.instance }} were stopped for over 10 of the last 30 minutes"
          description: psm-quiesce status names the port that they wait for.
