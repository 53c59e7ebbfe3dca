"""The training loop."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from tqdm import tqdm

from . import Refusal, augment
from .decoding import row_centres
from .loss import batch_loss
from .network import Network
from .samples import Sample, sent

WARM_UP_STEPS = 30
MAX_GRADIENT = 10.0
SEED = 1
# Reading the loss waits for the GPU.
SHOW_LOSS_EVERY = 20


@dataclass(frozen=True)
class Recipe:
    """How a network is trained."""

    steps: int = 800
    batch: int = 16
    # The most that a weight moves in one step, as a share of its layer's usual weight.
    rate: float = 0.002
    # How much of a four-channel network's first layer starts on the infrared channel.
    infrared_share: float = 0.5
    # The share of the pictures that are joined with another.
    joined_share: float = 0.5
    # The share of the pairs that lose their visible frame, and again of those that lose their infrared one.
    lost_share: float = 0.15
    # A model-labelled box with this score is trusted as a checked one is.
    sure_score: float = 0.6


# For an infrared model on uncorrected labels. Longer or faster training learns the labels' mistakes as well.
GENTLE = Recipe(steps=300, rate=0.0005)


def fit(network: Network, samples: list[Sample], recipe: Recipe) -> None:
    random.seed(SEED)
    torch.manual_seed(SEED)
    torch.backends.cudnn.benchmark = True
    centres = torch.from_numpy(row_centres(network.student.model)).to(network.device)
    groups = parameter_groups(network, recipe.rate)
    optimiser = torch.optim.Adam(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: rate_factor(step, recipe.steps))
    shuffled = endlessly_shuffled(samples)

    progress = tqdm(range(recipe.steps), desc="training", unit="step", mininterval=2)
    for step in progress:
        batch = varied([next(shuffled) for _ in range(recipe.batch)], network, recipe)
        pictures = torch.stack([sample.pixels for sample in batch])
        predictions = network.predict(pictures.expand(-1, network.student.channels, -1, -1))
        if not predictions.scores.isfinite().all():
            raise Refusal(f"the network gave NaN at step {step + 1}; train again with a lower --rate")
        loss = batch_loss(predictions, [sample.labels for sample in batch], centres, recipe.sure_score)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.module.parameters(), MAX_GRADIENT)
        optimiser.step()
        schedule.step()
        if step % SHOW_LOSS_EVERY == 0:
            progress.set_postfix(loss=f"{loss.item():.2f}", refresh=False)


def parameter_groups(network: Network, rate: float) -> list[dict[str, object]]:
    """An export has its batch normalisation folded in, so its layers' weights differ a thousandfold in size."""

    def group(weights: Tensor) -> dict[str, object]:
        return {"params": [weights], "lr": rate * weights.detach().square().mean().sqrt().item()}

    layers = network.convolutions.values()
    biases = {"params": [layer.bias for layer in layers if layer.bias is not None], "lr": rate}
    return [biases, *(group(layer.weight) for layer in layers)]


def rate_factor(step: int, steps: int) -> float:
    """It rises at first, and then falls to nothing, so that the last weights are the ones to keep."""
    warmth = min(1.0, (step + 1) / WARM_UP_STEPS)
    return warmth * (1 + math.cos(math.pi * step / steps)) / 2


def endlessly_shuffled(samples: list[Sample]) -> Iterator[Sample]:
    while True:
        yield from random.sample(samples, len(samples))


def varied(batch: list[Sample], network: Network, recipe: Recipe) -> list[Sample]:
    model = network.student.model
    on_device = [replace(sample, pixels=sent(sample.pixels, network.device).float()) for sample in batch]
    placed = [augment.placed(augment.relit(sample), model.width, model.height) for sample in on_device]
    result = []
    for sample in placed:
        if random.random() < recipe.joined_share:
            sample = augment.joined(sample, random.choice(placed))
        if len(sample.pixels) > 1 and random.random() < 2 * recipe.lost_share:
            sample = random.choice([augment.without_visible, augment.without_infrared])(sample)
        result.append(sample)
    return result
