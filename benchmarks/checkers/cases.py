"""Functions with Jacobians that are right, or wrong in a known way."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Case:
    f: Function  # gives [outputs]
    jacobian: Function  # gives [outputs, inputs]
    at: np.ndarray


Family = Callable[[Generator], Case]


def summed(curve: Function, slope: Function, at: np.ndarray) -> Case:
    return Case(lambda x: np.sum(curve(x), keepdims=True), lambda x: slope(x)[None], at)


def rosenbrock(inputs: int) -> Family:
    def f(x: np.ndarray) -> np.ndarray:
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2, keepdims=True)

    def jacobian(x: np.ndarray) -> np.ndarray:
        valley = x[1:] - x[:-1] ** 2
        return (np.append(-400 * x[:-1] * valley - 2 * (1 - x[:-1]), 0) + np.append(0, 200 * valley))[None]

    return lambda random: Case(f, jacobian, random.normal(size=inputs))


def sines(input_scale: float = 1, output_scale: float = 1, offset: float = 0) -> Family:
    return lambda random: summed(
        lambda x: output_scale * np.sin(x / input_scale) + offset,
        lambda x: output_scale * np.cos(x / input_scale) / input_scale,
        input_scale * random.normal(size=10),
    )


def mixed_units(random: Generator) -> Case:
    return Case(
        lambda x: np.array([x[0] * x[1], 1e-6 * (x[0] + x[1] ** 2)]),
        lambda x: np.array([[x[1], x[0]], [1e-6, 2e-6 * x[1]]]),
        random.uniform(0.5, 2, 2),
    )


def pulse(random: Generator) -> Case:
    def curve(t: np.ndarray) -> np.ndarray:
        return np.exp(-(((t - 1.2e9) / 0.1) ** 2))

    return summed(curve, lambda t: -200 * (t - 1.2e9) * curve(t), 1.2e9 + random.uniform(0.02, 0.15, 1))


def on_bounds(random: Generator) -> Case:
    at = np.append(np.zeros(9), random.uniform(0.5, 2))
    return summed(lambda x: np.where(x < 0, np.nan, 3 * x + x * x), lambda x: 3 + 2 * x, at)


def log_sum_exp(random: Generator) -> Case:
    def f(x: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(x, keepdims=True)

    return Case(f, lambda x: np.exp(x - f(x))[None], 10 * random.normal(size=10))


def one_kink(random: Generator) -> Case:
    return summed(lambda x: np.maximum(x, 0), lambda x: 1.0 * (x > 0), np.append(random.normal(size=9), 0))


def single_precision(random: Generator) -> Case:
    return summed(lambda x: np.sin(x.astype(np.float32)).astype(np.float64), np.cos, random.normal(size=10))


def with_jacobian(family: Family, change: Callable[[np.ndarray, int], np.ndarray]) -> Family:
    """`change` also gets the index of a random entry."""

    def spoilt(random: Generator) -> Case:
        case = family(random)
        entry = int(random.integers(case.jacobian(case.at).size))
        return replace(case, jacobian=lambda x: change(case.jacobian(x), entry))

    return spoilt


def one_off_by(error: float, family: Family) -> Family:
    return with_jacobian(
        family, lambda j, entry: j * (1 + error * (np.arange(j.size) == entry).reshape(j.shape))
    )


WRONG: dict[str, Family] = {
    "Rosenbrock, 10 inputs: one element off by 1%": one_off_by(1e-2, rosenbrock(10)),
    "The same, off by 1e-4": one_off_by(1e-4, rosenbrock(10)),
    "The same, off by 5e-6": one_off_by(5e-6, rosenbrock(10)),
    "Rosenbrock, 1,000 inputs: one off by 1e-4": one_off_by(1e-4, rosenbrock(1000)),
    "Outputs near 1e-6: one element off by 10%": one_off_by(0.1, sines(output_scale=1e-6)),
    "A row near 1e-6 with the wrong sign": with_jacobian(mixed_units, lambda j, _: j * [[1], [-1]]),
    "A pulse 0.1 wide at 1.2e9: slope given as 0.01": with_jacobian(
        pulse, lambda j, _: np.full_like(j, 0.01)
    ),
    "Nine inputs on a bound: -300 for 3": with_jacobian(on_bounds, lambda j, _: np.where(j == 3, -300, j)),
    "Log-sum-exp with tails: one off by 10%": one_off_by(0.1, log_sum_exp),
}

RIGHT: dict[str, Family] = {
    "Rosenbrock, 1,000 inputs": rosenbrock(1000),
    "Inputs near 1e-6": sines(input_scale=1e-6),
    "Outputs near 1e6 that vary by 1": sines(offset=1e5),
    "A pulse 0.1 wide at 1.2e9": pulse,
    "Nine inputs on a bound, with NaN below it": on_bounds,
    "Log-sum-exp with tails": log_sum_exp,
    "ReLU with one input of ten at 0": one_kink,
    "Computed in single precision": single_precision,
}
