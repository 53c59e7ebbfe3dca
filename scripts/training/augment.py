"""Varies a sample as the rig will: in light, in place and size, in alignment, and by the loss of a camera."""

import math
import random
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, max_pool2d

from .model import PAD
from .samples import Sample, sent

COLOURS = slice(0, 3)
# The last channel, beside the colours or alone.
INFRARED = slice(-1, None)
MAX_GAIN = 1.35
MAX_GAMMA = 1.4
MAX_ZOOM = 1.5
# As shares of the input's side.
MAX_SHIFT = 0.15
MAX_MISALIGNMENT = 0.01
# A square of this side that is all padding is where the infrared camera does not see.
FLAT_SIDE = 5


def factor(most: float) -> float:
    """From 1 / `most` to `most`."""
    return math.exp(random.uniform(-1, 1) * math.log(most))


def unseen_by_infrared(pixels: Tensor) -> Tensor:
    is_picture = pixels[INFRARED] != PAD
    return max_pool2d(is_picture.float(), FLAT_SIDE, stride=1, padding=FLAT_SIDE // 2) == 0


def relit(sample: Sample) -> Sample:
    """Each camera has a brightness and a contrast of its own."""

    def lit(levels: Tensor) -> Tensor:
        return (255 * factor(MAX_GAIN) * (levels / 255) ** factor(MAX_GAMMA)).clamp(max=255)

    pixels = sample.pixels.clone()
    pixels[INFRARED] = torch.where(unseen_by_infrared(pixels), PAD, lit(pixels[INFRARED]))
    if len(pixels) > 1:
        grey = pixels[COLOURS].mean(dim=0, keepdim=True)
        pixels[COLOURS] = lit(torch.lerp(grey, pixels[COLOURS], random.uniform(0.3, 1.3)).clamp(0, 255))
    return replace(sample, pixels=pixels)


def placed(sample: Sample, width: int, height: int) -> Sample:
    """Puts the sample into an input of that size: zoomed, shifted and perhaps mirrored, on padding."""
    size = torch.tensor([width, height])
    own_size = torch.tensor([sample.pixels.shape[2], sample.pixels.shape[1]])
    scale = factor(MAX_ZOOM) * torch.tensor([random.choice([-1.0, 1.0]), 1.0])
    middle = size * (0.5 + MAX_SHIFT * (2 * torch.rand(2) - 1))

    def sampled(pixels: Tensor, middle: Tensor) -> Tensor:
        # PyTorch maps from the output to the source, each measured from -1 to 1.
        stretch = torch.diag(size / own_size / scale)
        shift = (size - 2 * middle) / own_size / scale
        matrix = sent(torch.column_stack([stretch, shift]), pixels.device)
        grid = affine_grid(matrix[None], [1, 1, height, width], align_corners=False)
        return grid_sample(pixels[None] - PAD, grid, align_corners=False)[0] + PAD

    pixels = sampled(sample.pixels, middle)
    if len(pixels) > 1:
        error = max(width, height) * MAX_MISALIGNMENT * random.random() * (2 * torch.rand(2) - 1)
        pixels[INFRARED] = sampled(sample.pixels[INFRARED], middle + error)

    corners = (sample.labels.boxes.reshape(-1, 2, 2) - own_size / 2) * scale + middle
    boxes = torch.cat([corners.amin(dim=1), corners.amax(dim=1)], dim=1)
    return Sample(pixels, replace(sample.labels, boxes=boxes).within(0, 0, width, height))


def joined(left: Sample, right: Sample) -> Sample:
    """A part of each, side by side, so that a fixed camera's background does not give the objects away."""
    _, height, width = left.pixels.shape
    seam = int(width * random.uniform(0.25, 0.75))
    pixels = torch.cat([left.pixels[..., :seam], right.pixels[..., seam:]], dim=2)
    return Sample(pixels, left.labels.within(0, 0, seam, height) + right.labels.within(seam, 0, width, height))


def without_visible(sample: Sample) -> Sample:
    """Objects outside the infrared camera's view go with it."""
    pixels = sample.pixels.clone()
    pixels[COLOURS] = PAD
    return Sample(pixels, sample.labels[sample.labels.is_in_infrared])


def without_infrared(sample: Sample) -> Sample:
    pixels = sample.pixels.clone()
    pixels[INFRARED] = PAD
    return replace(sample, pixels=pixels)
