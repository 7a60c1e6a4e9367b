#!/usr/bin/env python3
"""Small states and long loops, a stencil, and graphs of many scalars, in JAX, CasADi and Ceres's Jets.

    scalar_workloads.py {jax,jax-scan,casadi,jets} WORKLOAD ...

Prints one JSON object for each of the workloads that the peer has a way to compute. Where it has several,
the fastest counts. Each must give the results of JAX's first. JETS_LIBRARY names the compiled jets.cpp.
"""

import ctypes
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from workloads import STEPS_IN_SCAN, measure, print_fastest

Form = Callable[..., Any]
PENDULUM_STEPS = 10_000
LOTKA_VOLTERRA_STEPS = 1000
RATES, POPULATIONS = np.array([1.5, 1.0, 3.0, 1.0]), np.ones(2)
DRAWS = np.random.default_rng(1).integers(0, 50, (2000, 3))


def inputs_of(name: str) -> list[np.ndarray]:
    """In the order that dodiff_bench takes them."""
    rng = np.random.default_rng(0)
    return {
        "pendulum": [np.array([9.81, 0.1, 1.0, 0.0])],
        "particle": [np.zeros(())],
        "expression": [rng.normal(0, 0.5, 20), DRAWS],
        "lotka_volterra": [],
        "ode_fit": [rng.normal(size=(50, 2))],
        "reprojection": [rng.normal(size=12), rng.normal(size=2)],
        "scalar_build": [rng.normal(size=5000)],
    }.get(name, [rng.normal(size=(256, 256))])


def arguments_of(name: str) -> list[np.ndarray]:
    """What a form is called with."""
    if name == "lotka_volterra":
        return [RATES, POPULATIONS]
    if name == "ode_fit":
        return [RATES, POPULATIONS, *inputs_of(name)]
    if name.startswith("wave"):
        return [*inputs_of(name), np.array(0.2)]
    return inputs_of(name)[: 1 if name == "expression" else None]


def pendulum_step(xp: Any, p: Any, state: Any) -> Any:
    angle, speed, total = state
    return angle + 1e-3 * speed, speed - 1e-3 * (p[0] * xp.sin(angle) + p[1] * speed), total + angle * angle


def lotka_volterra_step(stack: Form, p: Any, y: Any) -> Any:
    def slope(y: Any) -> Any:
        return stack([y[0] * (p[0] - p[1] * y[1]), y[1] * (p[3] * y[0] - p[2])])

    k1 = slope(y)
    k2 = slope(y + k1 * 0.005)
    k3 = slope(y + k2 * 0.005)
    return y + (k1 + (k2 + k3) * 2 + slope(y + k3 * 0.01)) * (0.01 / 6)


def expression(xp: Any, x: Any) -> Any:
    values, read = [x[i] for i in range(20)], set()
    for kind, *backs in DRAWS.tolist():
        places = [len(values) - 1 - back % len(values) for back in backs[: 1 if kind % 5 == 0 else 2]]
        read.update(places)
        a, b = values[places[0]], values[places[-1]]
        values.append(
            xp.sin(a) if kind % 5 == 0 else a + b if kind % 5 == 1 else a - b if kind % 5 == 2 else a * b
        )
    return sum(value for place, value in enumerate(values) if place not in read)


def residual(xp: Any, stack: Form, p: Any, seen: Any) -> Any:
    angle = xp.sqrt(sum(p[i] * p[i] for i in range(3)))
    axis, x = [p[i] / angle for i in range(3)], [p[9 + i] for i in range(3)]
    cosine, sine = xp.cos(angle), xp.sin(angle)
    along = sum(a * b for a, b in zip(axis, x)) * (1 - cosine)
    moved = [
        x[i] * cosine + (axis[i - 2] * x[i - 1] - axis[i - 1] * x[i - 2]) * sine + axis[i] * along + p[3 + i]
        for i in range(3)
    ]
    u, v = -moved[0] / moved[2], -moved[1] / moved[2]
    radius = u * u + v * v
    return p[6] * (1 + radius * (p[7] + radius * p[8])) * stack([u, v]) - seen


