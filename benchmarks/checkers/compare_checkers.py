"""Gives four gradient checkers the same functions and Jacobians, and prints how often each one objects.

usage: compare_checkers.py LIBRARY
"""

import ctypes
import sys
from collections import Counter
from collections.abc import Callable
from enum import IntEnum
from typing import Any

import jax
import jax.test_util
import numpy as np
import torch
from cases import RIGHT, WRONG, Case, Family, Function

TRIALS = 100
NUMBERS = ctypes.POINTER(ctypes.c_double)


class Outcome(IntEnum):
    PASSED = 0
    FAILED = 1
    INCONCLUSIVE = 2


Checker = Callable[[Case], Outcome]


def through_c(check: Any) -> Checker:
    def run(case: Case) -> Outcome:
        inputs, outputs = case.at.size, case.f(case.at).size

        def callback(function: Function) -> Any:
            def call(x: Any, results: Any) -> None:
                values = function(np.ctypeslib.as_array(x, (inputs,))).ravel()
                np.ctypeslib.as_array(results, values.shape)[:] = values

            return ctypes.CFUNCTYPE(None, NUMBERS, NUMBERS)(call)

        at = case.at.ctypes.data_as(NUMBERS)
        return Outcome(check(callback(case.f), callback(case.jacobian), at, inputs, outputs))

    return run


def with_pytorch(case: Case) -> Outcome:
    class Given(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, x: torch.Tensor) -> torch.Tensor:
            context.save_for_backward(x)
            return torch.from_numpy(case.f(x.detach().numpy()))

        @staticmethod
        def backward(context: Any, *gradients: torch.Tensor) -> torch.Tensor:
            return gradients[0] @ torch.from_numpy(case.jacobian(context.saved_tensors[0].detach().numpy()))

    x = torch.tensor(case.at, requires_grad=True)
    return (
        Outcome.PASSED if torch.autograd.gradcheck(Given.apply, x, raise_exception=False) else Outcome.FAILED
    )


def with_jax(case: Case) -> Outcome:
    given = jax.custom_jvp(lambda x: case.f(np.asarray(x)))
    given.defjvp(lambda xs, ts: (given(xs[0]), jax.numpy.asarray(case.jacobian(np.asarray(xs[0]))) @ ts[0]))
    try:
        jax.test_util.check_grads(given, (case.at,), order=1)
    except AssertionError:
        return Outcome.FAILED
    return Outcome.PASSED


def cell(checker: Checker, family: Family) -> str:
    counts = Counter(checker(family(np.random.default_rng(seed))) for seed in range(TRIALS))
    inconclusive = counts[Outcome.INCONCLUSIVE]
    return f"{counts[Outcome.FAILED]}" + (f" ({inconclusive})" if inconclusive else "")


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    np.seterr(all="ignore")
    library = ctypes.CDLL(sys.argv[1])
    checkers = {
        "dodiff": through_c(library.checkWithDodiff),
        "PyTorch": with_pytorch,
        "JAX": with_jax,
        "Ceres": through_c(library.checkWithCeres),
    }
    print(f"| Of {TRIALS} seeds | {' | '.join(checkers)} |\n|---|{'--:|' * len(checkers)}")
    for heading, families in (("Wrong, and caught", WRONG), ("Right, and falsely flagged", RIGHT)):
        print(f"| **{heading}** |{' |' * len(checkers)}")
        for name, family in families.items():
            print(f"| {name} | {' | '.join(cell(each, family) for each in checkers.values())} |", flush=True)


if __name__ == "__main__":
    main()
