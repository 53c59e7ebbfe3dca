"""The parts of `scripts/train.py`.

`program` runs pitviper, which reads the model, prepares the pictures and measures the accuracy, so that none of that is
done in a second way here. `model` holds what it found out. `surgery` and `decoding` make the new ONNX graph, and
`network` runs that graph in PyTorch. `fit` trains it with `loss`, on `samples` that `augment` varies.
"""


class Refusal(Exception):
    """Why the work cannot be done. Its text gives the cause and the fix."""
