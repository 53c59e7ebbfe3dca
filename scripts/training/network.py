"""Runs the new graph in PyTorch, and puts the trained weights back. Nothing else in the graph changes."""

import copy
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
import onnx2torch
import torch
from torch import Tensor
from torchvision.ops import box_convert

from . import Refusal
from .decoding import BOX_VALUES
from .graph import CONVOLUTIONS
from .surgery import Student

READERS_OF_SHAPES = ("OnnxReshape", "OnnxResize", "OnnxSlice", "OnnxSplit13")


@dataclass
class Predictions:
    """For each picture and row: a box by its edges in pixels, and each class's score as pitviper gives it."""

    boxes: Tensor
    scores: Tensor


class Network:
    """A student on a device. Only its convolutions learn."""

    def __init__(self, student: Student, device: torch.device) -> None:
        self.student = student
        self.device = device
        # onnx2torch slices with lists, which PyTorch warns of at every call.
        warnings.filterwarnings("ignore", module="onnx2torch")
        try:
            module = onnx2torch.convert(for_any_batch(student), attach_onnx_mapping=True)
            self.module = module.to(device, memory_format=torch.channels_last).eval()
            keep_shapes_on_the_cpu(self.module)
            self._check_batches()
        except (NotImplementedError, RuntimeError, KeyError) as error:
            fix = "export it at a fixed size, with opset=17 and simplify=True"
            raise Refusal(f"PyTorch cannot run this graph: {error}; {fix}") from error
        self.convolutions = self._find_convolutions()

    def _check_batches(self) -> None:
        model = self.student.model
        pictures = torch.rand(2, self.student.channels, model.height, model.width, device=self.device) * 255
        with torch.no_grad():
            together = self.predict(pictures).scores[1]
            alone = self.predict(pictures[1:]).scores[0]
        if not torch.allclose(together, alone, atol=0.01):
            raise RuntimeError("it mixes up the pictures of a batch")

    def _find_convolutions(self) -> dict[str, Any]:
        """By the name of each one's output."""
        found = {}
        for layer in self.module.children():
            for inner in layer.modules():
                if isinstance(inner, (torch.nn.Conv2d, torch.nn.ConvTranspose2d)):
                    found[layer.onnx_mapping.outputs[0]] = inner
        return found

    def predict(self, pictures: Tensor) -> Predictions:
        """`pictures` has levels from 0 to 255, in red, green, blue and perhaps infrared."""
        table = self.module(self._fed(pictures))
        if self.student.has_objectness:
            scores = table[..., BOX_VALUES : BOX_VALUES + 1] * table[..., BOX_VALUES + 1 :]
        else:
            table = table.transpose(1, 2)
            scores = table[..., BOX_VALUES:]
        return Predictions(box_convert(table[..., :BOX_VALUES], "cxcywh", "xyxy"), scores)

    def _fed(self, pictures: Tensor) -> Tensor:
        feed = self.student.model.feed
        colours = [2, 1, 0] if feed.channel_order == "bgr" and self.student.channels > 1 else [0, 1, 2]
        order = [*colours, 3][: self.student.channels]
        # pitviper normalises a single channel, and the infrared one, as it does red.
        mean = pictures.new_tensor([*feed.mean, feed.mean[0]])[order, None, None]
        std = pictures.new_tensor([*feed.std, feed.std[0]])[order, None, None]
        return (pictures[:, order] * (feed.range / 255) - mean) / std

    def as_onnx(self) -> onnx.ModelProto:
        graph = self.student.graph
        for node in graph.nodes:
            if node.op_type in CONVOLUTIONS and node.output[0] in self.convolutions:
                layer = self.convolutions[node.output[0]]
                for name, values in zip(node.input[1:], [layer.weight, layer.bias]):
                    graph.constants[name] = values.detach().cpu().numpy()
        return self.student.as_onnx()


def keep_shapes_on_the_cpu(module: Any) -> None:
    """onnx2torch reads these operators' constants at every call, and reading from a GPU waits for all its work."""
    for node in module.graph.nodes:
        if node.op == "call_module" and type(module.get_submodule(node.target)).__name__ in READERS_OF_SHAPES:
            for constant in node.all_input_nodes[1:]:
                if constant.op == "get_attr":
                    name = constant.target.removeprefix("initializers.")
                    setattr(module.initializers, name, getattr(module.initializers, name).cpu())


def for_any_batch(student: Student) -> onnx.ModelProto:
    """An export reshapes to a batch of 1. A 0 in that place keeps the size that comes."""
    graph = copy.deepcopy(student.graph)
    for node in graph.nodes:
        shape = graph.constants.get(node.input[1]) if node.op_type == "Reshape" else None
        if shape is not None and shape[0] == 1 and node.input[0] not in graph.constants:
            node.input[1] = graph.constant([0, *shape[1:]], np.int64)
            node.ClearField("attribute")
    return replace(student, graph=graph).as_onnx()
