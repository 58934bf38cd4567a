"""Elementary functions in float, with no math library: each in C, and the same steps in NumPy."""

from collections.abc import Callable
from functools import reduce
from math import log
from typing import Any, NamedTuple

import numpy as np

from skrr.export.cgen.expression import literal

_F = np.float32
_ROOT_HALF = 0x3F3504F3  # the bits of sqrt(1/2)
_LARGEST_POWER = 126  # of two, that a float holds along with its inverse
_FIRST_GUESS = 0x5F3759DF  # less half a float's bits, it is within 4% of the inverse square root


def _fitted(function: Callable[[Any], Any], low: float, high: float, degree: int) -> Any:
    """Return the coefficients of a nearly minimax polynomial, the highest first."""
    series = np.polynomial.Chebyshev.interpolate(function, degree, (low, high))
    return series.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(_F)


# 2^f within 1/2 of 0; and log(m) / s in terms of s^2, where s = (m - 1) / (m + 1). Both to 2e-7.
_EXP = _fitted(np.exp2, -0.5, 0.5, 5)
_LOG = _fitted(lambda q: 2 * np.arctanh(np.sqrt(q)) / np.sqrt(q), 0, 0.0295, 2)


def _horner(coefficients: Any, x: Any) -> Any:
    return reduce(lambda total, own: total * x + own, coefficients)


def _horner_text(coefficients: Any, x: str) -> str:
    texts = [literal(own, "float") for own in coefficients]
    return reduce(lambda total, own: f"({total} * {x} + {own})", texts)


def _exp(x: Any) -> Any:
    power = np.clip(np.nan_to_num(x * _F(1 / log(2))), -_LARGEST_POWER, _LARGEST_POWER)
    whole = (power + _F(127.5)).astype(np.int32) - 127
    found = np.ldexp(_horner(_EXP, power - whole.astype(_F)), whole)
    return np.where(power > -_LARGEST_POWER / 2, found, _F(0))


def _log(x: Any) -> Any:
    bits = np.asarray(x, _F).view(np.int32) - np.int32(_ROOT_HALF)
    m = ((bits & 0x7FFFFF) + _ROOT_HALF).view(_F)
    s = (m - 1) / (m + 1)
    return (bits >> 23).astype(_F) * _F(log(2)) + s * _horner(_LOG, s * s)


def _log1p(x: Any) -> Any:
    whole = 1 + x
    return np.where(whole == 1, x, _log(whole) * (x / (whole - 1)))


def _sqrt(x: Any) -> Any:
    y = (_FIRST_GUESS - (np.asarray(x, _F).view(np.int32) >> 1)).view(_F)
    for _ in range(3):
        y = y * (_F(1.5) - _F(0.5) * x * y * y)
    return x * y


class Routine(NamedTuple):
    body: str  # of a function of x
    twin: Callable[[Any], Any]
    cost: int
    calls: tuple[str, ...] = ()


_BITS = "union { float f; uint32_t u; } b;"
LOG1P = """\
    /* Dividing by what was really added to 1 cancels that sum's rounding. */
    const {kind} whole = 1 + x;
    return whole == 1 ? x : {log}(whole) * (x / (whole - 1));"""

ROUTINES = {
    "exp": Routine(
        f"""\
    {_BITS}
    float f = x * {literal(1 / log(2), "float")};
    if (!(f > -{_LARGEST_POWER // 2})) /* smaller results would have slow, subnormal products */
        return 0;
    f = f < {_LARGEST_POWER} ? f : {_LARGEST_POWER};
    const int32_t exponent = (int32_t)(f + 127.5f);
    f -= (float)(exponent - 127);
    b.u = (uint32_t)exponent << 23;
    return b.f * {_horner_text(_EXP, "f")};""",
        _exp,
        19,
    ),
    "log": Routine(
        f"""\
    {_BITS}
    b.f = x;
    const int32_t exponent = (int32_t)(b.u - {_ROOT_HALF:#x}) >> 23;
    b.u -= (uint32_t)exponent << 23;
    const float s = (b.f - 1) / (b.f + 1), q = s * s;
    return (float)exponent * {literal(log(2), "float")} + s * {_horner_text(_LOG, "q")};""",
        _log,
        15,
    ),
    "log1p": Routine(LOG1P.format(kind="float", log="${p}_log"), _log1p, 20, ("log",)),
    "sqrt": Routine(
        f"""\
    {_BITS}
    b.f = x;
    b.u = {_FIRST_GUESS:#x} - (b.u << 1 >> 2);
    for (int i = 0; i < 3; i++) /* Newton's steps for 1 / sqrt(x) */
        b.f *= 1.5f - 0.5f * x * b.f * b.f;
    return x * b.f;""",
        lambda x: _sqrt(np.abs(x)),
        18,
    ),
    "tanh": Routine(
        "    return 1 - 2 / (${p}_exp(2 * x) + 1);",
        lambda x: 1 - 2 / (_exp(2 * x) + 1),
        23,
        ("exp",),
    ),
    "abs": Routine("    return x < 0 ? -x : x;", np.abs, 1),
}
