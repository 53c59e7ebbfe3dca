"""For each family, holds the training tool's new graph against the original in ONNX Runtime.

With nothing on its fourth channel and no step taken, it must give the original's boxes and the chosen classes' scores:
in PyTorch, where it is trained, and as it is saved.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from offline_ultralytics import ultralytics

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))
from training.model import Model
from training.network import Network
from training.program import Pitviper
from training.surgery import make_student

CHOSEN = [2, 0]


def with_random_weights(name, **options):
    """Fresh weights give the same values everywhere, so the layers are first normalised on noise."""
    torch.manual_seed(1)
    yolo = ultralytics.YOLO(f"{name}.yaml")
    for layer in yolo.model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            torch.nn.init.constant_(layer.weight, 0.3)
    yolo.model.train()(torch.rand(4, 3, 128, 160))
    return Path(yolo.export(format="onnx", opset=17, simplify=False, imgsz=[128, 160], **options))


def run(model, values):
    session = onnxruntime.InferenceSession(model)
    source = session.get_inputs()[0]
    kind = np.float16 if "float16" in source.type else np.float32
    table = session.run(None, {source.name: values.astype(kind)})[0][0].astype(np.float32)
    return table if table.shape[0] > table.shape[1] else table.T


def centred_boxes_and_scores(table, model, classes):
    has_objectness = model.levels[0].objectness is not None
    scores = table[:, 4 + has_objectness :][:, classes]
    return table[:, :4], scores * table[:, 4:5] if has_objectness else scores


def decoded_cells(table, model):
    """YOLOX's export leaves its boxes raw."""
    sides = [(level.stride, model.width // level.stride, model.height // level.stride) for level in model.levels]
    cells = np.array([(x, y, stride) for stride, across, down in sides for y in range(down) for x in range(across)])
    boxes = np.concatenate([table[:, :2] + cells[:, :2], np.exp(table[:, 2:4])], axis=1) * cells[:, 2:]
    return np.concatenate([boxes, table[:, 4:]], axis=1)


def check(path, pitviper):
    model = Model.inspected(path, pitviper.ask("inspect", path))
    student = make_student(model, [model.classes[number] for number in CHOSEN], False, infrared_share=0)
    network = Network(student, torch.device("cpu"))
    torch.manual_seed(1)
    levels = torch.rand(2, 4, model.height, model.width) * 255
    order = [2, 1, 0, 3] if model.feed.channel_order == "bgr" else [0, 1, 2, 3]
    values = levels[1:, order].numpy() / 255 * model.feed.range

    original = run(str(path), values[:, :3])
    original = decoded_cells(original, model) if "yolox" in path.name else original
    boxes, scores = centred_boxes_and_scores(original, model, CHOSEN)
    saved = centred_boxes_and_scores(run(network.as_onnx().SerializeToString(), values), model, [0, 1])
    with torch.no_grad():
        predictions = network.predict(levels)
    edges = predictions.boxes[1].numpy()
    in_training = np.concatenate([(edges[:, :2] + edges[:, 2:]) / 2, edges[:, 2:] - edges[:, :2]], axis=1)

    assert scores.std() > 0.05 * scores.mean()
    for new_boxes, new_scores in [saved, (in_training, predictions.scores[1].numpy())]:
        np.testing.assert_allclose(new_boxes, boxes, rtol=0.02, atol=0.6)
        np.testing.assert_allclose(new_scores, scores, rtol=0.05, atol=1e-6)
    print("SAME", path.name)


shared = [Path(sys.argv[2]) / name for name in ("yolov5n.onnx", "yolox_nano.onnx")]
for file in [*shared, with_random_weights("yolo11n"), with_random_weights("yolov8n", dynamic=True)]:
    check(file, Pitviper(sys.argv[1]))
