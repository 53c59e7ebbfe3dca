"""Takes a recorded folder's labels through the converters that CVAT and Label Studio use, and prints each export."""

import json
import os
import shutil
import sys
from pathlib import Path

import datumaro
from label_studio_sdk.converter import Converter
from label_studio_sdk.converter.imports.coco import convert_coco_to_ls


def through_cvat(folder):
    """CVAT imports and exports with Datumaro, and keeps only the boxes and their labels in between."""
    Path("upload/annotations").mkdir(parents=True)
    shutil.copy(folder / "labels.json", "upload/annotations/instances_default.json")
    shutil.copytree(folder / "visible", "upload/images/default")
    imported = datumaro.Dataset.import_from("upload", "coco_instances")
    items = [
        item.wrap(annotations=[datumaro.Bbox(*box.get_bbox(), label=box.label) for box in item.annotations])
        for item in imported
    ]
    task = datumaro.Dataset.from_iterable(items, categories=imported.categories())
    task.export("cvat-coco", "coco_instances")
    task.export("cvat-yolo", "yolo", save_media=True)
    return ["cvat-coco/annotations/instances_default.json", "cvat-yolo"]


def through_label_studio(folder):
    os.environ["LOCAL_FILES_DOCUMENT_ROOT"] = os.getcwd()
    convert_coco_to_ls(str(folder / "labels.json"), "tasks.json", image_root_url=str((folder / "visible").resolve()))
    tasks = json.loads(Path("tasks.json").read_text())
    # The server numbers what it is given.
    for number, task in enumerate(tasks, 1):
        task["id"] = task["annotations"][0]["id"] = number
    Path("tasks.json").write_text(json.dumps(tasks))
    converter = Converter(Path("tasks.label_config.xml").read_text(), project_dir=".", download_resources=False)
    converter.convert_to_coco("tasks.json", "studio-coco", is_dir=False)
    converter.convert_to_yolo("tasks.json", "studio-yolo", is_dir=False)
    return ["studio-coco/result.json", "studio-yolo"]


recorded = Path(sys.argv[1])
for export in through_cvat(recorded) + through_label_studio(recorded):
    print("EXPORT", export)
