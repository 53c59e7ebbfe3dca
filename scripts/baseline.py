#!/usr/bin/env python3
"""Time what a user would write in place of pitviper, for comparison with `pitviper bench`.

For each camera: OpenCV converts and letterboxes, PyTorch uploads and normalises, the engine runs by a plain
`enqueueV3`, and torchvision's NMS finishes. The result is the sum of parts. The engine's part is the one that `bench`
timed, because TensorRT 8.5 has no Python module for current Pythons. Fusing the two lists is left out.
It reads YOLOv5 and YOLOX outputs, and needs a GPU, PyTorch, torchvision, OpenCV and ONNX Runtime.

    pitviper bench --config rig.yaml --json --visible V.jpg --infrared I.jpg >bench.json
    scripts/baseline.py bench.json model.onnx V.jpg I.jpg
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
import torch
import torchvision

RUNS = 400


def median_ms(work: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[RUNS // 10 :])


def camera_frames(visible: str, infrared: str) -> dict[str, Callable[[], Any]]:
    """For each camera, the conversion of a frame like the benchmark's to BGR."""
    planar = cv2.cvtColor(cv2.resize(cv2.imread(visible), (1920, 1080)), cv2.COLOR_BGR2YUV_I420)
    nv12 = np.concatenate([planar[:1080], planar[1080:].reshape(2, -1).T.reshape(540, 1920)])
    thermal = 28315 + 12 * cv2.resize(cv2.imread(infrared, cv2.IMREAD_GRAYSCALE), (640, 512)).astype(np.uint16)
    return {
        "visible": lambda: cv2.cvtColor(nv12, cv2.COLOR_YUV2BGR_NV12),
        "infrared": lambda: cv2.cvtColor(
            255 - cv2.normalize(thermal, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U), cv2.COLOR_GRAY2BGR
        ),
    }


def preprocess(convert: Callable[[], Any], side: int, yolox: bool) -> Any:
    picture = convert()
    scale = side / max(picture.shape[:2])
    picture = cv2.resize(picture, None, fx=scale, fy=scale)
    down, across = side - picture.shape[0], side - picture.shape[1]
    top, left = (0, 0) if yolox else (down // 2, across // 2)
    picture = cv2.copyMakeBorder(picture, top, down - top, left, across - left, cv2.BORDER_CONSTANT, value=(114,) * 3)
    planes = np.ascontiguousarray((picture if yolox else picture[..., ::-1]).transpose(2, 0, 1))
    tensor = torch.from_numpy(planes).cuda()[None]
    return tensor.float() if yolox else tensor.half() / 255


def postprocess(output: Any, grid: Any) -> Any:
    rows = output[0].float()
    if grid is not None:
        rows = torch.cat([(rows[:, :2] + grid[:, :2]) * grid[:, 2:], rows[:, 2:4].exp() * grid[:, 2:], rows[:, 4:]], 1)
    rows = rows[rows[:, 4] > 0.25]
    scores, classes = (rows[:, 5:] * rows[:, 4:5]).max(1)
    boxes = torchvision.ops.box_convert(rows[:, :4], "cxcywh", "xyxy")
    found = torch.cat([boxes, scores[:, None], classes[:, None]], 1)[scores > 0.25]
    return found[torchvision.ops.batched_nms(found[:, :4], found[:, 4], found[:, 5], 0.45)].cpu()


def main() -> None:
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    bench, session = json.loads(Path(sys.argv[1]).read_text()), onnxruntime.InferenceSession(sys.argv[2])
    name, side, yolox = (
        session.get_inputs()[0].name,
        session.get_inputs()[0].shape[3],
        bench["model"]["family"] == "yolox",
    )
    cells = [(x, y, stride) for stride in (8, 16, 32) for y in range(side // stride) for x in range(side // stride)]
    grid = torch.tensor(cells).cuda() if yolox else None
    parts = {}
    for camera, convert in camera_frames(sys.argv[3], sys.argv[4]).items():
        output = session.run(None, {name: preprocess(convert, side, yolox).cpu().numpy()})[0]
        parts[f"{camera}_preprocess"] = median_ms(partial(preprocess, convert, side, yolox))
        parts[f"{camera}_engine"] = bench["engine_without_graph_ms"]["p50"]
        parts[f"{camera}_postprocess"] = median_ms(partial(postprocess, torch.from_numpy(output).cuda(), grid))
    total = sum(parts.values())
    print(json.dumps({"parts_ms": parts, "pair_ms": total, "speedup": total / bench["pair_ms"]["p50"]}))


if __name__ == "__main__":
    main()
