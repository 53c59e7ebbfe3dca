# Every key of release 1. It is only ever checked, never run.
version: 1
name: every-key
state_dir: state
cameras:
  visible:
    gstreamer: videotestsrc is-live=true
    live: true
  infrared:
    source: /dev/v4l/by-id/pitviper-test-absent
    backend: gstreamer
    width: 320
    height: 256
    format: gray16
    fps: 9
    loop: false
    sensor: boson
    telemetry: none
    kelvin_per_count: 0.01
    polarity: white_hot
    rotate: 180
    flip: horizontal
    time_offset_ms: -20
    timeout_s: 5
    frozen_s: 20
model:
  path: simulated.onnx
  backend: cpu
  labels: names.txt
  classes: [person, car]
  min_score: 0.3
  nms_iou: 0.5
  family: yolov8
  thermal: hot_dark
  input:
    size: [320, 256]
    channel_order: rgb
    range: 1
    mean: [0, 0, 0]
    std: [1, 1, 1]
    fit: centre
    infrared: images
  output:
    layout: boxes_last
    anchors: [[10, 13], [16, 30], [33, 23]]
  verify:
    - image: blank.png
      infrared: true
      expect: []
      min_score: 0.5
  engine:
    precision: fp32
    workspace_mb: 512
    build_memory_mb: 2048
    cache_mb: 256
    timing_cache: fleet.timing
    memory: mapped
    favour: latency
    overlap: false
max_fps: 10
fusion:
  calibration: calibration.yaml
  mode: late
  infrared_model:
    path: simulated.onnx
    labels: [person, car]
  max_skew_ms: 100
tracking:
  enabled: true
  max_age_s: 3
zones:
  - name: yard
    polygon: [[100, 100], [400, 100], [400, 400]]
    classes: [person]
    dwell_s: 30
lines:
  - name: gate
    from: [320, 400]
    to: [320, 100]
    classes: [car]
masks:
  - polygon: [[0, 0], [50, 0], [50, 50]]
    classes: [person]
outputs:
  stdout: true
  journal:
    max_per_second: 2
  summary_s: 30
  mqtt:
    url: mqtts://localhost:8883
    username: gate
    password_file: credential:password
    ca_file: credential:ca
    cert_file: credential:cert
    key_file: credential:key
    client_id: gate-east
    topic_prefix: site/north
    keep_alive_s: 10
    only_non_empty: true
    max_per_second: 5
    spool:
      max_mb: 64
    home_assistant:
      discovery_prefix: homeassistant
  http:
    listen: 127.0.0.1:8700
    token_file: credential:token
    allow_anonymous: false
    hosts: [gate.example]
    max_clients: 16
