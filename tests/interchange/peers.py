"""The dodiff program and ONNX Runtime, as the checks call them."""

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]

onnxruntime.set_default_logger_severity(4)


class RefusedError(Exception):
    """The program has ended with status 1."""


class Program:
    def __init__(self, path: str) -> None:
        self.path = path

    def __call__(self, *arguments: object) -> str:
        done = subprocess.run([self.path, *map(str, arguments)], capture_output=True, text=True)
        if done.returncode == 1:
            raise RefusedError(done.stderr)
        if done.returncode != 0:
            raise RuntimeError(f"status {done.returncode}: {done.stderr}")
        return done.stdout

    def run(self, model: Path, inputs: Arrays, *options: str) -> Arrays:
        with tempfile.TemporaryDirectory() as folder:
            given, results = Path(folder, "in.npz"), Path(folder, "out.npz")
            save(given, inputs)
            self("run", model, "--inputs", given, "--outputs", results, *options)
            return dict(np.load(results))


def save(path: Path, arrays: Arrays) -> None:
    np.savez(path, allow_pickle=True, **arrays)


def session_of(model: Path, threads: int = 1) -> Any:
    """For a model that passes ONNX's own checker."""
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options)


def run_in_runtime(model: Path, inputs: Arrays) -> Arrays:
    session = session_of(model)
    results = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})
    return {each.name: result for each, result in zip(session.get_outputs(), results, strict=True)}


def require_close(actual: Arrays, expected: Arrays, relative: float, absolute: float) -> None:
    for name, array in expected.items():
        if array.dtype.kind == "f":
            np.testing.assert_allclose(actual[name], array, relative, absolute, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(actual[name], array, err_msg=name, strict=True)
