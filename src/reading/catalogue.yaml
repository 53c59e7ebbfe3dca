# The detectors that are known. docs/architecture.md says how to add one.

# A family is recognised if any one of its `signs` holds, and always if it has none. `input` says how it differs from
# RGB, 0 to 1, centred on a grey of 114. `known_by` names the exporters whose files need no further proof.
families:
  yolov3: {family: yolov3, input: &darknet {pad: 128}, signs: [{at_least: {LeakyRelu: 1}}]}
  yolov4:
    family: yolov4
    input: *darknet
    signs:
      - at_least: {Mish: 1}
      # Older opsets write Mish with a Softplus.
      - at_least: {Softplus: 1}
      # The tiny models have no residual blocks, and differ in their pooling layers.
      - {at_least: {LeakyRelu: 1, MaxPool: 3}, at_most: {Conv: 69, MaxPool: 3}}
  yolov5: {family: yolov5, known_by: &ultralytics [{metadata: names}]}
  yolov5_silu: {family: yolov5, known_by: *ultralytics, signs: [{at_least: {Silu: 1}}]}
  yolov6: {family: yolov6, signs: [{at_least: {ConvTranspose: 1, Relu: 1}}]}
  # YOLOv5 pools only in its spatial pyramid, and YOLOv7 also to shrink the image.
  yolov7: {family: yolov7, known_by: *ultralytics, signs: [{at_least: {Silu: 1, MaxPool: 5}}]}
  yolov7_tiny: {family: yolov7, signs: [{at_least: {LeakyRelu: 1, Conv: 41, MaxPool: 6}, at_most: {MaxPool: 6}}]}
  yolov8: {family: yolov8, known_by: *ultralytics}
  # Segmentation and pose heads have more columns after the classes.
  yolov5_with_more: {family: yolov5, known_by: *ultralytics, signs: [{mask_prototypes: true}]}
  yolov8_with_more:
    family: yolov8
    known_by: *ultralytics
    signs: &more_columns [{task: segment}, {task: pose}, {mask_prototypes: true}]
  nms_free: {family: nms_free, known_by: *ultralytics}
  nms_free_with_more: {family: nms_free, known_by: *ultralytics, signs: *more_columns}
  yolox: {family: yolox, input: &yolox {channel_order: bgr, range: 255, fit: corner}}
  yolox_decoded: {family: yolox, input: *yolox, signs: [{tail: Exp}]}
  fastestv2: {family: fastestv2, input: {channel_order: bgr, fit: stretch}}
  deepstream: {family: deepstream}
  deepstream_yolox: {family: deepstream, input: *yolox, signs: [{tail: Exp}]}
  detr:
    family: detr
    input: &imagenet {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], fit: stretch}
  # RF-DETR, and the other descendants of DETR that kept COCO's category ids, also kept its normalisation.
  rfdetr: {family: rtdetr, input: *imagenet, signs: [{tensors: [dets, labels]}, {classes: 91}]}
  rtdetr: {family: rtdetr, known_by: *ultralytics}
  rtdetr_attention:
    family: rtdetr
    input: {fit: stretch}
    known_by: *ultralytics
    signs: [{at_least: {Softmax: 1, MatMul: 1}}]
  # Its attention samples the feature maps at points that it predicts.
  rtdetr_deformable:
    family: rtdetr
    input: {fit: stretch}
    known_by: *ultralytics
    signs: [{at_least: {GridSample: 1}}]
  ssd: {family: ssd, input: {range: 255, mean: [127, 127, 127], std: [128, 128, 128], fit: stretch}}
  ssd_scrfd: {family: ssd, input: {range: 255, mean: [127.5, 127.5, 127.5], std: [128, 128, 128], fit: corner, pad: 0}}
  tensorflow:
    family: tensorflow
    input: &tensorflow {mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5], fit: stretch}
    signs: [{tensors: [detection_boxes]}, {tensors: [TFLite_Detection_PostProcess]}, {producer: tf2onnx}]
    runners_up: 3
    keeps_overlap: true
  tensorflow_api: {family: tensorflow, input: *tensorflow, signs: [{tensors: [detection_boxes, detection_classes]}]}
  # PaddleDetection's own programs for PicoDet's raw heads feed them as NanoDet's do.
  nanodet:
    family: nanodet
    input: {channel_order: bgr, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], pad: 0}
    fit_varies: true
  nanodet_plus:
    family: nanodet
    input: {channel_order: bgr, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], fit: stretch}
  paddle: {family: paddle, input: *imagenet, signs: [{producer: Paddle}, {tensors: [scale_factor]}], runners_up: 3}

