#!/usr/bin/env python3
"""Train a model on a folder from `pitviper record`: a four-channel one for both cameras, or an infrared one.

A fifth of the pairs is held back, and the models before and after are compared on it. docs/training.md is the guide.
Exit status: 0 success, 3 the model is written but is worse than before, 2 bad usage, 1 anything else.
"""

import argparse
import filecmp
import shlex
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

try:
    import torch
    from training import Refusal, verdict
    from training.fit import GENTLE, Recipe, fit
    from training.model import Model
    from training.network import Network
    from training.program import Pitviper
    from training.samples import read_export
    from training.surgery import make_student
except ModuleNotFoundError as missing:
    sys.exit(f"error: {missing}; run `pip install -r {Path(__file__).parent / 'training/requirements.txt'}`")

EXIT_WORSE = 3
# With fewer boxes than this, a class is hardly learnt.
FEW_BOXES = 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("model", type=Path, help="the ONNX file to start from")
    add("folder", type=Path, help="the recorded folder, with its rig.yaml")
    add("--output", "-o", type=Path, required=True, metavar="FILE", help="the ONNX file to write")
    add("--labels", type=Path, metavar="PATH", help="the corrected labels, COCO's or YOLO's (default: the folder's)")
    add("--infrared", action="store_true", help="make a model for the infrared camera alone")
    gently = "with --infrared on uncorrected labels"
    add("--steps", type=int, help=f"(default: {Recipe.steps}, or {GENTLE.steps} {gently})")
    add("--batch", type=int, default=Recipe.batch, help="pictures in a step (default: %(default)s)")
    add("--rate", type=float, help=f"the learning rate (default: {Recipe.rate}, or {GENTLE.rate} {gently})")
    add("--fold", type=int, default=3, choices=range(1, 6), help="which fifth is held back (default: %(default)s)")
    add("--cpu", action="store_true", help="train on the CPU even if there is a GPU")
    add("--pitviper", metavar="FILE", help="(default: the one built here, else the installed one)")
    arguments = parser.parse_args()

    if arguments.steps is not None and not 1 <= arguments.steps <= 1_000_000:
        parser.error("--steps is from 1 to 1000000")
    if not 1 <= arguments.batch <= 1024:
        parser.error("--batch is from 1 to 1024")
    if arguments.rate is not None and not 0 < arguments.rate <= 1:
        parser.error("--rate is above 0 and up to 1")
    if not (arguments.folder / "rig.yaml").is_file():
        parser.error(f"{arguments.folder} has no rig.yaml; name a folder that `pitviper record` has written")
    if not arguments.output.parent.is_dir():
        parser.error(f"there is no folder {arguments.output.parent}; make it, or name another --output")
    if arguments.output.exists():
        parser.error(f"{arguments.output} exists; remove it, or name another --output")
    return arguments


def choose_device(arguments: argparse.Namespace) -> torch.device:
    if torch.cuda.is_available() and not arguments.cpu:
        return torch.device("cuda")
    print("note: training on the CPU, which takes many times as long as on a GPU", file=sys.stderr)
    return torch.device("cpu")


def choose_recipe(arguments: argparse.Namespace, is_model_labelled: bool) -> Recipe:
    usual = GENTLE if arguments.infrared and is_model_labelled else Recipe()
    return replace(
        usual, steps=arguments.steps or usual.steps, batch=arguments.batch, rate=arguments.rate or usual.rate
    )


def export_pictures(pitviper: Pitviper, arguments: argparse.Namespace, model: Model, folder: Path) -> Any:
    """Gives the export's summary."""
    options = ["--size", f"{model.width}x{model.height}", "--fold", str(arguments.fold)]
    if arguments.infrared:
        # A model that has learnt on colour pictures starts best with hot things dark.
        options += ["--infrared", "hot_dark"]
    if arguments.labels:
        options += ["--labels", arguments.labels]
    summary = pitviper.ask("export", "--config", arguments.folder / "rig.yaml", "--output", folder, *options)

    if not any(summary["boxes"].values()):
        raise Refusal("the pairs for training have no labelled object; record more, or choose another --fold")
    print(f"{summary['training']} pairs to train on, and {summary['held_back']} held back", file=sys.stderr)
    for name, count in summary["boxes"].items():
        if count < FEW_BOXES:
            print(f"warning: {name!r} has {count} boxes to train on, and will be found poorly", file=sys.stderr)
    return summary


