# A CSI camera and a FLIR Boson on USB.
# `pitviper calibrate --apply` adds the calibration. rig.yaml explains every key.
name: csi-boson
cameras:
  visible:
    source: csi://0   # with no size, a mode with the sensor's whole field of view
  infrared:
    source: /dev/v4l/by-id/usb-FLIR_Boson-video-index0   # `pitviper doctor` lists the names
    sensor: boson
    # kelvin_per_count: 0.01   # only for a radiometric Boson with TLinear on
model:
  path: yolox_nano.onnx
  classes: [person, car]
