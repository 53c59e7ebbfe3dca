"""Checks which recipe the training tool chooses, and what it says of a result."""

import sys
from argparse import Namespace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))
from train import choose_recipe
from training import verdict


def recipe(infrared, is_model_labelled, steps=None):
    chosen = choose_recipe(Namespace(infrared=infrared, steps=steps, batch=16, rate=None), is_model_labelled)
    return chosen.steps, chosen.rate


def said(**classes):
    """Each class is its count of objects, its AP before and its AP after."""

    def model(when):
        return {"fused": {"classes": {name: {"objects": of[0], "ap50": of[when]} for name, of in classes.items()}}}

    return verdict.in_words({"model_labelled": False, **model(1), "models": [model(1), model(2)]})


assert recipe(infrared=True, is_model_labelled=True) == (300, 0.0005)
assert recipe(infrared=True, is_model_labelled=True, steps=5) == (5, 0.0005)
assert recipe(infrared=True, is_model_labelled=False) == (800, 0.002)
assert recipe(infrared=False, is_model_labelled=True) == (800, 0.002)

assert said(person=(90, 70, 80), bicycle=(10, 60, 56)) == "Better by 3.0 mAP50."
assert said(person=(90, 70, 80), bicycle=(9, 100, 50)).startswith(
    "Better by 10.0 AP50 in 'person'. Unlike the table's mAP50, that leaves out 'bicycle'"
)
assert said(person=(90, 70, 71)).startswith("NO CLEAR GAIN")
assert said(person=(3, 70, 80), bicycle=(2, 100, 50)).startswith("WORSE by 20.0")
