#!/usr/bin/env python3
"""The five core ops, forward only, timed in TensorFlow or in PyTorch with SciPy.

    seed_ops.py {tensorflow,torch} [CASE ...]

Prints one JSON object a case: the median microseconds of one call, float32 unless named.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from workloads import measure, normal, random_coo, rng

matrix, row, column = normal(2048, 1024), normal(1024), normal(2048)
nhwc, nchw, bias = normal(32, 28, 28, 64), normal(32, 64, 28, 28), normal(64)
sparse, dense = random_coo(8192, 8192, 262144), normal(8192, 64)
codes = rng.integers(0, 256, (32, 56, 56, 64), dtype=np.uint8)

Cases = dict[str, Callable[[], Any]]


def tensorflow_cases() -> Cases:
    import tensorflow as tf

    m, r, c, last, first, b, d = map(tf.constant, (matrix, row, column[:, None], nhwc, nchw, bias, dense))
    a = tf.SparseTensor(sparse.indices, sparse.values, sparse.shape)
    q, low, high = tf.bitcast(codes, tf.quint8), tf.constant(0.0), tf.constant(6.0)
    pool = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
    return {
        "broadcast_add_dim1": lambda: m + r,
        "broadcast_add_dim0": lambda: m + c,
        "bias_add_nhwc": lambda: tf.nn.bias_add(last, b),
        "bias_add_nchw": lambda: tf.nn.bias_add(first, b, "NCHW"),
        "sum_axis0": lambda: tf.reduce_sum(m, 0),
        "sum_axis1": lambda: tf.reduce_sum(m, 1),
        "sum_axes023": lambda: tf.reduce_sum(first, [0, 2, 3]),
        "spmm": lambda: tf.sparse.sparse_dense_matmul(a, d),
        "spmm_adjoint_a": lambda: tf.sparse.sparse_dense_matmul(a, d, adjoint_a=True),
        "quantized_max_pool": lambda: tf.raw_ops.QuantizedMaxPool(
            input=q, min_input=low, max_input=high, **pool
        ),
    }


def torch_cases() -> Cases:
    import scipy.sparse
    import torch

    m, r, c, last, first, b, d = map(torch.tensor, (matrix, row, column[:, None], nhwc, nchw, bias, dense))
    a = torch.sparse_coo_tensor(sparse.indices.T, sparse.values, sparse.shape).to_sparse_csr()
    transposed = scipy.sparse.csr_array((sparse.values, sparse.indices.T), sparse.shape).T
    q = torch._make_per_tensor_quantized_tensor(torch.tensor(codes), 6 / 255, 0).permute(0, 3, 1, 2)
    m_out, last_out, first_out = map(torch.empty_like, (m, last, first))
    return {
        "broadcast_add_dim1": lambda: torch.add(m, r, out=m_out),
        "broadcast_add_dim0": lambda: torch.add(m, c, out=m_out),
        "bias_add_nhwc": lambda: torch.add(last, b, out=last_out),
        "bias_add_nchw": lambda: torch.add(first, b[:, None, None], out=first_out),
        "sum_axis0": lambda: m.sum(0),
        "sum_axis1": lambda: m.sum(1),
        "sum_axes023": lambda: first.sum((0, 2, 3)),
        "spmm": lambda: a @ d,
        "spmm_adjoint_a": lambda: transposed @ dense,
        "quantized_max_pool": lambda: torch.nn.functional.max_pool2d(q, 3, 2, ceil_mode=True),
    }


if __name__ == "__main__":
    peers = {"tensorflow": tensorflow_cases, "torch": torch_cases}
    if len(sys.argv) < 2 or sys.argv[1] not in peers:
        sys.exit(__doc__)
    cases = peers[sys.argv[1]]()
    for name in sys.argv[2:] or cases:
        figures = measure(cases[name], lambda: None)
        print(json.dumps({"workload": name, "peer": sys.argv[1], **figures}), flush=True)
