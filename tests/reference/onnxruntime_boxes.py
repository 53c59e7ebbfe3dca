"""Detect in a folder with ONNX Runtime and OpenCV, as each family's own code does. Usage: MODEL FOLDER."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
side = session.get_inputs()[0].shape[3]
yolox = "yolox" in Path(sys.argv[1]).name
cells = np.array([(x, y, s) for s in (8, 16, 32) for y in range(side // s) for x in range(side // s)])

for path in sorted(Path(sys.argv[2]).iterdir()):
    picture = cv2.imread(str(path))
    height, width = picture.shape[:2]
    scale = side / max(height, width)
    small = cv2.resize(picture, (round(width * scale), round(height * scale)))
    top, left = (0, 0) if yolox else ((side - small.shape[0]) // 2, (side - small.shape[1]) // 2)
    padded = np.full((side, side, 3), 114, np.uint8)
    padded[top : top + small.shape[0], left : left + small.shape[1]] = small
    tensor = padded.astype(np.float32) if yolox else (padded[..., ::-1] / 255).astype(np.float16)
    rows = session.run(None, {"images": tensor.transpose(2, 0, 1)[None]})[0][0].astype(np.float64)
    if yolox:
        rows[:, :2] = (rows[:, :2] + cells[:, :2]) * cells[:, 2:]
        rows[:, 2:4] = np.exp(rows[:, 2:4]) * cells[:, 2:]
    scores, classes = (rows[:, 5:] * rows[:, 4:5]).max(1), rows[:, 5:].argmax(1)
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2 - [left, top], rows[:, 2:4]]) / scale
    found = []
    for row in cv2.dnn.NMSBoxesBatched(boxes.tolist(), scores.tolist(), classes.tolist(), 0.25, 0.45):
        x, y, w, h = boxes[row]
        box = np.clip([x, y, x + w, y + h], 0, [width, height, width, height])
        found.append({"label": str(classes[row]), "box": box.tolist()})
    print(json.dumps({"detections": found}))
