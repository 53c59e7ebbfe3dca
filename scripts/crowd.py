#!/usr/bin/env python3
"""Show how time and memory grow with the number of candidates, detections and tracks.

Each row is `pitviper bench` on the CPU, with a generated model that finds the same crowd in every picture. Boxes shrink
as the crowd grows, so that each overlaps a few others. The last two rows are the worst cases: more than the caps, and
boxes so large that all of them overlap. Needs `onnx` and `numpy`.

    scripts/crowd.py target/release/pitviper
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE, ROWS, CLASSES = 640, 8400, 8
# Objects, candidates for each, and a box's side as a share of the distance between objects.
CROWDS = [(10, 8, 0.9), (100, 8, 0.9), (1000, 8, 0.9), (2100, 4, 0.9), (2100, 4, 15.0)]
RIG = f"""
cameras: {{visible: {{source: 'simulated://'}}, infrared: {{source: 'simulated://'}}}}
model:
  path: crowd.onnx
  backend: cpu
  labels: {[f"kind{index}" for index in range(CLASSES)]}
  input: {{fit: stretch}}
zones: [{{name: yard, polygon: [[0, 500], [1900, 500], [1900, 1080], [0, 1080]]}}]
lines: [{{name: gate, from: [960, 1080], to: [960, 0]}}]
"""


def model(objects: int, each: int, size: float) -> onnx.ModelProto:
    """In the layout of YOLOv8."""
    random, across = np.random.default_rng(0), int(np.ceil(objects**0.5))
    spacing, index = SIDE / across, np.arange(objects * each)
    owner = index // each
    centres = (np.stack([owner % across, owner // across]) + random.uniform(0.3, 0.7, (2, objects))[:, owner]) * spacing
    rows = np.zeros((4 + CLASSES, ROWS), np.float32)
    rows[:4] = 10
    rows[:2, index] = centres + random.uniform(-0.03, 0.03, centres.shape) * spacing
    rows[2:4, index] = size * spacing * random.uniform(0.7, 1.3, (2, objects))[:, owner]
    rows[4 + random.integers(CLASSES, size=objects)[owner], index] = random.uniform(0.3, 0.9, len(index))
    graph = helper.make_graph(
        [
            helper.make_node("ReduceMin", ["images"], ["least"], keepdims=0),
            helper.make_node("Mul", ["least", "tiny"], ["nothing"]),
            helper.make_node("Add", ["rows", "nothing"], ["output"]),
        ],
        "crowd",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, [1, *rows.shape])],
        [numpy_helper.from_array(rows[None], "rows"), numpy_helper.from_array(np.array(1e-9, np.float32), "tiny")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def bench(binary: str, crowd: onnx.ModelProto) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(crowd, Path(folder, "crowd.onnx"))
        Path(folder, "rig.yaml").write_text(RIG)
        command = [binary, "bench", "--json", "--seconds", "3", "--config", f"{folder}/rig.yaml"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("candidates  detections  tracks  over_cap  postprocess_ms  fusion_ms  json_ms  memory_mb")
    for objects, each, size in CROWDS:
        report = bench(sys.argv[1], model(objects, each, size))
        stages = {stage: times["p50"] for stage, times in report["stage_ms"].items()}
        print(
            f"{objects * each:10}  {report['detections_per_pair']:10.0f}  {report['tracks_per_pair']:6.0f}  "
            f"{report['over_cap_per_pair']:8.0f}  "
            f"{stages['postprocess']:14.3f}  {stages['fusion']:9.3f}  {report['json_ms']['p50']:7.3f}  "
            f"{report['memory_mb']:9.1f}"
        )


if __name__ == "__main__":
    main()
