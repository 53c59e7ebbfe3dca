"""What the network is asked for, in the same way for every family.

Each object is given the few predictions near it that already fit it best. Those are drawn towards its box, and towards
a score that says how well they fit. Every other score is drawn to 0.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy
from torchvision.ops import box_iou, complete_box_iou_loss

from .network import Predictions
from .samples import Labels, sent

ROWS_FOR_AN_OBJECT = 10
# A prediction's fit is its score and its overlap, to these powers.
SCORE_POWER = 0.5
OVERLAP_POWER = 6
BOX_WEIGHT = 7.5
TINY = 1e-30


@dataclass
class Targets:
    """For each row: the box and the class of its object, and the score to reach, which is 0 without an object."""

    boxes: Tensor
    classes: Tensor
    scores: Tensor
    # Whether the row lies outside every region to ignore.
    is_judged: Tensor


def batch_loss(predictions: Predictions, labels: list[Labels], centres: Tensor, sure_score: float) -> Tensor:
    """`centres` has each row's cell. A model-labelled box under `sure_score` is taught with less conviction."""
    pictures = zip(predictions.boxes.detach(), predictions.scores.detach(), labels)
    each = [vars(assign(Predictions(boxes, scores), own, centres, sure_score)) for boxes, scores, own in pictures]
    targets = Targets(**{field: torch.stack([one[field] for one in each]) for field in each[0]})
    has_object = targets.scores > 0

    wanted = torch.zeros_like(predictions.scores).scatter(2, targets.classes[..., None], targets.scores[..., None])
    judged = (targets.is_judged | has_object)[..., None].float().expand_as(wanted)
    score_loss = binary_cross_entropy(predictions.scores, wanted, weight=judged, reduction="sum")
    rows = has_object.nonzero(as_tuple=True)
    box_loss = (complete_box_iou_loss(predictions.boxes[rows], targets.boxes[rows]) * targets.scores[rows]).sum()
    return (score_loss + BOX_WEIGHT * box_loss) / targets.scores.sum().clamp(min=1)


def holds_cell(boxes: Tensor, centres: Tensor) -> Tensor:
    """For each box and row, whether the row's cell lies in the box. A small box is taken to be two cells wide."""
    middles = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    reach = torch.maximum((boxes[:, None, 2:] - boxes[:, None, :2]) / 2, centres[:, 2:])
    return ((centres[:, :2] - middles).abs() <= reach).all(dim=2)


def assign(predictions: Predictions, labels: Labels, centres: Tensor, sure_score: float) -> Targets:
    """For one picture."""
    device = centres.device
    is_judged = ~holds_cell(sent(labels.boxes[labels.is_ignored], device), centres).any(dim=0)
    objects = labels[~labels.is_ignored]
    if len(objects.boxes) == 0:
        return Targets(
            predictions.boxes, torch.zeros_like(is_judged).long(), torch.zeros_like(centres[:, 0]), is_judged
        )
    boxes = sent(objects.boxes, device)
    classes = sent(objects.classes, device)
    conviction = sent((objects.scores / sure_score).clamp(max=1), device)

    # These are tables of objects by rows.
    overlaps = box_iou(boxes, predictions.boxes).nan_to_num() * holds_cell(boxes, centres)
    fits = predictions.scores.T[classes] ** SCORE_POWER * overlaps**OVERLAP_POWER
    least = fits.topk(ROWS_FOR_AN_OBJECT, dim=1).values[:, -1:]
    is_chosen = (fits >= least) & (fits > 0)
    overlaps = overlaps * is_chosen
    # An object's best row is to score its best overlap, and the others less in proportion.
    shares = fits * is_chosen / fits.amax(dim=1, keepdim=True).clamp(min=TINY)
    scores = shares * (overlaps.amax(dim=1) * conviction)[:, None]

    # A row that two objects want goes to the one that it overlaps more.
    owners = overlaps.argmax(dim=0)
    return Targets(boxes[owners], classes[owners], scores.gather(0, owners[None])[0], is_judged)
