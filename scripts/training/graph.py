"""An ONNX graph in a form that is easy to change: FP32 throughout, with every constant as an array."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from . import Refusal

# onnx2torch and TensorRT 8.5 both end at 17, and the decoding's operators have their present form from 11.
OLDEST_OPSET = 11
NEWEST_OPSET = 17
IR_VERSION = 8
CONVOLUTIONS = ("Conv", "ConvTranspose")


class Graph:
    """The nodes in running order, and the constants by name."""

    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        self.opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
        if not OLDEST_OPSET <= self.opset <= NEWEST_OPSET:
            raise Refusal(f"{path} has opset {self.opset}; export it with opset={NEWEST_OPSET}")
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}
        self.constants = {tensor.name: as_array(tensor) for tensor in model.graph.initializer}
        self.nodes: list[NodeProto] = []
        for node in model.graph.node:
            self._take(node)

    def _take(self, node: NodeProto) -> None:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            self.constants[node.output[0]] = as_array(node.attribute[0].t)
            return
        if node.op_type == "Identity" and node.input[0] in self.constants:
            self.constants[node.output[0]] = self.constants[node.input[0]]
            return
        if node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT16:
            node.attribute[0].i = TensorProto.FLOAT
        if node.op_type in CONVOLUTIONS:
            self._give_own_weights(node)
        self.nodes.append(node)

    def _give_own_weights(self, node: NodeProto) -> None:
        """Exporters share equal weights between layers, and training moves them apart."""
        if not all(name in self.constants for name in node.input[1:]):
            raise Refusal(f"the weights of `{node.name}` are computed or quantised; export the model in FP32 or FP16")
        for place in range(1, len(node.input)):
            node.input[place] = self.constant(self.constants[node.input[place]])
        if len(node.input) == 2 and node.op_type == "Conv":
            node.input.append(self.constant(np.zeros(len(self.constants[node.input[1]]))))

    def constant(self, values: ArrayLike, dtype: type = np.float32) -> str:
        """Adds a constant, and gives its name."""
        name = f"trained/constant_{len(self.constants)}"
        while name in self.constants:
            name += "_"
        self.constants[name] = np.array(values, dtype)
        return name

    def add(self, operator: str, *inputs: str | float, **attributes: Any) -> str:
        """Adds a node at the end, and gives the name of its output."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = f"decoding/{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], output, **attributes))
        return output

    def producer(self, tensor: str) -> NodeProto:
        return next(node for node in self.nodes if tensor in node.output)

    def readers(self, tensor: str) -> list[NodeProto]:
        return [node for node in self.nodes if tensor in node.input]

    def cut_at(self, outputs: list[str]) -> None:
        """Drops the nodes that those tensors are not computed from."""
        needed = set(outputs)
        kept = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(name for name in node.input if name)
                kept.append(node)
        self.nodes = kept[::-1]

    def as_model(self, source: onnx.ValueInfoProto, result: onnx.ValueInfoProto) -> onnx.ModelProto:
        used = {name for node in self.nodes for name in node.input}
        stored = [numpy_helper.from_array(values, name) for name, values in self.constants.items() if name in used]
        graph = helper.make_graph(self.nodes, "trained", [source], [result], stored)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="pitviper")
        helper.set_model_props(model, self.metadata)
        return model


def as_array(tensor: TensorProto) -> NDArray[Any]:
    values = numpy_helper.to_array(tensor)
    return values.astype(np.float32) if values.dtype == np.float16 else values
