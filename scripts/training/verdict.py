"""Compares the trained model with those before it, from the report of `pitviper eval --json`."""

from statistics import mean
from typing import Any

# Two trainings on the same pairs differ by about this much mAP50.
NOISE = 2.0
# With fewer held-back objects, finding one more moves a class's AP by over ten points.
FEW_OBJECTS = 10


def table(report: Any) -> str:
    """The last model is the trained one."""
    header = ["", "mAP50", "Precision", "Recall", "Visible only", "Infrared only", *report["fused"]["classes"]]
    rows = [header]
    for model in report["models"]:
        fused = model["fused"]
        figures = [fused["map50"], fused["precision"], fused["recall"]]
        figures += [model[camera]["map50"] for camera in ("visible", "infrared")]
        figures += [scores["ap50"] for scores in fused["classes"].values()]
        when = "After" if model is report["models"][-1] else "Before"
        rows.append([f"{when}: {model['model']}", *("-" if value is None else f"{value:.1f}" for value in figures)])

    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ["  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows]
    title = f"On {report['pictures']} held-back pairs, with precision and recall at `min_score: {report['min_score']}`:"
    return "\n".join([title, *lines])


def judged_classes(report: Any) -> list[str]:
    """Those with enough held-back objects, or all if none has."""
    classes = report["fused"]["classes"]
    return [name for name, scores in classes.items() if scores["objects"] >= FEW_OBJECTS] or list(classes)


def gain(report: Any) -> float:
    """In mAP50 of the judged classes, over the best of the models before."""

    def map50(model: Any) -> float:
        return mean(float(model["fused"]["classes"][name]["ap50"]) for name in judged_classes(report))

    *before, after = map(map50, report["models"])
    return after - max(before)


def is_worse(report: Any) -> bool:
    return not report["model_labelled"] and gain(report) < 0


def in_words(report: Any) -> str:
    if report["model_labelled"]:
        return (
            "NOT JUDGED: the boxes are model-labelled, so these figures show only agreement with the model before. "
            "Correct the held-back pairs in a labelling tool, and compare the models on those."
        )
    rare = [name for name in report["fused"]["classes"] if name not in judged_classes(report)]
    if not rare:
        return judgement(report, "mAP50")
    judged = ", ".join(map(repr, judged_classes(report)))
    verdict = judgement(report, f"AP50 in {judged}")
    names = ", ".join(map(repr, rare))
    return (
        f"{verdict} Unlike the table's mAP50, that leaves out {names}, with under {FEW_OBJECTS} held-back objects; "
        "to judge those, record more of them or try another --fold."
    )


def judgement(report: Any, measure: str) -> str:
    if is_worse(report):
        return (
            f"WORSE by {-gain(report):.1f} {measure}: keep the model that you have. Check the labels and the "
            "calibration, and record more pairs, of more varied scenes."
        )
    if gain(report) < NOISE:
        return f"NO CLEAR GAIN: {gain(report):.1f} {measure} may be chance. Record more pairs, of more varied scenes."
    return f"Better by {gain(report):.1f} {measure}."
