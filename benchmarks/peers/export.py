"""Writes each workload's inputs, and a peer's results from them, as IDX files for dodiff_bench.

usage: export.py DIR WORKLOAD ...
"""

import sys
from pathlib import Path
from typing import Any

import derivative_workloads
import larger_workloads
import numpy as np
import scalar_workloads
import seed_ops
import table_workloads
from further_workloads import FURTHER_WORKLOADS, FurtherTorchOps
from targets import DERIVATIVES, LARGER, SCALARS, TABLES
from workloads import WORKLOADS, Coo

MODELS = WORKLOADS | FURTHER_WORKLOADS
TRAINING_STEPS = 4

# By the stem of their files.
Arrays = dict[str, list[Any]]


def write_idx(path: Path, array: np.ndarray) -> None:
    code, dtype = {"u": (0x08, "u1"), "i": (0x0C, ">i4"), "f": (0x0E, ">f8")}[array.dtype.kind]
    header = bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    path.write_bytes(header + array.astype(dtype).tobytes())


def core_op(name: str) -> Arrays:
    sparse = [seed_ops.sparse.indices, seed_ops.sparse.values, seed_ops.dense]
    inputs = {
        "broadcast_add_dim0": [seed_ops.matrix, seed_ops.column],
        "broadcast_add_dim1": [seed_ops.matrix, seed_ops.row],
        "bias_add_nhwc": [seed_ops.nhwc, seed_ops.bias],
        "bias_add_nchw": [seed_ops.nchw, seed_ops.bias],
        "sum_axis0": [seed_ops.matrix],
        "sum_axis1": [seed_ops.matrix],
        "sum_axes023": [seed_ops.nchw],
        "spmm": sparse,
        "spmm_adjoint_a": sparse,
        "quantized_max_pool": [seed_ops.codes],
    }
    result = seed_ops.torch_cases()[name]()
    if name == "quantized_max_pool":
        result = result.int_repr().permute(0, 2, 3, 1)
    return {"input": inputs[name], "result": [result]}


def model(name: str) -> Arrays:
    """The results are the losses of the first steps, which so depend on the gradients and the updater."""
    workload, ops = MODELS[name](), FurtherTorchOps("torch", "cpu")
    params = [ops.load(p).requires_grad_() for p in workload.params]
    adam = ops.torch.optim.Adam(params, 1e-3)
    losses = []
    for _ in range(TRAINING_STEPS if workload.trains else 1):
        adam.zero_grad()
        loss = workload.loss(ops, params, *map(ops.load, workload.data))
        loss.backward()
        adam.step()
        losses.append(loss.detach())
    data = [part for d in workload.data for part in ((d.indices, d.values) if isinstance(d, Coo) else (d,))]
    gradients = [] if workload.trains else [p.grad for p in params]
    return {"input": workload.params + data, "result": losses, "gradient": gradients}


def derivative(name: str) -> Arrays:
    inputs = derivative_workloads.inputs_of(name)
    first, *others = derivative_workloads.results_of(name, inputs)
    return {"input": inputs, "result": [first], "gradient": others}


def scalar(name: str) -> Arrays:
    first, *others = scalar_workloads.results_of(name)
    return {"input": scalar_workloads.inputs_of(name), "result": [first], "gradient": others}


def table(name: str) -> Arrays:
    return {"input": table_workloads.inputs_of(name), "result": table_workloads.results_of(name)}


def larger(name: str, folder: Path) -> Arrays:
    if name in larger_workloads.ATTENTIONS:
        first, *others = larger_workloads.attention_step(name)()
        return {"input": larger_workloads.inputs_of(name), "result": [first], "gradient": others}
    larger_workloads.write_model(name, folder)
    return {"result": larger_workloads.runtime_step(folder, exact=True)()}


def main(directory: str, *names: str) -> None:
    for name in names:
        folder = Path(directory, name)
        folder.mkdir()
        kinds = (MODELS, model), (DERIVATIVES, derivative), (SCALARS, scalar), (TABLES, table)
        arrays_of = next((kind for group, kind in kinds if name in group), core_op)
        for stem, arrays in (larger(name, folder) if name in LARGER else arrays_of(name)).items():
            for i, array in enumerate(arrays):
                write_idx(folder / f"{stem}{i}", np.asarray(array))


if __name__ == "__main__":
    main(*sys.argv[1:])
