# A USB webcam and a Topdon TC001 or InfiRay P2 Pro.
# `pitviper calibrate --apply` adds the calibration. rig.yaml explains every key.
name: usb-tc001
cameras:
  visible:
    source: /dev/v4l/by-id/usb-Your_Webcam-video-index0   # `pitviper doctor` lists the names
    width: 1280
    height: 720
    format: mjpeg
    fps: 30
  infrared:
    source: /dev/v4l/by-id/usb-Generic_USB_Camera-video-index0
    sensor: tc001
model:
  path: yolox_nano.onnx
  classes: [person, car]
