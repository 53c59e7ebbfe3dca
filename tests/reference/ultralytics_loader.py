"""Reads an export with Ultralytics' own loader, and prints what that gives as JSON."""

import json
import sys
from collections import Counter
from importlib import import_module

from offline_ultralytics import ultralytics

loading = import_module("ultralytics.data")
settings = ultralytics.cfg.get_cfg()
data = loading.utils.check_det_dataset(sys.argv[1], autodownload=False)

loaded = {}
for subset in ("train", "val"):
    dataset = loading.build_yolo_dataset(settings, data[subset], 2, data, mode=subset)
    classes = [int(number) for label in dataset.labels for number in label["cls"][:, 0]]
    loaded[subset] = {"pictures": len(dataset), "boxes": Counter(data["names"][number] for number in classes)}
    if subset == "train":
        loaded["batch"] = next(iter(loading.build_dataloader(dataset, 2, workers=0)))["img"].shape
    else:
        first = dataset[0]
        sums = (first["img"].long() - 114).sum(dim=(1, 2)).tolist()
        loaded[subset]["first"] = {"file": first["im_file"], "sums_without_padding": sums}
print(json.dumps(loaded))
