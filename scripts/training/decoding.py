"""The end of the new graph, which turns head maps into boxes and scores. Training and the saved model share it."""

import numpy as np
from numpy.typing import NDArray

from .graph import Graph
from .model import Coding, Level, Model

OUTPUT = "output0"
BOX_VALUES = 4
# Tensors here are a batch of anchors by values by cells.
VALUES_AXIS = 2


def add_decoding(graph: Graph, model: Model, class_count: int) -> list[int]:
    """Gives the output's shape: that of YOLOv5's export with an objectness, and that of YOLOv8's without."""
    has_objectness = model.levels[0].objectness is not None
    columns = BOX_VALUES + has_objectness + class_count
    tables = [level_table(graph, model, level, columns) for level in model.levels]
    rows = len(row_centres(model))
    table = graph.add("Concat", *tables, axis=1)
    if not has_objectness:
        table = graph.add("Transpose", table, perm=[0, 2, 1])
    graph.producer(table).output[0] = OUTPUT
    return [1, rows, columns] if has_objectness else [1, columns, rows]


def cells_of(model: Model, level: Level) -> NDArray[np.float32]:
    """The column and the row of each cell, as 2 by cells."""
    across = np.arange(model.width // level.stride, dtype=np.float32)
    down = np.arange(model.height // level.stride, dtype=np.float32)
    return np.stack(np.meshgrid(across, down)).reshape(2, -1)


def row_centres(model: Model) -> NDArray[np.float32]:
    """For each of the output's rows: the x and the y of its cell's centre, and the cell's side, in pixels."""
    tables = []
    for level in model.levels:
        centres = (cells_of(model, level).T + 0.5) * level.stride
        with_side = np.pad(centres, [(0, 0), (0, 1)], constant_values=level.stride)
        tables.append(np.tile(with_side, (level.rows_per_cell, 1)))
    return np.concatenate(tables).astype(np.float32)


def level_table(graph: Graph, model: Model, level: Level, columns: int) -> str:
    """A row for each of the level's predictions: the centre and the size in pixels, and then the probabilities."""
    cells = cells_of(model, level)
    cell_count = cells.shape[1]

    def by_anchor(name: str) -> str:
        return reshape(graph, name, [1, level.rows_per_cell, -1, cell_count])

    if level.is_joined:
        values = by_anchor(level.boxes.map)
        raw_boxes = part(graph, values, 0, BOX_VALUES)
        logits = [part(graph, values, BOX_VALUES, columns)]
    else:
        raw_boxes = by_anchor(level.boxes.map)
        logits = [by_anchor(channel.map) for channel in (level.objectness, level.scores) if channel]

    decode = {Coding.ANCHORS: from_anchors, Coding.CELLS: from_cells, Coding.DISTANCES: from_distances}[level.coding]
    boxes = decode(graph, raw_boxes, level, cells)
    probabilities = [graph.add("Sigmoid", name) for name in logits]
    joined = graph.add("Concat", *boxes, *probabilities, axis=VALUES_AXIS)
    return reshape(graph, graph.add("Transpose", joined, perm=[0, 1, 3, 2]), [1, -1, columns])


def from_anchors(graph: Graph, raw: str, level: Level, cells: NDArray[np.float32]) -> list[str]:
    doubled = graph.add("Mul", graph.add("Sigmoid", raw), 2.0)
    centre = graph.add("Add", part(graph, doubled, 0, 2), graph.constant(cells - 0.5))
    root = part(graph, doubled, 2, 4)
    anchors = graph.constant(np.reshape(level.anchors, (1, -1, 2, 1)))
    return [graph.add("Mul", centre, float(level.stride)), graph.add("Mul", graph.add("Mul", root, root), anchors)]


def from_cells(graph: Graph, raw: str, level: Level, cells: NDArray[np.float32]) -> list[str]:
    centre = graph.add("Add", part(graph, raw, 0, 2), graph.constant(cells))
    size = graph.add("Exp", part(graph, raw, 2, 4))
    return [graph.add("Mul", name, float(level.stride)) for name in (centre, size)]


def from_distances(graph: Graph, raw: str, level: Level, cells: NDArray[np.float32]) -> list[str]:
    distances = raw if level.bins == 1 else mean_bin(graph, raw, level.bins, cells.shape[1])
    before = part(graph, distances, 0, 2)
    after = part(graph, distances, 2, 4)
    offset = graph.add("Mul", graph.add("Sub", after, before), 0.5)
    centre = graph.add("Add", offset, graph.constant(cells + 0.5))
    size = graph.add("Add", before, after)
    return [graph.add("Mul", name, float(level.stride)) for name in (centre, size)]


def mean_bin(graph: Graph, raw: str, bins: int, cell_count: int) -> str:
    # Softmax on the last axis, and ReduceMean with an attribute, mean the same in every opset that is read.
    bins_last = graph.add("Transpose", reshape(graph, raw, [1, BOX_VALUES, bins, cell_count]), perm=[0, 1, 3, 2])
    weighted = graph.add("Mul", graph.add("Softmax", bins_last, axis=3), graph.constant(np.arange(bins) * bins))
    return reshape(graph, graph.add("ReduceMean", weighted, axes=[3]), [1, 1, BOX_VALUES, cell_count])


def reshape(graph: Graph, name: str, shape: list[int]) -> str:
    return graph.add("Reshape", name, graph.constant(shape, np.int64))


def part(graph: Graph, name: str, start: int, end: int) -> str:
    return graph.add("Slice", name, *(graph.constant([value], np.int64) for value in (start, end, VALUES_AXIS)))
