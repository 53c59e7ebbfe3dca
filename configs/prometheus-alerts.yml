# Alerts for a fleet of rigs. Add this file to `rule_files`, and name the scrape job `pitviper`.
groups:
  - name: pitviper
    rules:
      - alert: PitviperDown
        expr: up{job="pitviper"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Check the device's power and network, then `systemctl status pitviper`.

      # A rig that only waits for its first engine is left out. PitviperBuildStuck watches that.
      - alert: PitviperUnhealthy
        expr: >-
          pitviper_healthy == 0
          unless on (job, instance) (pitviper_engine_building == 1 unless on (job, instance) pitviper_problem)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }} is not healthy"
          description: "`pitviper status` on the device, or its /healthz, gives each cause and its fix."

      - alert: PitviperNotDetecting
        expr: pitviper_detecting == 0 unless on (job, instance) pitviper_engine_building == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }} makes no messages"
          description: "`pitviper status` on the device says why."

      - alert: PitviperBuildStuck
        expr: pitviper_engine_building == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }} has been building its engine for an hour"
          description: "`pitviper status` shows the step. Check the device's free memory."

      - alert: PitviperRestarting
        expr: resets(pitviper_uptime_seconds[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }} keeps restarting"
          description: "`journalctl -u pitviper -p err` gives the cause."

      - alert: PitviperCameraDown
        expr: sum without (state) (pitviper_camera_state{state=~"streaming|shutter"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.camera }} camera of {{ $labels.rig }} gives no pictures"
          description: Check its cable and power. The other camera carries on alone.

      - alert: PitviperEngineFailed
        expr: pitviper_engine_check{state="failed"} == 1
        labels: {severity: critical}
        annotations:
          summary: "The engine of {{ $labels.rig }} disagrees with its reference"
          description: Its detections cannot be trusted. Set `model.engine.precision` to `fp32`.

      - alert: PitviperNotFinite
        expr: increase(pitviper_not_finite_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The network of {{ $labels.rig }} gives NaN or infinity"
          description: The objects in those frames are unknown. Set `model.engine.precision` to `fp32`.

      - alert: PitviperMisaligned
        expr: pitviper_alignment{state="suspect"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The cameras of {{ $labels.rig }} are out of register"
          description: The rig may have been knocked. Run `pitviper calibrate`.

      - alert: PitviperSlow
        expr: histogram_quantile(0.99, rate(pitviper_latency_seconds_bucket{stage="total"}[5m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }} takes {{ $value | humanizeDuration }} from capture to message"
          description: The dashboard shows which stage is slow. Check the power mode and the temperature.

      - alert: PitviperBrokerUnreachable
        expr: pitviper_mqtt_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }} has no connection to its broker"
          description: Messages are kept until the spool is full. `pitviper status` gives the cause.

      - alert: PitviperSpoolFilling
        expr: pitviper_spool_bytes / pitviper_spool_limit_bytes > 0.8
        labels: {severity: warning}
        annotations:
          summary: "The spool of {{ $labels.rig }} is {{ $value | humanizePercentage }} full"
          description: Bring the broker back, or raise `outputs.mqtt.spool.max_mb` and reload.

      - alert: PitviperMessagesLost
        expr: increase(pitviper_output_dropped_total{output!="http"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.output }} output of {{ $labels.rig }} is losing messages"
          description: "`journalctl -u pitviper EVENT=output` gives the cause."

      # One for each problem, by the name that `pitviper status` gives it.
      - alert: PitviperProblem
        expr: pitviper_problem == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }} needs attention: {{ $labels.subject }}"
          description: "`pitviper status` on the device gives the cause and the fix."