def particle(jax: Any, start: Any) -> Any:
    jnp = jax.numpy

    def miss(w: Any) -> Any:
        charges = jnp.array([10.0, 10.0]) - jnp.array([0.0, 1.0]) * w, jnp.array([10.0, 0.0])
        force = jax.grad(lambda x: sum(1 / jnp.sqrt(jnp.sum((x - charge) ** 2)) for charge in charges))
        x, v = jax.lax.while_loop(
            lambda s: (s[0] + 0.1 * s[1])[1] > 0,
            lambda s: (s[0] + 0.1 * s[1], s[1] - 0.1 * force(s[0])),
            (jnp.array([0.0, 8.0]), jnp.array([0.75, 0.0])),
        )
        return (x[0] - x[1] / v[1] * v[0]) ** 2

    def with_slope(w: Any) -> Any:
        return w, *jax.jvp(miss, (w,), (jnp.ones_like(w),))

    def descend(s: Any) -> Any:
        tried = with_slope(s[0] - s[3] * s[2])
        better, tenth = tried[1] < s[1], s[4] >= 9
        rate = s[3] * jnp.where(better, jnp.where(tenth, 2.0, 1.0), 0.5)
        kept = (jnp.where(better, new, old) for new, old in zip(tried, s))
        return *kept, rate, jnp.where(better & ~tenth, s[4] + 1, 0.0)

    def goes_on(s: Any) -> Any:
        return (abs(s[2]) > 1e-5) & (abs(s[3] * s[2]) > 1e-5)

    return jax.lax.while_loop(goes_on, descend, (*with_slope(start), 1e-5, 0.0))[0]


def ode_fit_forms(jax: Any) -> list[Form]:
    """JAX's own odeint, and then diffrax's solvers of orders 5 and 8, each in both modes."""
    import diffrax
    from jax.experimental.ode import odeint

    jnp, times = jax.numpy, np.linspace(0, 10, 50)

    def slope(_: Any, y: Any, p: Any) -> Any:
        return jnp.stack([y[0] * (p[0] - p[1] * y[1]), y[1] * (p[3] * y[0] - p[2])])

    def by_odeint(p: Any, start: Any, seen: Any) -> Any:
        path = odeint(lambda y, t, p: slope(t, y, p), start, times, p, rtol=1e-8, atol=1e-8)
        return jnp.sum((path - seen) ** 2)

    def by_diffrax(solver: Any, adjoint: Any, p: Any, start: Any, seen: Any) -> Any:
        options = {
            "saveat": diffrax.SaveAt(ts=times),
            "stepsize_controller": diffrax.PIDController(rtol=1e-8, atol=1e-8),
            "adjoint": adjoint,
        }
        path = diffrax.diffeqsolve(diffrax.ODETerm(slope), solver, 0, 10, None, start, p, **options).ys
        return jnp.sum((path - seen) ** 2)

    def forward(loss: Form) -> Form:
        return lambda *given: jax.jacfwd(lambda *given: (loss(*given),) * 2, (0, 1), has_aux=True)(*given)[
            ::-1
        ]

    forms = [jax.value_and_grad(by_odeint, (0, 1))]
    for solver in diffrax.Dopri5(), diffrax.Tsit5(), diffrax.Dopri8():
        stored = diffrax.RecursiveCheckpointAdjoint(checkpoints=256)  # more than it takes steps
        forms.append(jax.value_and_grad(partial(by_diffrax, solver, stored), (0, 1)))
        forms.append(forward(partial(by_diffrax, solver, diffrax.ForwardMode())))
    return forms


def jax_forms() -> dict[str, list[Form]]:
    import jax

    jax.config.update("jax_enable_x64", True)
    jnp = jax.numpy

    def iterated(steps: int, start: Any, step: Form) -> Any:
        return jax.lax.scan(lambda state, _: (step(state), None), start, length=steps)[0]

    def in_both_modes(function: Form) -> list[Form]:
        def forward(*given: Any) -> Any:
            return jax.jacfwd(lambda *given: (function(*given),) * 2, has_aux=True)(*given)[::-1]

        return [jax.value_and_grad(function), forward]

    def pendulum(p: Any) -> Any:
        return iterated(PENDULUM_STEPS, (p[2], p[3], 0.0), partial(pendulum_step, jnp, p))[2]

    def lotka_volterra(p: Any, start: Any) -> Any:
        return jnp.sum(iterated(LOTKA_VOLTERRA_STEPS, start, partial(lotka_volterra_step, jnp.stack, p)) ** 2)

    def wave(start: Any, stiffness: Any) -> Any:
        def step(state: Any) -> Any:
            now, last = state
            u = jnp.pad(now, 1)
            curvature = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * now
            return 2 * now - last + stiffness * curvature, now

        return iterated(2000, (start, start), step)[0]

    errors = partial(residual, jnp, jnp.stack)
    return {
        "pendulum": in_both_modes(pendulum),
        "particle": [partial(particle, jax)],
        "expression": [jax.value_and_grad(partial(expression, jnp))],
        "lotka_volterra": in_both_modes(lotka_volterra),
        "ode_fit": ode_fit_forms(jax),
        "reprojection": [
            lambda *given, mode=mode: (errors(*given), mode(errors)(*given))
            for mode in (jax.jacrev, jax.jacfwd)
        ],
        "wave": [wave],
        "wave_gradient": [jax.value_and_grad(lambda *given: jnp.sum(wave(*given) ** 2), (0, 1))],
    }


def rosenbrock_gradient() -> Any:
    import casadi

    x = casadi.SX.sym("x", 5000)
    a, b = x[:-1], x[1:]  # these make the same scalar nodes as a loop, but not from Python
    total = casadi.sum1(100 * (b - a * a) ** 2 + (1 - a) ** 2)
    return casadi.Function("gradient", [x], [casadi.gradient(total, x)])


