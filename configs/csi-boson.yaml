# A CSI camera and a FLIR Boson on USB.
# After `pitviper calibrate`, add `fusion: {calibration: FILE}`. rig.yaml explains every key.
name: csi-boson
cameras:
  visible:
    source: csi://0
    width: 1920
    height: 1080
    fps: 30
  infrared:
    source: /dev/v4l/by-id/usb-FLIR_Boson-video-index0   # `pitviper doctor` lists the names
    sensor: boson
    # kelvin_per_count: 0.01   # only for a radiometric Boson with TLinear on
model:
  path: yolox_nano.onnx
  classes: [person, car]
