"""Gives a model the labels' classes and a fourth channel, and keeps what it has learnt."""

import json
from dataclasses import asdict, dataclass

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

from . import Refusal
from .decoding import BOX_VALUES, OUTPUT, add_decoding
from .graph import Graph
from .model import Feed, Level, Model

# The version of the `pitviper` entry in the metadata.
VERSION = 1
KEPT_METADATA = ("author", "license")
# The operators that may stand before the first convolution. YOLOX's only sort the pixels.
PIXEL_MOVERS = ("Slice", "Concat", "Cast", "Identity")


@dataclass
class Student:
    """The graph that is trained and saved. Its one output has a box and scores for each prediction."""

    graph: Graph
    model: Model
    classes: list[str]
    channels: int
    output_shape: list[int]

    @property
    def has_objectness(self) -> bool:
        return self.model.levels[0].objectness is not None

    def as_onnx(self) -> onnx.ModelProto:
        shape = [1, self.channels, self.model.height, self.model.width]
        source = helper.make_tensor_value_info(self.model.input, TensorProto.FLOAT, shape)
        return self.graph.as_model(source, helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, self.output_shape))


def make_student(model: Model, classes: list[str], is_for_infrared: bool, infrared_share: float) -> Student:
    """`infrared_share` is how much of a four-channel network's first layer starts on the new channel."""
    graph = Graph(model.path)
    parts = [part for level in model.levels for part in (level.boxes, level.objectness, level.scores) if part]
    graph.cut_at([part.map for part in parts])

    sources = [model.numbers_of(name) for name in classes]
    for level in model.levels:
        choose_classes(graph, level, sources)
    channels = model.channels if is_for_infrared else 4
    if channels != model.channels:
        add_infrared_channel(graph, model, infrared_share)

    student = Student(graph, model, classes, channels, add_decoding(graph, model, len(classes)))
    graph.metadata = {key: value for key, value in graph.metadata.items() if key in KEPT_METADATA}
    graph.metadata["names"] = json.dumps(classes, ensure_ascii=False)
    graph.metadata["pitviper"] = json.dumps(statement(student, "hot_dark" if is_for_infrared else "hot_bright"))
    return student


def statement(student: Student, thermal: str) -> dict[str, object]:
    """How pitviper is to feed and read the model, so that the rig file needs nothing but its path."""
    levels = student.model.levels
    columns = ["boxes", "objectness", "scores"] if student.has_objectness else ["boxes", "scores"]
    head = {
        "tensors": [{"names": [OUTPUT], "columns": columns}],
        "layout": "boxes_first" if student.has_objectness else "boxes_last",
        "strides": [level.stride for level in levels],
        "anchors_per_cell": [levels[0].rows_per_cell],
        "coding": "centre",
        "unit": "pixels",
        "y_first": False,
        "activation": "none",
        "nms": True,
    }
    family = levels[0].coding.value
    return {"version": VERSION, "family": family, "input": asdict(student.model.feed), "head": head, "thermal": thermal}


def choose_classes(graph: Graph, level: Level, sources: list[list[int]]) -> None:
    """Each class starts as the mean of its `sources`, which are class numbers, or of all classes if it has none."""
    rows = [[level.scores.first + number for number in source or range(level.class_count)] for source in sources]
    if level.is_joined:
        rows = [[channel] for channel in range(BOX_VALUES + 1)] + rows
        starts = [anchor * level.channels_per_anchor for anchor in range(level.rows_per_cell)]
        rows = [[start + channel for channel in row] for start in starts for row in rows]
    mix_channels(graph, level.scores.map, rows)


def mix_channels(graph: Graph, tensor: str, rows: list[list[int]]) -> None:
    """Makes each channel of a head map the mean of the old ones in its row."""

    def mixed(values: NDArray[np.float32], axis: int) -> NDArray[np.float32]:
        return np.stack([np.take(values, row, axis).mean(axis) for row in rows], axis)

    node = graph.producer(tensor)
    while node.op_type != "Conv":
        # YOLOv7 scales each channel after the convolution.
        place = 0 if node.input[0] in graph.constants else 1
        node.input[place] = graph.constant(mixed(graph.constants[node.input[place]], -3))
        node = graph.producer(node.input[1 - place])
    for name in node.input[1:]:
        graph.constants[name] = mixed(graph.constants[name], 0)


def add_infrared_channel(graph: Graph, model: Model, share: float) -> None:
    """The network starts out seeing the visible picture mixed with the infrared one, in which hot things are dark."""
    for node in first_convolutions(graph, model.input):
        weights = graph.constants[node.input[1]]
        outputs, _, height, width = weights.shape
        colours = weights.reshape(outputs, -1, 3, height, width)
        grey = share * colours.sum(axis=2, keepdims=True)
        widened = np.concatenate([(1 - share) * colours, -grey], axis=2)
        graph.constants[node.input[1]] = widened.reshape(outputs, -1, height, width)
        inversion = grey.sum(axis=(1, 2, 3, 4)) * black_plus_white(model.feed)
        graph.constants[node.input[2]] = (graph.constants[node.input[2]] + inversion).astype(np.float32)


def black_plus_white(feed: Feed) -> float:
    return (feed.range - 2 * feed.mean[0]) / feed.std[0]


def first_convolutions(graph: Graph, source: str) -> list[NodeProto]:
    found = {}
    pending = [source]
    while pending:
        for node in graph.readers(pending.pop()):
            if node.op_type in PIXEL_MOVERS:
                pending.extend(node.output)
            elif node.op_type == "Conv" and graph.constants[node.input[1]].shape[1] % 3 == 0:
                found[node.output[0]] = node
            elif node.op_type != "Shape":
                raise Refusal(
                    f"a fourth channel cannot be added, because the picture first goes to a {node.op_type} and not to "
                    "a convolution of three channels; start from the plain export, or train with --infrared"
                )
    return list(found.values())
