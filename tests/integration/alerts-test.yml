# For promtool test rules: each alert fires where it should, and nowhere else.
rule_files: [../../conf/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'psm_quiesce_up{instance="bad"}', values: 1x30}
      - {series: 'psm_quiesce_port_state{instance="bad",port="1",state="active"}', values: 0x30}
      - {series: 'psm_quiesce_port_needed{instance="bad",port="1"}', values: 1x30}
      - {series: 'psm_quiesce_port_flapping{instance="bad",port="1"}', values: 1x30}
      - {series: 'psm_quiesce_outage_duration_seconds_count{instance="bad"}', values: 0x9 1x20}
      - {series: 'psm_quiesce_outage_duration_seconds_bucket{instance="bad",le="70"}', values: 0x30}
      - {series: 'psm_quiesce_stopped_seconds_total{instance="bad",mode="enforce",cause="link"}', values: 0+30x30}
      # A spare port, a short outage, and time that was only observed.
      - {series: 'psm_quiesce_up{instance="good"}', values: 1x30}
      - {series: 'psm_quiesce_port_state{instance="good",port="2",state="active"}', values: 0x30}
      - {series: 'psm_quiesce_port_needed{instance="good",port="2"}', values: 0x30}
      - {series: 'psm_quiesce_port_flapping{instance="good",port="2"}', values: 0x30}
      - {series: 'psm_quiesce_outage_duration_seconds_count{instance="good"}', values: 0x9 1x20}
      - {series: 'psm_quiesce_outage_duration_seconds_bucket{instance="good",le="70"}', values: 0x9 1x20}
      - {series: 'psm_quiesce_stopped_seconds_total{instance="good",mode="observe",cause="link"}', values: 0+30x30}
      - {series: 'node_exporter_build_info{instance="good"}', values: 1x30}
      - {series: 'psm_quiesce_ranks_unprotected{instance="good"}', values: 0x30}
      - {series: 'psm_quiesce_devices_unprotected{instance="good"}', values: 0x30}
      # All that is wrong with "bad", in maintenance; only the lack of protection is news.
      - {series: 'psm_quiesce_up{instance="held"}', values: 1x30}
      - {series: 'psm_quiesce_maintenance{instance="held"}', values: 1x30}
      - {series: 'psm_quiesce_port_state{instance="held",port="1",state="active"}', values: 0x30}
      - {series: 'psm_quiesce_port_needed{instance="held",port="1"}', values: 1x30}
      - {series: 'psm_quiesce_port_flapping{instance="held",port="1"}', values: 1x30}
      - {series: 'psm_quiesce_ranks_unprotected{instance="held"}', values: 2x30}
      - {series: 'psm_quiesce_devices_unprotected{instance="held"}', values: 1x30}
      # Maintenance that has ended, with a long outage in it.
      - {series: 'psm_quiesce_up{instance="done"}', values: 1x30}
      - {series: 'psm_quiesce_maintenance{instance="done"}', values: 1x15 0x14}
      - {series: 'psm_quiesce_outage_duration_seconds_count{instance="done"}', values: 0x14 1x15}
      - {series: 'psm_quiesce_outage_duration_seconds_bucket{instance="done",le="70"}', values: 0x30}
      - {series: 'psm_quiesce_stopped_seconds_total{instance="done",mode="enforce",cause="link"}', values: 0+60x14 840x15}
      - {series: 'node_exporter_build_info{instance="never"}', values: 1x30}
      # What a stopped daemon left behind.
      - {series: 'psm_quiesce_up{instance="off"}', values: 0x30}
      - {series: 'psm_quiesce_maintenance{instance="off"}', values: 1x30}
      - {series: 'psm_quiesce_port_state{instance="off",port="1",state="active"}', values: 0x30}
      - {series: 'psm_quiesce_port_needed{instance="off",port="1"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="PsmQuiescePortDown",instance="bad"}', value: 1}
          - {labels: '{alertname="PsmQuiescePortFlapping",instance="bad"}', value: 1}
          - {labels: '{alertname="PsmQuiesceLongOutage",instance="bad"}', value: 1}
          - {labels: '{alertname="PsmQuiesceJobsLosingTime",instance="bad"}', value: 1}
          - {labels: '{alertname="PsmQuiesceStopped",instance="off"}', value: 1}
          - {labels: '{alertname="PsmQuiesceAbsent",instance="never"}', value: 1}
          - {labels: '{alertname="PsmQuiesceRanksUnprotected",instance="held"}', value: 1}
          - {labels: '{alertname="PsmQuiesceDevicesUnprotected",instance="held"}', value: 1}

  - interval: 5m
    input_series:
      - {series: 'psm_quiesce_up{instance="bad"}', values: 1x84}
      - {series: 'psm_quiesce_port_needed{instance="bad",port="1"}', values: 1x84}
      - {series: 'psm_quiesce_port_degraded{instance="bad",port="1"}', values: 1x84}
      - {series: 'psm_quiesce_port_down_seconds_total{instance="bad",port="1"}', values: 0+5x84}
      - {series: 'psm_quiesce_port_outages_total{instance="bad",port="1",mode="enforce"}', values: 0+1x84}
      - {series: 'psm_quiesce_job_outcomes_total{instance="bad",outcome="exited"}', values: 0x80 1x3}
      - {series: 'psm_quiesce_holds{instance="bad"}', values: 1x84}
      - {series: 'psm_quiesce_record_behind{instance="bad"}', values: 1x84}
      # A slow spare port, one long outage, jobs that survived, a recent hold and a brief delay.
      - {series: 'psm_quiesce_up{instance="good"}', values: 1x84}
      - {series: 'psm_quiesce_port_needed{instance="good",port="1"}', values: 1x84}
      - {series: 'psm_quiesce_port_needed{instance="good",port="2"}', values: 0x84}
      - {series: 'psm_quiesce_port_degraded{instance="good",port="2"}', values: 1x84}
      - {series: 'psm_quiesce_port_down_seconds_total{instance="good",port="1"}', values: 0x40 600x43}
      - {series: 'psm_quiesce_port_outages_total{instance="good",port="1",mode="enforce"}', values: 0x40 1x43}
      - {series: 'psm_quiesce_job_outcomes_total{instance="good",outcome="survived"}', values: 0+1x84}
      - {series: 'psm_quiesce_holds{instance="good"}', values: 0x60 1x23}
      - {series: 'psm_quiesce_record_behind{instance="good"}', values: 0x82 1x1}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="PsmQuiescePortDegraded",instance="bad"}', value: 1}
          - {labels: '{alertname="PsmQuiescePortOftenDown",instance="bad"}', value: 1}
          - {labels: '{alertname="PsmQuiesceJobsExited",instance="bad"}', value: 1}
          - {labels: '{alertname="PsmQuiesceLongHold",instance="bad"}', value: 1}
          - {labels: '{alertname="PsmQuiesceRecordBehind",instance="bad"}', value: 1}
