"""Arithmetic on 32-bit integers, with no 64-bit product: each in C, and the same steps in NumPy."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from skrr.export.cgen.expression import INDEX, INT, LINE, Expression, constant, rounded
from skrr.export.cgen.program import Program, read

ONE = 2**31  # as a factor of `times`
FULL = ONE - 2**20  # the largest size that leaves room for the roundings of many products
HALF = FULL // 2  # two numbers of this size can be added
SHORT = 2**15 - 1
SHORTFALL = 4  # the most by which `times` falls below the true product
EXPONENT_BITS = 25  # of fraction, in the argument of `halvings`
_MOST_DEGREE = 12  # which takes a logarithm or exponential over an octave to the last bit
SHORT_ACCURACY = 2**-13  # which products of 16 bits reach
_STEP_ERROR = 20  # the most that a step of either series strays, with its rounded x and constant
_GRID = 1025  # points at which a series is checked: so many that it cannot stray between them

_TIMES = """\
/* a * b / 2^31, from halves of 16 bits, since small processors have no longer product. */
static int32_t ${p}_times(int32_t a, int32_t b)
{
    const int32_t a_high = a >> 16, b_high = b >> 16;
    return a_high * b_high * 2 + (a_high * (b & 0xffff) >> 15) + (b_high * (a & 0xffff) >> 15);
}
"""
_SERIES = """\
/* Horner's rule up to the constant term, with x as a fraction of 2^31. */
static ${{P}}_APART int32_t ${{p}}_{name}(int32_t v, const int32_t *c, int count, int32_t x)
{{
    while (count--) {{
        v += {coefficient};
        v = {step};
    }}
    return v;
}}
"""
_HEADROOM = """\
/* How often a positive x can be doubled. */
static int32_t ${p}_headroom(int32_t x)
{
    int count = 0;
    for (; x < 0x40000000; x *= 2)
        count++;
    return count;
}
"""


def define_routines(program: Program) -> None:
    program.define(_TIMES)
    program.define(_HEADROOM)
    for own in (LONG, QUICK):
        program.define(_SERIES.format(name=own.name, step=own.step, coefficient=read(INT, "*c++")))


def product(a: Any, b: Any) -> Any:
    """Return what `times` gives in C."""
    return (
        (a >> 16) * (b >> 16) * 2
        + ((a >> 16) * (b & 0xFFFF) >> 15)
        + ((b >> 16) * (a & 0xFFFF) >> 15)
    )


class Horner(NamedTuple):
    """The arithmetic of a series."""

    name: str
    top: int  # the largest size of a partial sum
    step: str  # v * x / 2^31
    twin: Callable[[Any, Any], Any]
    shortfall: float  # the mean, of one step


LONG = Horner("series", FULL, "${p}_times(v, x)", product, 1.4)
# With sums of 22 bits and 18 of x, a step takes half the instructions.
QUICK = Horner(
    "quick_series",
    FULL >> 9,
    "(v * (x >> 22) + (v * (x >> 13 & 511) >> 9)) >> 9",
    lambda v, x: v * (x >> 13) >> 18,
    0.5,
)


def times(a: Expression, factor: Any) -> Expression:
    b = a.like(factor)
    if (a.size + 2**16) * (b.size + 2**16) >= ONE * ONE:  # a partial sum is at most this / ONE
        raise OverflowError("a product would not fit in 32 bits")
    ends = [x * y >> 31 for x in (a.low, a.high) for y in (b.low, b.high)]
    values = product(a.values, b.values)
    return Expression("${p}_times({0}, {1})", (a, b), INT, values, min(ends) - SHORTFALL, max(ends))


def line(x: Expression, slope: int, intercept: float) -> Expression:
    """Return slope * x + intercept. Unsigned steps may wrap, so only the result need fit."""
    shift = round(intercept)
    slope_bits, shift_bits = (x.like((own + ONE) % 2**32 - ONE) for own in (slope, shift))
    low, high = sorted(slope * end + shift for end in (x.low, x.high))
    values = low + abs(slope) * (x.values - x.low if slope > 0 else x.high - x.values)
    return Expression(LINE, (x, slope_bits, shift_bits), INT, values, low, high, cost=2)


def octave(x: Expression) -> tuple[Expression, Expression]:
    """Return x doubled until it is at least 2^30, and how many doublings that took."""
    counts = 31 - np.frexp(x.values)[1].astype(np.int64)
    fewest, most = (31 - end.bit_length() for end in (x.high, x.low))
    count = Expression("${p}_headroom({0})", (x,), INT, counts, fewest, most, cost=1 + most)
    doubled = Expression("({0} << {1})", (x, count), INT, x.values << counts, ONE // 2, ONE - 1)
    return doubled, count


class Series:
    """A polynomial that follows a function of an integer between two bounds.

    The function is nearly `gain * series(x) + offset`, to `accuracy` of how much it varies.
    """

    def __init__(
        self, function: Callable[[Any], Any], low: int, high: int, accuracy: float, horner: Horner
    ) -> None:
        self._horner = horner
        self._middle, half = (low + high) // 2, (high - low) // 2 + 1
        self._slope = max(1, FULL // half)
        ends = (np.array([low, high]) - self._middle) * self._slope / ONE + [0, 1 / ONE]

        def of_fraction(t: Any) -> Any:
            return function(self._middle + t * ONE / self._slope)

        grid = np.linspace(ends[0], ends[1], _GRID)
        truth = of_fraction(grid)
        for degree in range(1, _MOST_DEGREE + 1):
            fitted = Chebyshev.interpolate(of_fraction, degree, ends)
            if (error := np.abs(fitted(grid) - truth).max()) <= accuracy * np.ptp(truth):
                break
        self.offset, *others = np.r_[fitted.convert(kind=Polynomial).coef, 0][: degree + 1]
        self.gain = (np.abs(others).sum() + abs(self.offset)) / (0.999 * horner.top) or 1.0
        self.coefficients = rounded(np.array(others[::-1]) / self.gain, INT)
        self.error = 2 * error + _STEP_ERROR * degree * self.gain  # the most, anywhere
        slack = self.error / self.gain
        self._low = max((truth.min() - self.offset) / self.gain - slack, 1 - ONE)
        self._high = min((truth.max() - self.offset) / self.gain + slack, ONE - 1)

    def of(self, x: Expression, table: str, start: int) -> Expression:
        """Evaluate it, given where its coefficients are."""
        t, values = line(x, self._slope, -self._middle * self._slope), 0
        for coefficient in self.coefficients:
            values = self._horner.twin(values + coefficient, t.values)
        count = len(self.coefficients)
        operands = constant(start, INDEX), constant(count, INDEX), t
        form = f"${{p}}_{self._horner.name}(0, &{table}[{{0}}], {{1}}, {{2}})"
        return Expression(form, operands, INT, values, int(self._low), int(self._high), 2 * count)


def define_halvings(program: Program, accuracy: float) -> Callable[[Any], Any]:
    """Define `halvings`, which is 2^(30 - x / 2^EXPONENT_BITS) for x >= 0. Return its twin."""
    fraction = np.linspace(0, 1, _GRID)
    for degree in range(1, _MOST_DEGREE):  # with no constant term, it is exact and largest at 0
        fitted = Chebyshev.interpolate(lambda f: np.expm1(-f * np.log(2)) / f, degree, (0, 1))
        if np.abs(1 + fraction * fitted(fraction) - np.exp2(-fraction)).max() <= accuracy / 2:
            break
    powers, short = fitted.convert(kind=Polynomial).coef[::-1], accuracy >= SHORT_ACCURACY
    coefficients, mask = rounded(powers * 2 ** (16 if short else 30), INT), 2**EXPONENT_BITS - 1
    if short:
        drop, first = EXPONENT_BITS - 15, str(coefficients[0])
        text = reduce(lambda v, c: f"({c} + ({v} * f >> 15))", coefficients[1:], first)
        f, fall = f"(x & {mask:#x}) >> {drop}", f"({text} * f >> 1)"
    else:
        table = program.table("powers", coefficients, INT, INT)
        f = f"(x & {mask:#x}) << {31 - EXPONENT_BITS}"
        fall = f"${{p}}_series(0, {table.name}, {degree + 1}, f)"
    lines = [
        f"const int32_t whole = x >> {EXPONENT_BITS}, f = {f};",
        f"return whole > 30 ? 0 : (0x40000000 + {fall}) >> whole;",
    ]
    program.function("static int32_t ${p}_halvings(int32_t x)", lines)

    def twin(x: Any) -> Any:
        if short:
            f = (x & mask) >> drop
            v = reduce(lambda v, c: c + (v * f >> 15), coefficients) * f >> 1
        else:
            v = reduce(
                lambda v, c: product(v + c, (x & mask) << 31 - EXPONENT_BITS), coefficients, 0
            )
        return np.where(x >> EXPONENT_BITS > 30, 0, (2**30 + v) >> (x >> EXPONENT_BITS))

    return twin
