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

  # The verdict: a first build alone raises nothing, but hides no problem, and a short problem passes.
  - interval: 1m
    input_series:
      - {series: 'pitviper_healthy{instance="well"}', values: 1x20}
      - {series: 'pitviper_healthy{instance="brief"}', values: 1x13 0 1x5}
      - {series: 'pitviper_healthy{instance="building"}', values: 0x20}
      - {series: 'pitviper_engine_building{instance="building"}', values: 1x20}
      - {series: 'pitviper_healthy{instance="never-started"}', values: 0x20}
      - {series: 'pitviper_engine_building{instance="never-started"}', values: 0x20}
      - {series: 'pitviper_healthy{instance="building-blind"}', values: 0x20}
      - {series: 'pitviper_engine_building{instance="building-blind"}', values: 1x20}
      - {series: 'pitviper_problem{instance="building-blind",subject="camera_visible"}', values: 1x20}
      - {series: 'pitviper_healthy{instance="ill"}', values: 0x20}
      - {series: 'pitviper_mqtt_connected{instance="ill"}', values: 1x20}
      - {series: 'pitviper_problem{instance="ill",subject="mqtt"}', values: 1x20}
      - {series: 'pitviper_problem{instance="ill",subject="output_stdout"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, instance, subject) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="PitviperUnhealthy",instance="never-started"}', value: 1}
          - {labels: '{alertname="PitviperUnhealthy",instance="building-blind"}', value: 1}
          - {labels: '{alertname="PitviperProblem",instance="building-blind",subject="camera_visible"}', value: 1}
          - {labels: '{alertname="PitviperUnhealthy",instance="ill"}', value: 1}
          - {labels: '{alertname="PitviperProblem",instance="ill",subject="mqtt"}', value: 1}
          - {labels: '{alertname="PitviperProblem",instance="ill",subject="output_stdout"}', value: 1}
