"""Gaussian kernels in fixed point: the innermost loop of most predictions."""

from collections.abc import Callable
from math import ceil, floor, log2
from typing import Any

import numpy as np

from skrr.export.cgen.expression import INT, LARGEST, rounded
from skrr.export.cgen.fixed_math import EXPONENT_BITS, FULL, HALF, ONE, SHORT, product
from skrr.export.cgen.program import Program, indented, read
from skrr.runtime.arrays import Floats

_ROOT = 46340  # the largest number whose square fits
_ROUNDINGS = 16  # units that a coordinate may gain on its way here
# After so many halvings a kernel is below the last bit of its product with a weight, short or not.
CUTS = {True: 17, False: 30}


class Gaussians:
    """2^-(the sum over d of (rates_kd (z_d - positions_kd))^2), where no rate exceeds 1.

    `ends` bounds z, which is to be given in `unit`.
    """

    def __init__(self, positions: Floats, rates: Floats | None, ends: Floats, short: bool) -> None:
        self._short, self.kind = short, "int16_t" if short else INT
        cut = CUTS[short]
        spans = np.abs(ends[:, None] - positions).max(axis=0).clip(1e-6)
        total = ((spans * (1 if rates is None else rates)) ** 2).sum(axis=1).max()
        # Differences must have squares, and coordinates must fit their type.
        root, top = (_ROOT, SHORT) if short else (FULL, HALF)
        size = max(np.abs(ends).max(), np.abs(positions).max())
        finest = max(spans.max() / (root - _ROUNDINGS), size / (top - _ROUNDINGS))
        # A sum has `bits` bits of fraction, after `times` has dropped some.
        dropped = 0 if short else 31
        self._bits = floor(min(-2 * log2(finest) - dropped, log2(HALF / min(total, cut)) + 1))
        if not 0 <= self._bits <= 31 + EXPONENT_BITS:
            raise OverflowError("the centres are too narrow or too wide for their range")
        self.unit = 2 ** (-(self._bits + dropped) / 2)
        self._far = min(ceil(cut * 2.0**self._bits), LARGEST)
        self._may_wrap = total * 2.0**self._bits > 1.9 * ONE  # 2, less room for roundings
        self._centers = rounded(positions / self.unit, INT)
        self._rates = None if rates is None else rounded(rates * (SHORT if short else LARGEST), INT)

    def define(self, program: Program) -> str:
        """Define the function of z and a centre's number, and return its name."""
        kind, shift, short = self.kind, self._bits - EXPONENT_BITS, self._short
        centers = program.table("centers", self._centers, INT, kind)
        start = [f"const {kind} *center = {centers.name}[k];"]
        steps = [f"int32_t d = z[j] - {read(kind, 'center[j]')};"]
        if self._rates is not None:
            start.append(
                f"const {kind} *rate = {program.table('rates', self._rates, INT, kind).name}[k];"
            )
            rate = read(kind, "rate[j]")
            steps.append(f"d = d * {rate} >> 15;" if short else f"d = ${{p}}_times(d, {rate});")
        if not short:  # `times` could make a negative number's square negative
            steps.append("d = d < 0 ? -d : d;")
        steps.append(f"sum += (uint32_t){'(d * d)' if short else '${p}_times(d, d)'};")
        steps += ["if (sum >> 31)", "    return 0;"] * int(self._may_wrap)
        exponent = f"(int32_t)(sum {'>>' if shift > 0 else '<<'} {abs(shift)})"
        lines = [
            *start,
            "uint32_t sum = 0;",
            f"for (int j = {self._centers.shape[1] - 1}; j >= 0; j--) {{",
            *indented(steps),
            "}",
            f"return sum < {self._far} ? ${{p}}_halvings({exponent}) : 0;",
        ]
        name = "${p}_" + program.name("gaussian")
        program.function(f"static ${{P}}_APART int32_t {name}(const {kind} *z, int k)", lines)
        return name

    def follow(self, points: Any, halvings: Callable[[Any], Any]) -> Any:
        """Return what the C gives, with a row for each centre."""
        sums = np.zeros((len(self._centers), len(points)), np.int64)
        for j, own in enumerate(points.T):
            d = own - self._centers[:, j, None]
            if self._rates is not None:
                rates = self._rates[:, j, None]
                d = d * rates >> 15 if self._short else product(d, rates)
            sums += d * d if self._short else product(abs(d), abs(d))
        exponents = np.minimum(sums, self._far) << EXPONENT_BITS >> self._bits
        return np.where(sums < self._far, halvings(exponents), 0)
