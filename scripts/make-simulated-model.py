#!/usr/bin/env python3
"""Make the simulated rig's detector, which knows that scene and nothing else.

It is built by hand, not trained. It marks what is much darker than the picture's mean, which people and cars are by
day and in the inverted thermal picture, and takes each box from the mark's moments in a window around a grid cell.
Its output has the layout of YOLOv8. Needs `onnx` and `numpy`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

WIDTH, HEIGHT = 320, 256
# For each stride: the class it finds, that class's size in input pixels, and the window around each cell.
HEADS = {8: ("person", (13.0, 38.0), (32, 56)), 16: ("car", (46.0, 19.0), (80, 48))}
NAMES = [name for name, _, _ in HEADS.values()]

nodes: list[onnx.NodeProto] = []
weights: list[TensorProto] = []


def constant(values: ArrayLike, dtype: type = np.float32) -> str:
    weights.append(numpy_helper.from_array(np.asarray(values, dtype), f"c{len(weights)}"))
    return str(weights[-1].name)


def op(kind: str, *inputs: str | float, **attributes: Any) -> str:
    names = [value if isinstance(value, str) else constant(value) for value in inputs]
    nodes.append(helper.make_node(kind, names, [f"t{len(nodes)}"], f"{kind}_{len(nodes)}", **attributes))
    return str(nodes[-1].output[0])


def ramp(value: str) -> str:
    return op("Clip", value, 0.0, 1.0)


def head(mark: str, stride: int) -> str:
    """Rows of centre, size and class scores for one stride. `mark` has half the input's resolution."""
    name, size, window = HEADS[stride]
    # Offsets in units of the expected size keep every sum small enough for FP16.
    x, y = np.meshgrid(*((np.arange(side // 2) * 2 + 1 - side / 2) / unit for side, unit in zip(window, size)))
    pads = [(side - stride) // 4 for side in reversed(window)] * 2

    def total(*kernels: ArrayLike) -> str:
        stacked = np.stack(kernels)[:, None] * 4 / (size[0] * size[1])
        return op("Conv", mark, constant(stacked), strides=[stride // 2] * 2, pads=pads)

    mass = op("Add", total(np.ones_like(x)), 0.01)
    centre = op("Div", total(x, y), mass)
    variance = op("Sub", op("Div", total(x * x, y * y), mass), op("Mul", centre, centre))
    extent = op("Sqrt", op("Mul", op("Max", variance, 0.001), 12.0))
    unit = constant(np.reshape(size, (1, 2, 1, 1)))
    cells = np.stack(np.meshgrid(np.arange(WIDTH // stride), np.arange(HEIGHT // stride)))[None]
    offset = op("Mul", centre, unit)

    def badness(error: str, scale: float) -> str:
        scaled = op("Div", error, scale)
        return op("ReduceSum", op("Mul", scaled, scaled), axes=[1])

    misfit = op("Add", badness(op("Sub", extent, 1.0), 0.35), badness(offset, 1.5 * stride))
    score = op("Mul", op("Exp", op("Neg", misfit)), ramp(op("Mul", op("Sub", mass, 0.4), 3.0)))
    scores = op("Mul", score, constant(np.reshape([0.95 * (name == other) for other in NAMES], (1, -1, 1, 1))))
    place = op("Add", offset, constant((cells + 0.5) * stride))
    rows = op("Concat", place, op("Mul", op("Mul", extent, unit), 1.07), scores, axis=1)
    return op("Reshape", rows, constant([1, 4 + len(NAMES), -1], np.int64))


def main() -> None:
    grey = op("Conv", "images", constant(np.full((1, 3, 2, 2), 1 / 12)), strides=[2, 2])
    mean = op("GlobalAveragePool", grey)
    dark = ramp(op("Mul", op("Sub", 0.55, op("Div", grey, op("Add", mean, 0.01))), 5.0))
    mark = op("Mul", dark, ramp(op("Mul", op("Sub", mean, 0.2), 10.0)))
    coarsest = constant(np.zeros((1, 4 + len(NAMES), WIDTH * HEIGHT // 32**2)))
    nodes.append(helper.make_node("Concat", [head(mark, 8), head(mark, 16), coarsest], ["output0"], "Output", axis=2))
    rows = sum(WIDTH * HEIGHT // stride**2 for stride in (8, 16, 32))
    graph = helper.make_graph(
        nodes,
        "simulated-rig",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, HEIGHT, WIDTH])],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, [1, 4 + len(NAMES), rows])],
        weights,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 12)], ir_version=7)
    warning = "this model knows only pitviper's simulated scene, and finds nothing real"
    helper.set_model_props(model, {"names": str(dict(enumerate(NAMES))), "warning": warning})
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, Path(__file__).parent.parent / "src/capture/simulated/detector.onnx")


if __name__ == "__main__":
    main()
