"""Holds our exports against ONNX's checker and ONNX Runtime: each op with its gradients, and PyTorch's and
TensorFlow's networks after fine-tuning.

usage: check_exports.py DODIFF WRITE_EXPORTS
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from peers import Program, require_close, run_in_runtime, save

FIXTURES = Path(__file__).parents[1] / "fixtures"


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


def check_ops(write_exports: Program, folder: Path) -> None:
    write_exports(folder)
    counts = Counter(map(outcome_of, sorted(folder.glob("*.onnx"))))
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
