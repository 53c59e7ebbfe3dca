"""Score a replay's messages with pycocotools. Usage: LABELS MESSAGES. The last line is [mAP50, mAP]."""

import json
import sys
from pathlib import Path

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

truth = COCO(sys.argv[1])
images = {image["file_name"]: key for key, image in truth.imgs.items()}
classes = {category["name"]: key for key, category in truth.cats.items()}
results = []
for message in map(json.loads, Path(sys.argv[2]).read_text().splitlines()):
    for found in message["detections"]:
        if found["label"] in classes:
            left, top, right, bottom = found["box"]
            results.append(
                {
                    "image_id": images[message["frames"]["visible"]["file"]],
                    "category_id": classes[found["label"]],
                    "bbox": [left, top, right - left, bottom - top],
                    "score": found["score"],
                }
            )
evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
evaluation.evaluate()
evaluation.accumulate()
evaluation.summarize()
print(json.dumps([100 * evaluation.stats[1], 100 * evaluation.stats[0]]))
