"""Runs the node tests that come with the onnx package through `dodiff run`, and then those that pass through
`dodiff convert` and ONNX Runtime.

usage: check_node_tests.py DODIFF [FOLDER]
"""

import os
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
from onnx import numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernelError
from peers import Arrays, Program, RefusedError, require_close, run_in_runtime, save

LEAST_PASSED = 1200
# Their expected values are the draws of NumPy's generator.
RANDOM = re.compile(r"test_(bernoulli|training_dropout(_default)?(_mask)?$)")
# Their expected values wrap around, where the specification and ONNX Runtime saturate.
MISTAKEN = {"test_qlinearmatmul_2D_int8_float32", "test_qlinearmatmul_3D_int8_float32"}


def arrays_in(folder: Path, role: str, declared: list[onnx.ValueInfoProto]) -> Arrays:
    """Those that a .npz file can hold. A model with any other is refused for its types."""
    arrays = {}
    for i, each in enumerate(declared):
        if each.type.HasField("tensor_type"):
            array = numpy_helper.to_array(onnx.load_tensor(folder / f"{role}_{i}.pb"))
            if array.dtype.isbuiltin == 1 and array.dtype.kind in "biufc":
                arrays[each.name] = array
    return arrays


def outcome_of(dodiff: Program, test: Path) -> str:
    model, data = test / "model.onnx", test / "test_data_set_0"
    graph = onnx.load(model).graph
    stored = {each.name for each in graph.initializer}
    inputs = arrays_in(data, "input", [each for each in graph.input if each.name not in stored])
    try:
        outputs = dodiff.run(model, inputs)
    except RefusedError as error:
        if "cannot be imported:" not in str(error):
            raise
        return "refused"
    if RANDOM.match(test.name):
        return "random"
    expected = arrays_in(data, "output", list(graph.output))
    if test.name in MISTAKEN:
        expected = run_in_runtime(model, inputs)
    require_close(outputs, expected, 1e-3, 1e-6)

    with tempfile.TemporaryDirectory() as folder:
        given, exported = Path(folder, "in.npz"), Path(folder, "model.onnx")
        save(given, inputs)
        dodiff("convert", model, exported, "--inputs", given)
        try:
            require_close(run_in_runtime(exported, inputs), expected, 1e-3, 1e-6)
        except NoKernelError:
            return "passed, but ONNX Runtime lacks a type"
    return "passed"


def main(program: str, folder: str = f"{onnx.__path__[0]}/backend/test/data/node") -> int:
    def attempt(test: Path) -> str:
        try:
            return outcome_of(Program(program), test)
        except Exception as error:
            print(f"{test.name}: {type(error).__name__}: {' '.join(str(error).split())[:400]}")
            return "wrong"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        counts = Counter(pool.map(attempt, sorted(Path(folder).iterdir())))
    print(f"ONNX {onnx.__version__}'s node tests: {dict(counts)}")
    return 0 if counts["wrong"] == 0 and counts["passed"] >= LEAST_PASSED else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
