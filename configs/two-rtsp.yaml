# The two streams of a network camera with a thermal channel.
# `pitviper calibrate --apply` adds the calibration. rig.yaml explains every key.
name: two-rtsp
cameras:
  visible:
    source: rtsp://user:password@camera.example:554/visible
  infrared:
    source: rtsp://user:password@camera.example:554/thermal   # with a white-hot palette
model:
  path: yolox_nano.onnx
  classes: [person, car]
