"""Runs the node tests that the onnx package generates through `dodiff run`, and then those that pass through
`dodiff convert` and ONNX Runtime.

usage: check_node_tests.py DODIFF [PATTERN]
"""

import os
import re
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernelError
from peers import Arrays, Program, RefusedError, require_close, run_in_runtime, save

LEAST_PASSED = 1500
# Their expected values are the draws of NumPy's generator.
RANDOM = re.compile(r"test_(bernoulli|training_dropout(_default)?(_mask)?$)")
# ONNX Runtime fails these as dodiff does, so they are held against it.
MISTAKEN = {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}
# The spacing of the 16-bit types at 1. Their expected values were rounded at every step, and ours are not.
HALF_EPSILONS = {"float16": 2.0**-10, "bfloat16": 2.0**-7}


def arrays_of(declared: Sequence[onnx.ValueInfoProto], values: Sequence[Any]) -> Arrays:
    """Sequences and optionals are left out: a model that has one is refused for its types."""
    return {
        each.name: numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
        for each, value in zip(declared, values, strict=False)
        if each.type.HasField("tensor_type")
    }


def widened(arrays: Arrays) -> Arrays:
    """Those that a .npz file can hold."""
    wide = {k: a.astype(np.float32) if a.dtype.name in HALF_EPSILONS else a for k, a in arrays.items()}
    return {k: a for k, a in wide.items() if a.dtype.isbuiltin == 1 and a.dtype.kind in "biufc"}


def require_right(outputs: Arrays, expected: Arrays) -> None:
    assert len(widened(expected)) == len(expected)
    for name, array in expected.items():
        relative = max(1e-3, 2 * HALF_EPSILONS.get(array.dtype.name, 0))
        require_close(outputs, widened({name: array}), relative, 1e-6)


def outcome_of(dodiff: Program, test: TestCase, folder: Path) -> str:
    assert test.model is not None
    assert test.data_sets is not None
    model, graph = folder / "model.onnx", test.model.graph
    onnx.save(test.model, model)
    stored = {each.name for each in graph.initializer}
    given, right = test.data_sets[0]
    inputs = widened(arrays_of([each for each in graph.input if each.name not in stored], given))
    try:
        outputs = dodiff.run(model, inputs)
    except RefusedError as error:
        if "cannot be imported:" not in str(error):
            raise
        return "refused"
    if RANDOM.match(test.name):
        return "random"
    expected = run_in_runtime(model, inputs) if test.name in MISTAKEN else arrays_of(graph.output, right)
    require_right(outputs, expected)

    save(folder / "in.npz", inputs)
    dodiff("convert", model, folder / "exported.onnx", "--inputs", folder / "in.npz")
    try:
        require_right(run_in_runtime(folder / "exported.onnx", inputs), expected)
    except NoKernelError:
        return "passed, but ONNX Runtime lacks a type"
    return "passed"


def main(program: str, pattern: str = "") -> int:
    def attempt(test: TestCase) -> str:
        try:
            with tempfile.TemporaryDirectory() as folder:
                return outcome_of(Program(program), test, Path(folder))
        except Exception as error:
            print(f"{test.name}: {type(error).__name__}: {' '.join(str(error).split())[:400]}")
            return "wrong"

    with warnings.catch_warnings(action="ignore"):  # of the overflows that the tests are about
        tests = [test for test in collect_testcases() if re.search(pattern, test.name)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        counts = Counter(pool.map(attempt, tests))
    print(f"ONNX {onnx.__version__}'s node tests: {dict(counts)}")
    return 0 if counts["wrong"] == 0 and (pattern or counts["passed"] >= LEAST_PASSED) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
