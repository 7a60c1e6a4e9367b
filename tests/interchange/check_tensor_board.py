"""Reads the events of a training with TensorBoard's own reader, and holds them against the mathematics.

usage: check_tensor_board.py DODIFF
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from peers import Program, save
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

MODEL = """<ir_version: 8, opset_import: ["": 17]>
g (double[N, 4] x) => (double[N, 4] y) <double[4] w = {-8.0, 2.0, 2.0, 4.0}> { y = Mul(x, w) }"""


def main(program: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        model, data, logs = (Path(name, each) for each in ["model.onnx", "data.npz", "logs/first"])
        onnx.save(onnx.parser.parse_model(MODEL), model)
        save(data, {"x": np.ones((10, 4)), "labels": np.zeros((10, 4))})
        options = ["--updater", "sgd", "--learning-rate", 0.2, "--epochs", 3, "--batch-size", 1]
        Program(program)(
            "train", model, "--data", data, "--loss", "mse", *options, "--out", model, "--tensorboard", logs
        )
        events = EventAccumulator(str(logs), {"histograms": 0}).Reload()

    # The loss is the mean of the squares of w, so each step multiplies w by 0.9.
    w = np.array([-8, 2, 2, 4]) * 0.9 ** np.arange(31)[:, None]
    losses = np.mean(w[:30] ** 2, 1).reshape(3, 10)
    for tag, steps, values in [
        ("loss", [1, 2, 3], losses.mean(1)),
        ("batch/loss", [10, 20, 30], losses[:, -1]),
    ]:
        assert [each.step for each in events.Scalars(tag)] == steps
        np.testing.assert_allclose([each.value for each in events.Scalars(tag)], values, 1e-6)
    for event, values in zip(events.Histograms("weights/w"), w[10::10], strict=True):
        found = event.histogram_value
        np.testing.assert_allclose(
            [found.min, found.max, found.num, found.sum_squares],
            [min(values), max(values), 4, sum(values**2)],
        )
        assert found.bucket == np.histogram(values, [-np.inf, *found.bucket_limit[:-1], np.inf])[0].tolist()
    print("TensorBoard reads our scalars and histograms")


if __name__ == "__main__":
    main(*sys.argv[1:])
