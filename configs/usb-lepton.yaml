# A USB webcam and a FLIR Lepton 3.5 on a PureThermal board.
# `pitviper calibrate --apply` adds the calibration. rig.yaml explains every key.
name: usb-lepton
cameras:
  visible:
    source: /dev/v4l/by-id/usb-Your_Webcam-video-index0   # `pitviper doctor` lists the names
    width: 1280
    height: 720
    format: mjpeg
    fps: 30
  infrared:
    source: /dev/v4l/by-id/usb-GroupGets_PureThermal-video-index0
    sensor: lepton
    width: 160
    height: 122   # with the telemetry rows, which tell the units and the shutter
model:
  path: yolox_nano.onnx
  classes: [person, car]