def read_model(pitviper: Pitviper, arguments: argparse.Namespace) -> Model:
    """The model to start from, with what the folder's rig file says of it."""
    rig = arguments.folder / "rig.yaml"
    # What only TensorRT would refuse, such as an NMS at the end, is cut off here.
    report = pitviper.ask("inspect", arguments.model.absolute(), "--config", rig, answers_in_failure=True)
    model = Model.inspected(arguments.model, report)
    # The comparison needs the rig's own models too, and comes only after the training.
    checked = pitviper.ask("check", "--config", rig)
    if arguments.infrared and checked["fusion"] == "model":
        raise Refusal(
            f"the model in {rig} takes both cameras, so no infrared one can be fused with it; leave out --infrared, or "
            "set `model.path` there to a model for one camera, and start from that"
        )
    if arguments.infrared and model.channels == 4:
        raise Refusal(f"{model.path} takes both cameras; start from a model for one, or leave out --infrared")
    return model


def train(pitviper: Pitviper, arguments: argparse.Namespace, held_back: Path) -> list[str]:
    """Writes the model, and the labels of the held-back pairs. Gives the model's classes."""
    model = read_model(pitviper, arguments)
    with tempfile.TemporaryDirectory() as scratch:
        exported = Path(scratch) / "pictures"
        summary = export_pictures(pitviper, arguments, model, exported)
        recipe = choose_recipe(arguments, summary["model_labelled"])
        samples, classes = read_export(exported)
        for name in classes:
            if not model.numbers_of(name):
                print(f"note: the model has no class named {name!r}, which is learnt from nothing", file=sys.stderr)
        student = make_student(model, classes, arguments.infrared, recipe.infrared_share)
        network = Network(student, choose_device(arguments))
        # First, so that a folder which cannot be written shows before the training.
        shutil.copyfile(exported / "held-back.json", held_back)
    fit(network, samples, recipe)
    arguments.output.write_bytes(network.as_onnx().SerializeToString())
    return classes


def comparison(arguments: argparse.Namespace, held_back: Path) -> list[str]:
    """The arguments with which `pitviper eval` compares the rig's model, the one given and the trained one."""
    options = ["--config", str(arguments.folder / "rig.yaml"), "--labels", str(held_back), "--full-curve"]
    recorded = arguments.folder / "model.onnx"
    is_the_rigs = recorded.is_file() and filecmp.cmp(recorded, arguments.model, shallow=False)
    models = [arguments.output] if is_the_rigs else [arguments.model, arguments.output]
    return [*options, "--infrared-model" if arguments.infrared else "--model", *map(str, models)]


def print_result(arguments: argparse.Namespace, report: Any, classes: list[str], options: list[str]) -> None:
    print(verdict.table(report))
    print(verdict.in_words(report))
    print(f"To compare again: pitviper eval {shlex.join(options)}")
    print(f"{arguments.output} finds only the labelled classes: {', '.join(map(repr, classes))}.")
    if not verdict.is_worse(report):
        key = "fusion.infrared_model.path" if arguments.infrared else "model.path"
        outdated = "`fusion.mode`" if arguments.infrared else "`fusion.mode` and `fusion.infrared_model`"
        print(f"To use it, set `{key}` in the rig file to it, remove any {outdated}, and run `pitviper check`.")


def main() -> int:
    arguments = parse_arguments()
    pitviper = Pitviper(arguments.pitviper)
    held_back = arguments.output.with_suffix(".held-back.json")
    classes = train(pitviper, arguments, held_back)
    print(f"wrote {arguments.output}; measuring it", file=sys.stderr)
    options = comparison(arguments, held_back)
    report = pitviper.ask("eval", *options)
    print_result(arguments, report, classes, options)
    return EXIT_WORSE if verdict.is_worse(report) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except torch.cuda.OutOfMemoryError:
        sys.exit("error: the GPU has too little memory; lower --batch")
    except (Refusal, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("stopped")
