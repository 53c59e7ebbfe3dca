# For `promtool test rules`: a healthy rig, one that builds its engine, and one on which much is wrong.
rule_files: [../../configs/prometheus-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'pitviper_detecting{instance="well"}', values: 1x20}
      - {series: 'pitviper_camera_state{instance="well",state="streaming"}', values: 0x20}
      - {series: 'pitviper_camera_state{instance="well",state="shutter"}', values: 1x20}
      - {series: 'pitviper_output_dropped_total{instance="well",output="http"}', values: 0+5x20}
      - {series: 'pitviper_detecting{instance="building"}', values: 0x20}
      - {series: 'pitviper_engine_building{instance="building"}', values: 1x20}
      - {series: 'pitviper_detecting{instance="ill"}', values: 0x20}
      - {series: 'pitviper_engine_building{instance="ill"}', values: 0x20}
      - {series: 'pitviper_camera_state{instance="ill",state="streaming"}', values: 0x20}
      - {series: 'pitviper_camera_state{instance="ill",state="lost"}', values: 1x20}
      - {series: 'pitviper_output_dropped_total{instance="ill",output="mqtt"}', values: 0+5x20}
      - {series: 'pitviper_spool_bytes{instance="ill"}', values: 90x20}
      - {series: 'pitviper_spool_limit_bytes{instance="ill"}', values: 100x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="PitviperNotDetecting",instance="ill"}', value: 1}
          - {labels: '{alertname="PitviperCameraDown",instance="ill"}', value: 1}
          - {labels: '{alertname="PitviperMessagesLost",instance="ill"}', value: 1}
          - {labels: '{alertname="PitviperSpoolFilling",instance="ill"}', value: 1}
