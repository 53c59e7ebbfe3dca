# The simulated rig's true alignment.
version: 1
visible_size: [640, 480]
infrared_size: [320, 256]
infrared_to_visible:
  - [1.880000000, -0.033000000, 26.000000000]
  - [0.033000000, 1.880000000, 4.000000000]
  - [0.000000000, 0.000000000, 1.000000000]
