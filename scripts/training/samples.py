"""The pictures for training and their boxes, as `pitviper export` wrote them."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageSequence
from torch import Tensor
from torchvision.ops import box_area, box_convert

from .model import PAD

# An object with less than this share of its box left in the picture is neither taught nor held against the model.
MIN_SHARE_LEFT = 0.4


@dataclass(frozen=True)
class Labels:
    """One entry for each box, on the CPU."""

    # Left, top, right and bottom, in pixels.
    boxes: Tensor
    classes: Tensor
    # The labelling model's score, or 1 for a box that was checked.
    scores: Tensor
    # A region in which predictions count neither for nor against.
    is_ignored: Tensor
    # The infrared camera's view is often the narrower.
    is_in_infrared: Tensor

    def __getitem__(self, chosen: Tensor) -> "Labels":
        return Labels(*(column[chosen] for column in vars(self).values()))

    def __add__(self, other: "Labels") -> "Labels":
        return Labels(*(torch.cat(pair) for pair in zip(vars(self).values(), vars(other).values())))

    def within(self, left: float, top: float, right: float, bottom: float) -> "Labels":
        """What is left of them in that part of the picture."""
        boxes = self.boxes.clamp(torch.tensor([left, top] * 2), torch.tensor([right, bottom] * 2))
        is_cut = box_area(boxes) < MIN_SHARE_LEFT * box_area(self.boxes)
        return replace(self, boxes=boxes, is_ignored=self.is_ignored | is_cut)[box_area(boxes) > 1]


@dataclass(frozen=True)
class Sample:
    """Levels from 0 to 255, as channels by rows by columns: red, green, blue and infrared, or infrared alone."""

    pixels: Tensor
    labels: Labels


def read_export(folder: Path) -> tuple[list[Sample], list[str]]:
    """Gives the samples, and the names of their classes."""
    coco = json.loads((folder / "train.json").read_text(encoding="utf-8"))
    annotations = defaultdict(list)
    for annotation in coco["annotations"]:
        annotations[annotation["image_id"]].append(annotation)

    samples = []
    for image in coco["images"]:
        own = annotations[image["id"]]
        pixels = read_pages(folder / "images/train" / image["file_name"])
        boxes = torch.tensor([entry["bbox"] for entry in own], dtype=torch.float32).reshape(-1, 4)
        boxes = box_convert(boxes, "xywh", "xyxy")
        labels = Labels(
            boxes=boxes,
            classes=torch.tensor([entry["category_id"] - 1 for entry in own], dtype=torch.long),
            scores=torch.tensor([entry.get("score", 1.0) for entry in own], dtype=torch.float32),
            is_ignored=torch.tensor([entry["iscrowd"] == 1 for entry in own], dtype=torch.bool),
            is_in_infrared=torch.tensor([is_seen(pixels[-1], box) for box in boxes], dtype=torch.bool),
        )
        samples.append(Sample(pixels, labels))
    return samples, [category["name"] for category in coco["categories"]]


def is_seen(channel: Tensor, box: Tensor) -> bool:
    """Whether most of the box is picture, and not padding."""
    left, top, right, bottom = box.long().tolist()
    return bool((channel[top : bottom + 1, left : right + 1] != PAD).float().mean() > 0.5)


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """A plain copy would wait for the GPU to finish all its work."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def read_pages(path: Path) -> Tensor:
    with Image.open(path) as picture:
        return torch.from_numpy(np.stack([np.array(page) for page in ImageSequence.Iterator(picture)]))
