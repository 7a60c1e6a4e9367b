"""Holds our exports against ONNX's checker and ONNX Runtime: each op with its gradients, and PyTorch's and
TensorFlow's networks after fine-tuning.

usage: check_exports.py DODIFF WRITE_EXPORTS
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernelError
from peers import Program, require_close, run_in_runtime, save

FIXTURES = Path(__file__).parents[1] / "fixtures"
# ONNX Runtime's kernels for these are accurate beside 1, and not beside a small result.
ROUNDED_AT_ONE = {"Sigmoid", "Tanh", "LogSoftmax"}
# And its kernels for these may pass over NaN.
DROP_NAN = {"MaxPool", "LogSoftmax"}


def outcome_of(model: Path) -> str:
    arrays = dict(np.load(model.with_suffix(".npz")))
    try:
        outputs = run_in_runtime(model, arrays)
        for name, array in arrays.items():
            if name.startswith("output"):
                scale = np.abs(array[np.isfinite(array)].astype(float)).max(initial=1)
                require_close(outputs, {name: array}, 0, 2e-5 * scale)
    except Exception as error:
        if any(name.startswith("input") and array.size == 0 for name, array in arrays.items()):
            return "failed on an empty input"  # ONNX Runtime cannot scan, pool or average nothing
        print(f"{model.stem}: {type(error).__name__}: {' '.join(str(error).split())[:400]}")
        return "wrong"
    return "passed"


def outcome_at_extremes(model: Path) -> str:
    """Each element is held to its own size, as far as ONNX Runtime's kernels allow."""
    arrays = dict(np.load(model.with_suffix(".npz")))
    operators = {node.op_type for node in onnx.load(model).graph.node}
    inputs = [array for name, array in arrays.items() if name.startswith("input")]
    relative, absolute = (2e-5, 1e-37) if inputs[0].dtype == np.float32 else (1e-12, 1e-300)
    if operators & ROUNDED_AT_ONE:
        # Swish multiplies a Sigmoid's error by x, until at 37 the Sigmoid itself is less than that error.
        absolute = (37 if model.name.startswith("swish") else 4) * float(np.finfo(inputs[0].dtype).eps)
    rows = np.isfinite(inputs).all(0) if operators & DROP_NAN else slice(None)
    try:
        outputs = run_in_runtime(model, arrays)
        ours = {name: arrays[name][rows] for name in outputs}
        require_close({name: array[rows] for name, array in outputs.items()}, ours, relative, absolute)
    except NoKernelError:
        return "ONNX Runtime lacks the type"
    except AssertionError as error:
        print(f"{model.stem}: {' '.join(str(error).split())[:400]}")
        return "wrong"
    return "passed"


def check_ops(write_exports: Program, folder: Path) -> None:
    write_exports(folder)
    extreme = set(folder.glob("*-extreme.onnx"))
    counts = Counter(map(outcome_at_extremes, sorted(extreme)))
    print(f"exports at their tails, zeros and infinities: {dict(counts)}")
    assert counts["wrong"] == 0
    assert counts["passed"] > 0.9 * counts.total()
    counts = Counter(map(outcome_of, sorted(set(folder.glob("*.onnx")) - extreme)))
    print(f"exports of the op table: {dict(counts)}")
    assert counts["wrong"] == 0
    assert counts["passed"] > 0.99 * counts.total()


def check_fine_tuning(dodiff: Program, model: Path, output: str, folder: Path) -> None:
    inputs = {"x": np.load(model.with_suffix(".npz"))["in/x"]}
    labels = np.arange(len(inputs["x"])) % 3
    data = folder / "data.npz"
    save(data, inputs | {"labels": labels})

    def loss_of(logits: np.ndarray) -> float:
        return float(np.mean(np.logaddexp.reduce(logits, 1) - logits[np.arange(len(labels)), labels]))

    tuned, exported = folder / "tuned.safetensors", folder / "tuned.onnx"
    options = ["--loss", "cross-entropy", "--epochs", 100, "--learning-rate", 0.01, "--select", output]
    dodiff("train", model, "--data", data, *options, "--out", tuned)
    dodiff("convert", tuned, exported)
    ours = dodiff.run(tuned, inputs)
    require_close(run_in_runtime(exported, inputs), ours, 1e-4, 1e-5)
    before, after = loss_of(dodiff.run(model, inputs)[output]), loss_of(ours[output])
    print(
        f"{model.name}: fine-tuned from a loss of {before:.3f} to {after:.3f}, and the same in ONNX Runtime"
    )
    assert after < before / 2


def main(dodiff: str, write_exports: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        check_ops(Program(write_exports), Path(folder))
        for model in sorted(FIXTURES.glob("pytorch/*.onnx")):
            check_fine_tuning(Program(dodiff), model, "y", Path(folder))
        for name in ["mlp.pb", "cnn.pb"]:
            check_fine_tuning(Program(dodiff), FIXTURES / "tensorflow" / name, "Identity", Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
