"""Imports Ultralytics so that it asks no server for anything, and keeps its settings in the working folder."""

import os
from pathlib import Path

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=os.getcwd())
# Opening a data set fetches this font for plots, unless a file has its name.
Path("Ultralytics").mkdir(exist_ok=True)
Path("Ultralytics/Arial.ttf").touch()

import ultralytics  # noqa: E402

__all__ = ["ultralytics"]