# The likeliest form comes first, and takes the first of its `families` that is recognised. With none recognised, a
# form is used only if its boxes are seen to follow the picture. Anchors are those of the family's COCO configuration.
forms:
  # One score and a class number in each row of a grid. DeepStream-Yolo has had all three.
  - families: &deepstream [paddle, deepstream_yolox, deepstream]
    head: {tensors: [{columns: [boxes, score, class]}], layout: boxes_first, activation: none}
  - families: *deepstream
    head: {tensors: [{columns: [boxes]}, {columns: [score]}, {columns: [class]}], activation: none}
  - families: *deepstream
    head: {tensors: [{columns: [boxes, score, class, objectness]}], layout: boxes_first, activation: none}

  # Finished lists.
  - families: [tensorflow_api]
    head:
      tensors: [{columns: [boxes]}, {columns: [score]}, {columns: [class]}]
      <<: &list {strides: [], layout: boxes_first, activation: none, nms: false}
      coding: corners
      unit: fractions
      y_first: true
      first_class: 1
  - families: [rtdetr_attention, rtdetr]
    head: {tensors: [{columns: [boxes]}, {columns: [score]}, {columns: [class]}], <<: *list}
  - families: &lists [rtdetr_deformable, nms_free]
    head: {tensors: [{columns: [boxes, score, class]}], <<: *list}
  - families: [rtdetr_deformable, paddle, nms_free]
    head: {tensors: [{columns: [class, score, boxes]}], <<: *list}
  - families: *lists
    head: {tensors: [{columns: [boxes, score]}, {columns: [class]}], <<: *list}
  - families: [nms_free_with_more]
    head: {tensors: [{columns: [boxes, score, class, rest]}], <<: *list}

  # Grids whose boxes the graph decodes.
  - families: [yolov8_with_more]
    head: {tensors: [{columns: [boxes, scores, rest]}], layout: boxes_last, activation: none}
  - families: [yolov5_with_more]
    head: {tensors: [{columns: [boxes, objectness, scores, rest]}], activation: none}
  - families: [paddle, yolov8]
    head: {tensors: [{columns: [boxes, scores]}], anchors_per_cell: [1], layout: boxes_last, activation: none}
  - families: &anchor_based [yolov7, yolov5_silu, yolov4, yolov7_tiny, yolov3, yolov5]
    head: {tensors: &with_objectness [{columns: [boxes, objectness, scores]}], anchors_per_cell: [3], activation: none}
  - families: &anchor_free [paddle, yolox_decoded, yolov6, yolov5]
    head: {tensors: *with_objectness, anchors_per_cell: [1], activation: none}
  - families: [paddle, yolov8]
    head: {tensors: [{columns: [boxes, scores]}], activation: none}
  - families: *anchor_free
    head: {tensors: &three_apart [{columns: [boxes]}, {columns: [objectness]}, {columns: [scores]}], activation: none}
  - families: [paddle, yolov7, yolov5_silu, yolov4, yolov7_tiny, yolov3, yolov5]
    head: {tensors: &two_apart [{columns: [boxes]}, {columns: [scores]}], anchors_per_cell: [3], activation: none}
  - families: [paddle, yolox_decoded, yolov8]
    head: {tensors: *two_apart, anchors_per_cell: [1], activation: none}

  # Queries, which give each object once.
  - families: [detr]
    head:
      tensors: [{columns: [boxes]}, {columns: [scores, background]}]
      <<: &queries {strides: [], layout: boxes_first, coding: centre, unit: fractions, y_first: false, nms: false}
  - families: &transformers [rfdetr, rtdetr_attention, rtdetr]
    head: {tensors: *two_apart, <<: *queries}
  - families: *transformers
    head: {tensors: [{columns: [boxes, scores]}], <<: *queries}

  # SSD and its kin, whose boxes the graph decodes from priors of any number.
  - families: &prior_based [paddle, tensorflow, ssd]
    head: {tensors: [{columns: [boxes]}, {columns: [background, scores]}], strides: []}
  - families: *prior_based
    head: {tensors: *two_apart, strides: []}

  # Raw heads without anchors.
  - families: [yolox]
    head: {tensors: *with_objectness, coding: cells}
  - families: [yolox]
    head: {tensors: *three_apart, coding: cells}
  - families: [yolov8_with_more]
    head: {tensors: [{columns: [boxes, scores, rest]}], coding: distances, bins: 16}
  - families: [yolov8]
    head: {tensors: [{columns: [boxes, scores]}], coding: distances, bins: 16}
  - families: [yolov8]
    head: {tensors: *two_apart, coding: distances, bins: 16}
  - families: [nanodet]
    head: {tensors: *two_apart, coding: distances, bins: 8}
  - families: [nanodet_plus]
    head: {tensors: &scores_first [{columns: [scores, boxes]}], coding: distances, bins: 8, cell_centre: 0}
  - families: [nanodet]
    head: {tensors: *scores_first, coding: distances, bins: 8, cell_centre: 0.5}
  - families: [paddle, yolov6]
    head: {tensors: *two_apart, coding: distances, bins: 17}
  - families: [yolov6]
    head: {tensors: *two_apart, coding: distances, bins: 1}
  - families: [yolov6]
    head: {tensors: *scores_first, coding: distances, bins: 1}
  - families: [ssd_scrfd]
    head:
      {tensors: *two_apart, anchors_per_cell: [2], anchor_order: by_cell, coding: distances, bins: 1, cell_centre: 0}
  - families: []
    head: {tensors: [{columns: [boxes, scores]}], coding: distances, bins: 1}

  # Raw heads with anchors.
  - families: [yolov7]
    head:
      <<: &three_heads {tensors: *with_objectness, strides: [8, 16, 32], anchors_per_cell: [3]}
      coding: yolov5
      anchors: &yolov4_anchors
        [[12, 16], [19, 36], [40, 28], [36, 75], [76, 55], [72, 146], [142, 110], [192, 243], [459, 401]]
  - families: [yolov7]
    head: {<<: *three_heads, coding: yolov5_activated, anchors: *yolov4_anchors}
  - families: [yolov5_silu, yolov7_tiny]
    head:
      <<: *three_heads
      coding: yolov5
      anchors: &yolov3_anchors
        [[10, 13], [16, 30], [33, 23], [30, 61], [62, 45], [59, 119], [116, 90], [156, 198], [373, 326]]
  - families: [yolov4]
    head: {<<: *three_heads, coding: darknet, scale_xy: [1.2, 1.1, 1.05], anchors: *yolov4_anchors}
  - families: [yolov3]
    head: {<<: *three_heads, coding: darknet, anchors: *yolov3_anchors}
  - families: [yolov5]
    head: {<<: *three_heads, coding: yolov5, anchors: *yolov3_anchors}
  - families: [yolov7_tiny, yolov5]
    head: {<<: *three_heads, coding: yolov5_activated, anchors: *yolov3_anchors}
  # Both tiny configurations give their finer head anchors 1 to 3 of their six.
  - families: [yolov4]
    head:
      <<: &two_heads
        tensors: *with_objectness
        strides: [16, 32]
        anchors_per_cell: [3]
        anchors: [[23, 27], [37, 58], [81, 82], [81, 82], [135, 169], [344, 319]]
      coding: darknet
      scale_xy: [1.05]
  - families: [yolov3]
    head: {<<: *two_heads, coding: darknet}
  - families: [yolov5]
    head: {<<: *two_heads, coding: yolov5}
  - families: [yolov7, yolov5]
    head:
      tensors: *with_objectness
      strides: [8, 16, 32, 64]
      anchors_per_cell: [3]
      coding: yolov5
      anchors:
        [[19, 27], [44, 40], [38, 94], [96, 68], [86, 152], [180, 137], [140, 301], [303, 264], [238, 542],
         [436, 615], [739, 380], [925, 792]]
  - families: [fastestv2]
    head:
      tensors: [{columns: [boxes, boxes, boxes, objectness, objectness, objectness, scores]}]
      <<: &fastestv2
        strides: [16, 32]
        coding: yolov5_activated
        activation: none
        anchors: [[12.64, 19.39], [37.88, 51.48], [55.71, 138.31], [126.91, 78.23], [131.57, 214.55], [279.92, 258.87]]
  - families: [fastestv2]
    head:
      tensors: [{columns: [boxes, boxes, boxes]}, {columns: [objectness, objectness, objectness]}, {columns: [scores]}]
      <<: *fastestv2
  # Any other strides, with the anchors of the rig file or the metadata.
  - families: [yolov4, yolov3]
    head: {tensors: *with_objectness, anchors_per_cell: [3], coding: darknet}
  - families: [yolov7, yolov5]
    head: {tensors: *with_objectness, anchors_per_cell: [3], coding: yolov5}
  - families: [yolov7, yolov5]
    head: {tensors: *with_objectness, anchors_per_cell: [3], coding: yolov5_activated}
