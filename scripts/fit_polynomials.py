"""Prints linalg/internal/linalg/simd/coefficients.hpp, which clang-format then lays out.

Needs mpmath.   usage: fit_polynomials.py
"""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp

Function = Callable[[mp.mpf], mp.mpf]


@dataclass
class Fit:
    """P, or P / Q with Q(0) = 1, such that the largest of weight * |error| is nearly the least possible."""

    name: str
    formula: str
    target: Function
    weight: Function
    interval: tuple[float, float]
    terms: int
    denominator_terms: int = 1

    def solve(self) -> tuple[list[mp.mpf], list[mp.mpf], mp.mpf]:
        """Lawson's iteration: least squares, with more and more emphasis on the points that are worst."""
        count = 200
        low, high = self.interval
        xs = [low + (high - low) * mp.sinpi((i + 0.5) / (2 * count)) ** 2 for i in range(count)]
        ys, weights = [self.target(x) for x in xs], [self.weight(x) for x in xs]
        columns = [[x**n for x in xs] for n in range(self.terms)]
        columns += [[-y * x**n for x, y in zip(xs, ys)] for n in range(1, self.denominator_terms)]
        emphasis, below = [1] * count, [1] * count
        for step in range(24):
            scales = [e * (w / b) ** 2 for e, w, b in zip(emphasis, weights, below)]
            scaled = [[s * value for s, value in zip(scales, column)] for column in columns]
            gram = mp.matrix([[mp.fdot(a, b) for b in columns] for a in scaled])
            solution = list(mp.lu_solve(gram, [mp.fdot(a, ys) for a in scaled]))
            p, q = solution[: self.terms], [mp.mpf(1), *solution[self.terms :]]
            below = [mp.polyval(q[::-1], x) for x in xs]
            errors = [w * abs(mp.polyval(p[::-1], x) / b - y) for x, y, w, b in zip(xs, ys, weights, below)]
            if step >= 3:  # Q has settled
                emphasis = [e * error for e, error in zip(emphasis, errors)]
        return p, q, max(errors)


def of_square(function: Function) -> Function:
    return lambda square: function(mp.sqrt(square))


def fits(single: bool) -> list[Fit]:
    erf_limit, normal_limit = (4, 14.5) if single else (6, 39)
    least_weight = 2.0 ** (-22 if single else -51)  # keeps the exponent of a negligible erfc near the truth
    atanh_rest = of_square(lambda s: (2 * mp.atanh(s) / s - 2) / s**2)
    return [
        Fit(
            "exp",
            "e^r = 1 + r + r^2 P(r)",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: abs(r**2 / mp.expm1(r)),
            (-0.3467, 0.3467),
            5 if single else 10,
        ),
        Fit(
            "atanh",
            "2 atanh s = 2 s + s^3 P(s^2)",
            atanh_rest,
            lambda z: z / 2,
            (0, 0.0295),
            3 if single else 7,
        ),
        Fit(
            "wideAtanh",
            "2 atanh s = 2 s + s^3 P(s^2)",
            atanh_rest,
            lambda z: z / 2,
            (0, 0.1112),
            4 if single else 9,
        ),
        Fit(
            "erf",
            "erf x = x + x P(x^2)",
            of_square(lambda x: mp.erf(x) / x - 1),
            of_square(lambda x: x / mp.erf(x)),
            (0, 1),
            7 if single else 12,
        ),
        Fit(
            "logErfc",
            "log erfc(1 + t) = P(t)",
            lambda t: mp.log(mp.erfc(1 + t)),
            lambda t: max(mp.erfc(1 + t), least_weight),
            (0, erf_limit - 1),
            6 if single else 17,
        ),
        Fit(
            "normalTail",
            "2 (1 + a) Phi(-a) = exp(a P(a) / Q(a) - a^2 / 2)",
            lambda a: (mp.log(2 * (1 + a) * mp.ncdf(-a)) + a**2 / 2) / a,
            lambda a: a,
            (0, normal_limit),
            *((5, 6) if single else (11, 12)),
        ),
        Fit(
            "sin",
            "sin r = r + r^3 P(r^2)",
            of_square(lambda r: (mp.sin(r) - r) / r**3),
            of_square(lambda r: r**3 / mp.sin(r)),
            (0, 0.62),
            3 if single else 6,
        ),
        Fit(
            "cos",
            "cos r = 1 + r^2 P(r^2)",
            of_square(lambda r: (mp.cos(r) - 1) / r**2),
            of_square(lambda r: r**2 / mp.cos(r)),
            (0, 0.62),
            4 if single else 7,
        ),
    ]


def rounded(value: mp.mpf, bits: int) -> mp.mpf:
    with mp.workprec(bits):
        return +value


def half_pi_parts(widths: list[int]) -> list[mp.mpf]:
    parts: list[mp.mpf] = []
    for bits in widths:
        parts.append(rounded(mp.pi / 2 - sum(parts), bits))
    return parts


def print_array(name: str, values: list[mp.mpf], single: bool) -> None:
    literals = [mp.nstr(rounded(v, 24), 9) + "F" if single else repr(float(v)) for v in values]
    # GCC 12 does not fold the elements of an array whose type is deduced.
    array = f"std::array<{'float' if single else 'double'}, {len(values)}>"
    print(f"  static constexpr {array} {name} = {{{', '.join(literals)}}};")


def print_coefficients(single: bool) -> None:
    digits, turn_bits, part_count = (24, 13, 5) if single else (53, 20, 4)
    print(f"\ntemplate <>\nstruct Coefficients<{'float' if single else 'double'}> {{")
    for fit in fits(single):
        p, q, error = fit.solve()
        low, high = fit.interval
        print(f"  /// {fit.formula}, on [{low}, {high}]. Error {float(error * 2**digits):.2f}.")
        print_array(fit.name, p, single)
        if len(q) > 1:
            print_array(fit.name + "Denominator", q, single)
        print()
    print("  /// pi / 2 in parts. All but the last have exact whole multiples, up to mostQuadrants.")
    print_array("halfPi", half_pi_parts([digits - turn_bits] * (part_count - 1) + [digits]), single)
    print(f"  static constexpr int mostQuadrants = 1 << {turn_bits};\n}};")


HEAD = """\
// Written by scripts/fit_polynomials.py. Coefficients start at the constant term. An interval is that of P's
// argument, and an error is the fit's share of the result's relative error, in units of epsilon / 2.
#pragma once

#include <array>

namespace dodiff::detail::simd {

template <class T>
struct Coefficients;"""


def main() -> None:
    mp.mp.dps = 150
    print(HEAD)
    print_coefficients(single=True)
    print_coefficients(single=False)
    print("\n}  // namespace dodiff::detail::simd")


if __name__ == "__main__":
    main()
