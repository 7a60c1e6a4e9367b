#!/usr/bin/env python3
"""Whole Jacobians and Hessians, and the gradients of single examples, in JAX, PyTorch and CasADi.

    derivative_workloads.py {jax,jax-scan,torch,casadi} [WORKLOAD ...]

Prints one JSON object for each of the workloads that the peer has a way to compute. Where it has several,
such as forward and reverse mode, the fastest counts.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from workloads import STEPS_IN_SCAN, dense_layers, measure, print_fastest

Form = Callable[..., Any]


def inputs_of(name: str) -> list[np.ndarray]:
    """In the order that dodiff_bench takes them."""
    rng = np.random.default_rng(0)
    if name == "jacobian_network":
        layers = [(0.125, (64, 64)), (0.1, (64,))] * 2
        return [rng.normal(size=64), *(rng.normal(0, scale, shape) for scale, shape in layers)]
    if name == "bundle_adjustment":
        count = 200_000
        cameras, points = rng.normal(0, 0.1, (100, 11)), rng.normal(0, 0.1, (40_000, 3)) + np.array([0, 0, 2])
        seen = rng.integers(0, 100, count), rng.integers(0, 40_000, count)
        return [cameras, points, rng.normal(size=count), rng.normal(size=(count, 2)), *seen]
    if name == "per_example":
        images = rng.normal(size=(64, 784)).astype(np.float32)
        return [*dense_layers(784, 256, 128, 10), images, rng.integers(0, 10, 64)]
    return [rng.normal(size=1000)]


def rosenbrock_terms(x: Any) -> Any:
    return 100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2


def reprojection_error(xp: Any, camera: Any, point: Any, weight: Any, feature: Any) -> Any:
    x = [point[i] - camera[3 + i] for i in range(3)]
    angle = xp.sqrt(sum(camera[i] * camera[i] for i in range(3)))
    axis = [camera[i] / angle for i in range(3)]
    cosine, sine = xp.cos(angle), xp.sin(angle)
    along = sum(a * b for a, b in zip(axis, x)) * (1 - cosine)
    seen = [
        x[i] * cosine + (axis[i - 2] * x[i - 1] - axis[i - 1] * x[i - 2]) * sine + axis[i] * along
        for i in range(3)
    ]
    u, v = seen[0] / seen[2], seen[1] / seen[2]
    radius = u * u + v * v
    scale = camera[6] * (1 + radius * (camera[9] + radius * camera[10]))
    return weight * (xp.stack([u * scale + camera[7], v * scale + camera[8]]) - feature)


def forms_of(transforms: Any, xp: Any, nn: Any) -> dict[str, list[Form]]:
    """For JAX or PyTorch, whose transforms have the same names."""
    modes = transforms.jacrev, transforms.jacfwd

    def network(x: Any, w1: Any, b1: Any, w2: Any, b2: Any) -> Any:
        return xp.tanh(xp.tanh(x @ w1 + b1) @ w2 + b2)

    def bundle(mode: Any) -> Form:
        blocks = transforms.vmap(mode(lambda *each: reprojection_error(xp, *each), (0, 1, 2)))
        return lambda cameras, points, w, features, i, j: blocks(cameras[i], points[j], w, features)

    def loss(p: Any, image: Any, label: Any) -> Any:
        logits = nn.relu(nn.relu(image @ p[0] + p[1]) @ p[2] + p[3]) @ p[4] + p[5]
        return -nn.log_softmax(logits, -1)[label[None]].sum()

    slope = transforms.grad(lambda x: rosenbrock_terms(x).sum())
    each = transforms.vmap(transforms.grad(loss), (None, 0, 0))
    return {
        "hessian_dense": [mode(slope) for mode in modes],
        "jacobian_network": [mode(network) for mode in modes],
        "bundle_adjustment": [bundle(mode) for mode in modes],
        "per_example": [lambda *arrays: each(arrays[:6], *arrays[6:])],
    }


def jax_forms() -> dict[str, list[Form]]:
    import jax

    jax.config.update("jax_enable_x64", True)
    return forms_of(jax, jax.numpy, jax.nn)


def time_jax(name: str, steps: int) -> list[float]:
    import jax

    def in_loop(form: Form) -> Form:
        # Each step's inputs read the result of the last, or XLA would do some of its work only once.
        def step(last: Any, *given: Any) -> Any:
            return form(*(array + 0 * last.ravel()[0] for array in given)), None

        return lambda *given: jax.lax.scan(
            lambda last, _: step(last, *given), form(*given), length=steps - 1
        )[0]

    def timed(form: Form) -> float:
        arrays = [jax.numpy.asarray(array) for array in inputs_of(name)]
        compiled = jax.jit(form if steps == 1 else in_loop(form))
        return measure(lambda: jax.block_until_ready(compiled(*arrays)), lambda: None, steps)["us"]

    return [timed(form) for form in jax_forms().get(name, [])]


def time_torch(name: str) -> list[float]:
    import torch

    def timed(form: Form) -> float:
        arrays = [torch.from_numpy(array) for array in inputs_of(name)]
        return measure(lambda: form(*arrays), lambda: None)["us"]

    return [timed(form) for form in forms_of(torch.func, torch, torch.nn.functional).get(name, [])]


def casadi_hessian(is_dense: bool) -> tuple[Callable[[], Any], np.ndarray]:
    """A call that makes no Python object, and the array that it fills."""
    import casadi

    x = casadi.SX.sym("x", 1000)
    sparse = casadi.Function("sparse", [x], [casadi.hessian(casadi.sum1(rosenbrock_terms(x)), x)[0]])
    argument = casadi.MX.sym("x", 1000)
    function = (
        casadi.Function("dense", [argument], [casadi.densify(sparse(argument))]) if is_dense else sparse
    )
    given, result = inputs_of("hessian_sparse")[0], np.zeros(function.nnz_out(0))
    buffer, call = function.buffer()
    buffer.set_arg(0, given.data)
    buffer.set_res(0, result.data)
    return lambda alive=(buffer, given, result): call(), result


def results_of(name: str, inputs: list[np.ndarray]) -> list[np.ndarray]:
    """What dodiff must give, in its layout."""
    if name == "hessian_sparse":
        call, values = casadi_hessian(False)
        call()
        return [values]
    results = jax_forms()[name][0](*inputs)
    if name == "bundle_adjustment":
        blocks = np.concatenate([results[0], results[1], results[2][..., None]], -1).reshape(-1, 30)
        return [np.delete(blocks, [8, 15 + 7], 1)]  # each error reads one coordinate of the principal point
    return list(results) if name == "per_example" else [results]


def times_of(peer: str, name: str) -> list[float]:
    if peer == "torch":
        return time_torch(name)
    if peer != "casadi":
        return time_jax(name, STEPS_IN_SCAN if peer == "jax-scan" else 1)
    if not name.startswith("hessian"):
        return []
    return [measure(casadi_hessian(name == "hessian_dense")[0], lambda: None)["us"]]


if __name__ == "__main__":
    print_fastest(__doc__, ["jax", "jax-scan", "torch", "casadi"], times_of)
