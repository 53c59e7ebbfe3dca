# A pitviper rig file with every key, except that docs/outputs.md and docs/heads.md have those of outputs and heads.
# Only a camera and the model's path are required, and a rig whose alarms are all on heat needs no model.
# `#key: value` shows a default, and `# key: value` an example. Relative paths start at this file's folder,
# and `~` is not expanded.
# After a change: `pitviper check`, then `sudo systemctl reload pitviper`.

#version: 1
# name: gate-east                # default: this file's stem; 1 to 64 characters, without / + or #
# state_dir: /var/lib/pitviper   # default: $STATE_DIRECTORY, else $XDG_STATE_HOME/pitviper, else ~/.local/state/pitviper

cameras:                         # one is enough; docs/cameras.md has the details
  visible:
    source: csi://0              # or /dev/v4l/by-id/..., rtsp://..., a video file, a folder of pictures, simulated://
    # password_file: camera.password         # or credential:NAME; for the user in rtsp://user@host/
    # gstreamer: videotestsrc is-live=true   # in place of `source`: any pipeline, without a sink
    # live: false                # the pipeline is a recording
    #backend: gstreamer          # or nokhwa, for plain UVC cameras
    # width: 1920                # the mode to ask for; default: the best in the camera's own list
    # height: 1080
    # format: mjpeg              # nv12, yuyv, uyvy, i420, bgrx, rgb, gray8, gray16
    # fps: 30                    # for a folder, this makes it a sequence
    # sensor_mode: 3             # for csi://; default: one with the sensor's whole field of view
    #loop: false                 # a recording starts again at its end
    # crop: [0, 0, 1920, 1080]   # left, top, right, bottom; before `rotate` and `flip`
    #rotate: 0                   # 90, 180 or 270, clockwise
    # flip: horizontal           # or vertical; after `rotate`
    #time_offset_ms: 0           # added to its capture times; up to 5000 either way
    #timeout_s: 3                # reopened after this much silence
    #frozen_s: 10                # reopened after repeating one picture this long; 0 for never
    # tamper: {for_s: 10, moving: false}     # or false; notices covering, blurring and turning. Default: on if live
    # zoom: {tiles: [3, 2], per_frame: 1}    # or true; closer looks, which find smaller objects: docs/zoom.md
  infrared:
    source: /dev/v4l/by-id/usb-FLIR_Boson-video-index0
    sensor: boson                # or lepton, tc001, nir; optional
    #polarity: white_hot         # what the camera sends; or black_hot
    # telemetry: top             # or bottom, none; default: the sensor's usual place
    # kelvin_per_count: 0.01     # for a radiometric sensor; gives each detection a temperature
    # window: [7400, 8200]       # fixes the levels that are shown as black and white
    # window_c: [5, 40]          # in its place: the same in degrees Celsius, for a radiometric sensor

model:                           # docs/models.md has the details
  path: yolox_nano.onnx          # the family, types and layout are read from the file
  #backend: auto                 # or tensorrt, cpu; auto never falls to the CPU on a Jetson
  # labels: names.txt            # all the model's class names, as a file or a list; default: its metadata, or COCO's
  # classes: [person, car]       # keep only these
  # merge: {car: [truck, bus]}   # report these classes under that name
  #min_score: 0.25
  #tailor: true                  # false runs the graph as it was exported: docs/tailoring.md
  # nms_iou: 0.45                # default: 0.45, or that of a TensorFlow model's own NMS
  # family: yolov8               # if misread; or yolov3, yolov4, yolov5, yolov7, yolox, nms_free, detr, rtdetr,
  #                              yolov6, fastestv2, deepstream, ssd, tensorflow, nanodet, paddle, other
  # thermal: hot_dark            # or hot_bright, for a model trained on thermal pictures
  # input: {size: [640, 384], channel_order: rgb, range: 1, mean: [0, 0, 0], std: [1, 1, 1], fit: centre, pad: 114, infrared: ir}
  # output: {layout: boxes_last, anchors: [[10, 13], [16, 30], [33, 23], [30, 61], [62, 45], [59, 119]]}
  #                              `fit` may also be corner or stretch, `channel_order` bgr, and `layout` boxes_first
  #                              `output.head` describes a head of no known family: docs/heads.md
  # verify: [{image: gate.jpg, expect: [person, car], min_score: 0.4, infrared: false}]   # up to 32 pictures
  #engine:
    #precision: fp16             # or fp32
    #workspace_mb: 1024          # the builder's scratch memory
    #build_memory_mb: 3072       # with less available, detection pauses while a new model builds
    #cache_mb: 1024              # the engine cache's size cap
    #memory: auto                # or mapped, copied: how pixels reach the GPU
    #favour: auto                # or latency, cpu; accepted, and has no effect
    #overlap: true               # run both cameras at once
    # timing_cache: fleet.timing # from the same GPU and TensorRT; it shortens the first build

# max_fps: 10                    # the most messages a second

#fusion:                         # docs/fusion.md has the details
  # calibration: gate-east.calibration.yaml   # without it, both cameras are taken to show the same view
  # mode: late                   # or blend, model; default: model for a network that takes both cameras, else late
  # infrared_model: {path: thermal.onnx}      # in late mode; the keys of `model`, but not backend, classes, merge, min_score
  # max_skew_ms: 100             # default: 1.5 frame intervals of the slower camera

#tracking:
  #enabled: true
  #max_age_s: 2                  # how long an unseen object keeps its id

# scene_size: [1920, 1080]       # the picture that zones, lines and masks were drawn on
# zones: [{name: yard, polygon: [[100, 400], [900, 400], [900, 1080], [100, 1080]], classes: [person], dwell_s: 30}]
# lines: [{name: gate, from: [960, 1080], to: [960, 300], classes: [car]}]
# masks: [{polygon: [[0, 0], [300, 0], [300, 200], [0, 200]], classes: [person]}]

# location: {latitude: 48.2, longitude: 16.4}   # for sunset and sunrise in schedules
# alarms:                        # docs/alarms.md has the details; only `name` is required
#   - name: intruder
#     zone: yard                 # or `line: gate`, perhaps with `direction: left_to_right`; default: the whole picture
#     classes: [person]
#     min_score: 0.6             # these five are rarely needed
#     min_duration_s: 30         # in the zone
#     min_travel: 50             # in pixels
#     min_height: 40             # in pixels
#     seen_by: both              # or visible, infrared, any
#     cooldown_s: 60
#     schedule: {from: sunset, to: "06:30", days: [sat, sun]}
#   - name: battery-hot          # needs a radiometric infrared camera, and no model
#     zone: yard
#     above_c: 80
#     rise_c_per_min: 15         # either of the two raises the alarm
#     for_s: 2
#     always_armed: true         # `disarm` leaves it armed; not with `schedule`
# evidence: {pre_s: 5, post_s: 10, keep_days: 30, max_mb: 2048}   # the defaults; or false: docs/evidence.md

#outputs:                        # docs/outputs.md has the details, and every key
  # stdout: true                 # JSON lines; default: on without journal, mqtt and http, never under systemd
  # journal: {max_per_second: 1} # entries when what is seen changes; default: on under systemd
  #summary_s: 60                 # the time between summaries of latency, rates and drops
  # mqtt: {url: "mqtt://broker.example:1883"}   # needs `name`
  # http: {listen: "127.0.0.1:8700"}
  # webhook: {url: "https://alarms.example/hook", token_file: hook.token}
  # rtsp: {listen: "127.0.0.1:8554"}            # video with boxes
