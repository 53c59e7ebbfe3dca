"""What pitviper has found out about a model: how it is fed, and how its head maps are read."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from . import Refusal

# The grey of the padding, and of a camera that is lost.
PAD = 114


class Coding(Enum):
    """What a prediction's box values mean. Each value is the family that is known for it."""

    ANCHORS = "yolov5"
    CELLS = "yolox"
    DISTANCES = "yolov8"


@dataclass(frozen=True)
class Channel:
    """Where a part of each prediction starts: in which map, and at which of its channels."""

    map: str
    first: int


@dataclass(frozen=True)
class Level:
    """The predictions of one stride."""

    stride: int
    coding: Coding
    # Width and height in pixels. Without anchors a cell has one prediction.
    anchors: list[list[float]]
    # From a cell's channels for one anchor to those for the next.
    channels_per_anchor: int
    # Each side's distance is the mean of a softmax over this many channels; 1 for a plain number.
    bins: int
    boxes: Channel
    objectness: Channel | None
    scores: Channel
    class_count: int

    @property
    def rows_per_cell(self) -> int:
        return len(self.anchors) or 1

    @property
    def is_joined(self) -> bool:
        """Whether one map holds the box, the objectness and the classes of each anchor in turn."""
        return self.boxes.map == self.scores.map


@dataclass(frozen=True)
class Feed:
    """In the words of the rig file's `model.input`. A level becomes `(level / 255 * range - mean) / std`."""

    channel_order: str
    range: float
    mean: list[float]
    std: list[float]
    fit: str
    pad: float = PAD


@dataclass(frozen=True)
class Model:
    """A model that can be trained."""

    path: Path
    input: str
    channels: int
    width: int
    height: int
    feed: Feed
    levels: list[Level]
    classes: list[str]
    # For each class, its name after the rig's `merge`.
    reported_as: list[str]

    def numbers_of(self, label: str) -> list[int]:
        """The class of that name, else those that the rig merges under it."""

        def among(names: list[str]) -> list[int]:
            return [number for number, name in enumerate(names) if folded(name) == folded(label)]

        return among(self.classes) or among(self.reported_as)

    @staticmethod
    def inspected(path: Path, report: Any) -> "Model":
        """From the report of `pitviper inspect --json`."""
        if "error" in report:
            raise Refusal(f"pitviper cannot read {path}, for the reason above")
        if not report["tailoring"]["tailored"]:
            why = report["tailoring"]["why"]
            raise Refusal(f"{path} cannot be trained, because {why}; start from a YOLOv5, v7, v8, 11 or YOLOX")
        pictures = [entry for entry in report["inputs"] if "picture" in entry["role"]]
        role = pictures[0]["role"]["picture"]
        if len(pictures) > 1 or role["interleaved"] or role["channels"] > 4:
            raise Refusal(f"{path} does not take one picture with its channels first; start from the plain export")
        network = report["tailoring"]["networks"][0]
        if "head" not in network:
            raise Refusal("this pitviper is older than the training tool; build it again")
        width, height = report["size"]
        return Model(
            path=path,
            input=pictures[0]["name"],
            channels=role["channels"],
            width=width,
            height=height,
            feed=Feed(**{**report["preprocess"], "pad": PAD}),
            levels=[read_level(layer, network) for layer in network["head"]["scored"]["layers"]],
            classes=report["classes"],
            reported_as=report.get("reported_as", report["classes"]),
        )


def folded(name: str) -> str:
    """As pitviper compares class names."""
    return "".join(character for character in name.lower() if character not in " -_")


def read_level(layer: Any, network: Any) -> Level:
    table = layer["table"]
    cells = table["inner_rows"]

    def channel(columns: Any) -> Channel:
        return Channel(network["outputs"][columns["tensor"]]["name"], columns["first"] // cells)

    boxes = channel(table["boxes"])
    scores = channel(table["scores"])
    objectness = channel(table["objectness_at"]) if "objectness_at" in table else None
    if objectness is None and boxes.map == scores.map:
        # A model of one class may be read by its objectness alone.
        objectness = scores
    [(name, details)] = layer["coding"].items()
    cells_across = network["outputs"][table["boxes"]["tensor"]]["shape"][3]
    return Level(
        stride=network["size"][0] // cells_across,
        coding={"anchored": Coding.ANCHORS, "cells": Coding.CELLS, "distances": Coding.DISTANCES}[name],
        anchors=details.get("anchors", []),
        channels_per_anchor=table["boxes"]["outer"] // cells,
        bins=table.get("bins", 1),
        boxes=boxes,
        objectness=objectness,
        scores=scores,
        class_count=table["classes"],
    )