def casadi_function(name: str) -> Any:
    """Loops are unrolled, which is the quickest form in its virtual machine."""
    import casadi

    given = [casadi.SX.sym("x", array.size) for array in arguments_of(name)]
    p, state = given[0], given[-1]
    if name == "reprojection":
        errors = residual(casadi, casadi.vcat, *given)
        return casadi.Function(name, given, [errors, casadi.densify(casadi.jacobian(errors, p).T)])
    if name == "pendulum":
        state = p[2], p[3], 0
        for _ in range(PENDULUM_STEPS):
            state = pendulum_step(casadi, p, state)
        value = state[2]
    elif name == "lotka_volterra":
        for _ in range(LOTKA_VOLTERRA_STEPS):
            state = lotka_volterra_step(casadi.vcat, p, state)
        value = casadi.sumsqr(state)
    else:
        value = expression(casadi, p)
    return casadi.Function(name, given, [value, casadi.densify(casadi.gradient(value, p))])


def results_of(name: str) -> list[np.ndarray]:
    """What dodiff and each peer must give."""
    if name == "scalar_build":
        return [rosenbrock_gradient()(*inputs_of(name)).full()]
    import jax

    return [np.asarray(leaf) for leaf in jax.tree.leaves(jax_forms()[name][0](*arguments_of(name)))]


def require_results(name: str, arrays: list[Any]) -> None:
    ours, theirs = (
        np.concatenate([np.ravel(array) for array in each]) for each in (arrays, results_of(name))
    )
    share = 1e-4 if name == "ode_fit" else 1e-8  # each adaptive solver takes its own steps
    np.testing.assert_allclose(ours, theirs, atol=share * np.abs(theirs).max(), equal_nan=False)


def median_us(call: Callable[[], Any], repeats: int) -> float:
    """For a call so long that a few will do. What it returns is freed outside the time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        del result
    return 1e6 * statistics.median(times)


def time_jax(name: str, steps: int) -> list[float]:
    import jax

    def in_loop(form: Form) -> Form:
        # Each step's inputs read all the results of the last, or XLA would leave out some of its work.
        def step(last: Any, *given: Any) -> Any:
            nothing = 0 * sum(leaf.sum() for leaf in jax.tree.leaves(last))
            return form(*(array + nothing for array in given)), None

        return lambda *given: jax.lax.scan(
            lambda last, _: step(last, *given), form(*given), length=steps - 1
        )[0]

    def timed(form: Form) -> float:
        arrays = [jax.numpy.asarray(array) for array in arguments_of(name)]
        compiled = jax.jit(form if steps == 1 else in_loop(form))

        def call() -> Any:
            return jax.block_until_ready(compiled(*arrays))

        if name.startswith("wave"):
            return median_us(call, 5)  # which leaves out the first, with its compiling
        require_results(name, jax.tree.leaves(call()))
        return measure(call, lambda: None, steps)["us"]

    # XLA takes minutes to compile the expression's thousands of ops.
    return [] if name == "expression" else [timed(form) for form in jax_forms().get(name, [])]


def time_casadi(name: str) -> list[float]:
    if name == "scalar_build":
        return [median_us(rosenbrock_gradient, 9)]
    if name not in ("pendulum", "expression", "lotka_volterra", "reprojection"):
        return []
    function, given = casadi_function(name), arguments_of(name)
    results = [np.zeros(function.nnz_out(i)) for i in range(2)]
    buffer, call = function.buffer()  # a call that makes no Python object
    for i, array in enumerate(given):
        buffer.set_arg(i, array.data)
    for i, array in enumerate(results):
        buffer.set_res(i, array.data)
    call()
    require_results(name, results)
    return [measure(call, lambda: None)["us"]]


def time_jets(name: str) -> list[float]:
    forms = {"lotka_volterra": ("lotkaVolterra", 5, 10), "reprojection": ("reprojection", 26, 1000)}
    if name not in forms:
        return []
    symbol, size, calls = forms[name]
    arrays = [*arguments_of(name), np.zeros(size)]
    function = ctypes.CDLL(os.environ["JETS_LIBRARY"])[symbol]
    call = partial(function, *(ctypes.c_void_p(array.ctypes.data) for array in arrays), calls)
    call()
    require_results(name, arrays[-1:])
    return [measure(call, lambda: None)["us"] / calls]


def times_of(peer: str, name: str) -> list[float]:
    if peer.startswith("jax"):
        return time_jax(name, STEPS_IN_SCAN if peer == "jax-scan" else 1)
    return time_casadi(name) if peer == "casadi" else time_jets(name)


if __name__ == "__main__":
    print_fastest(__doc__, ["jax", "jax-scan", "casadi", "jets"], times_of)
