#!/usr/bin/env python3
"""Compares the output of `pitviper replay` from two builds, and fails unless they agree.

Processors round differently, so scores and boxes have a tolerance. All else must be equal.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

SCORE_TOLERANCE = 0.005
PIXEL_TOLERANCE = 0.5
MESSAGE_KEYS = ("seq", "mode", "space", "width", "height", "frames")
DETECTION_KEYS = ("label", "seen_by", "track")


def read_messages(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def box_distance(a: dict[str, Any], b: dict[str, Any]) -> float:
    """The largest distance between corresponding edges, in pixels."""
    return float(max(abs(a["box"][edge] - b["box"][edge]) for edge in range(4)))


def pair_detections(expected: dict[str, Any], actual: dict[str, Any]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Pairs by position, because detections with nearly equal scores may change places."""
    unpaired = list(actual["detections"])
    pairs = []
    for detection in expected["detections"]:
        alike = [d for d in unpaired if all(d.get(k) == detection.get(k) for k in DETECTION_KEYS)]
        if not alike:
            sys.exit(f"message {expected['seq']} lacks {detection}")
        distances = [box_distance(detection, other) for other in alike]
        nearest = alike[distances.index(min(distances))]
        unpaired.remove(nearest)
        pairs.append((detection, nearest))
    if unpaired:
        sys.exit(f"message {expected['seq']} also has {unpaired}")
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("expected", type=Path)
    parser.add_argument("actual", type=Path)
    arguments = parser.parse_args()
    expected, actual = read_messages(arguments.expected), read_messages(arguments.actual)

    if len(expected) != len(actual):
        sys.exit(f"{len(actual)} messages where {len(expected)} were expected")
    pairs = []
    for index, message in enumerate(expected):
        for key in MESSAGE_KEYS:
            if message[key] != actual[index][key]:
                sys.exit(f"message {index} has {key} {actual[index][key]}, not {message[key]}")
        pairs += pair_detections(message, actual[index])
    if not pairs:
        sys.exit("nothing was detected, so there is nothing to compare")

    score = max(abs(a["score"] - b["score"]) for a, b in pairs)
    pixels = max(box_distance(a, b) for a, b in pairs)
    summary = (
        f"{len(pairs)} detections in {len(expected)} messages; "
        f"scores differ by at most {score:.4f} and boxes by {pixels:.2f} px"
    )
    if score > SCORE_TOLERANCE or pixels > PIXEL_TOLERANCE:
        sys.exit(f"{summary}, where {SCORE_TOLERANCE} and {PIXEL_TOLERANCE} px are allowed")
    print(summary)


if __name__ == "__main__":
    main()
