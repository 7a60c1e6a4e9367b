#!/usr/bin/env python3
"""A few rows of a large table, and lines as long as a vocabulary, in PyTorch.

    table_workloads.py torch [WORKLOAD ...]

Prints one JSON object for each workload.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from workloads import measure, print_fastest

ROWS, WIDTH, BATCH = 1_000_000, 64, 256
STRIDE = 7919  # by which the ids move on in each step
OPTIMIZERS = {"embedding_sgd": "SGD", "embedding_adagrad": "Adagrad", "embedding_lazy_adam": "SparseAdam"}


def inputs_of(name: str) -> list[np.ndarray]:
    """In the order that dodiff_bench takes them."""
    rng = np.random.default_rng(0)
    if name not in OPTIMIZERS:
        return [rng.normal(size=(16, 50_257) if name == "top_k" else (1000, 1000)).astype(np.float32)]
    ids = rng.integers(0, ROWS, BATCH)
    # Some come twice in a batch. Some read what the last step wrote, so that the losses depend on the steps.
    ids[:16] = ids[16:32]
    ids[32:96] = (ids[96:160] - STRIDE) % ROWS
    targets = rng.normal(size=(BATCH, WIDTH)).astype(np.float32)
    targets[32:96] = targets[96:160]
    return [ids, targets]


def step_of(name: str) -> Callable[[], Any]:
    import torch

    inputs = [torch.from_numpy(array) for array in inputs_of(name)]
    if name == "top_k":
        return lambda: inputs[0].topk(50).values
    if name not in OPTIMIZERS:
        out = torch.empty_like(inputs[0])
        return lambda: getattr(torch, name)(inputs[0], 1, out=out)
    table = torch.zeros(ROWS, WIDTH, requires_grad=True)
    optimizer = getattr(torch.optim, OPTIMIZERS[name])([table], lr=0.01)

    def step() -> Any:
        ids, targets = inputs
        optimizer.zero_grad()
        loss = (torch.nn.functional.embedding(ids, table, sparse=True) - targets).square().sum()
        loss.backward()
        optimizer.step()
        inputs[0] = (ids + STRIDE) % ROWS
        return loss.detach()

    return step


def results_of(name: str) -> list[Any]:
    step = step_of(name)
    return [step() for _ in range(4 if name in OPTIMIZERS else 1)]


def times_of(_peer: str, name: str) -> list[float]:
    return [measure(step_of(name), lambda: None)["us"]]


if __name__ == "__main__":
    print_fastest(__doc__, ["torch"], times_of)
