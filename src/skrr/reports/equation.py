"""Write a short polynomial model as an equation in the table's own units."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from math import comb, prod

import numpy as np

from skrr.runtime.inputs import printable
from skrr.runtime.model import Model

_MOST_TERMS, _DIGITS = 12, 7
# Multiplying out (x - origin)^p magnifies rounding. Beyond this factor, the origin stays.
_LARGEST_CANCELLATION = 300.0
_LARGEST_GAIN = 1e24  # or its inverse; the powers of a larger one could overflow


@dataclass(frozen=True)
class _Variable:
    """A coordinate is gain * v + offset, where v is what `text` spells."""

    text: str
    gain: float
    offset: float
    size: float  # the largest that v gets


def equations(model: Model) -> list[str]:
    """Return one for each target; none if the model has centres, or is not short."""
    formula, trend = model.formula, model.formula.trend
    if trend is None or model.n_centers or model.classes is not None or len(trend) > _MOST_TERMS:
        return []
    variables = [_variable(model, at, int(own.max())) for at, own in enumerate(trend.powers.T)]
    if None in variables:
        return []
    known, lines = [own for own in variables if own is not None], []
    for output, target in enumerate(model.targets):
        terms = _multiplied_out(
            known, trend.powers.tolist(), trend.coefficients[:, output].tolist()
        )
        terms[(0,) * len(known)] += formula.intercept[output]
        sizes = {
            p: abs(c) * prod(v.size**k for v, k in zip(known, p, strict=True))
            for p, c in terms.items()
        }
        shown = [p for p in terms if sizes[p] > 10.0 ** (1 - _DIGITS) * max(sizes.values())]
        shown.sort(key=lambda powers: (sum(powers), [-own for own in powers]))
        text = (
            " + ".join(_term(terms[own], own, known) for own in shown).replace("+ -", "- ") or "0"
        )
        text = f"exp({text})" if output in formula.logarithmic else text
        lines += [f"{printable(target)} = {text}"] if len(shown) <= _MOST_TERMS + 1 else []
    return lines


def _variable(model: Model, index: int, degree: int) -> _Variable | None:
    encoding, position = model.formula.encoding, int(model.source[index])
    name = f"x{position}" if model.column_names is None else printable(model.column_names[position])
    name = name if name.isidentifier() else f"`{name}`"
    if (table := encoding.tables[index]) is not None:
        levels = model.schema.categories.get(position, ())
        usual = float(np.median(table[: len(levels)]) if len(levels) > 2 else table[0])
        if len(odd := np.flatnonzero(table[: len(levels)] != usual)) != 1:
            return None
        return _Variable(
            f"[{name} is {printable(levels[odd[0]])}]", table[odd[0]] - usual, usual, 1
        )
    is_plain = encoding.curves[index] is None and index not in encoding.cycles
    if not is_plain or model.ranges is None or position in model.schema.dates:
        return None
    ends = np.array(model.ranges[position])
    origin, warp, scale = (
        float(own[index]) for own in (encoding.origin, encoding.warp, encoding.scale)
    )
    if not 1 / _LARGEST_GAIN < abs(scale) < _LARGEST_GAIN:
        return None
    if warp:
        pole = origin - 1 / warp
        inner = name if abs(pole) < 1e-5 * np.abs(ends - pole).min() else _less(name, pole)
        text = f"log({inner})" if warp > 0 else f"log({pole:.{_DIGITS + 2}g} - {name})"
        variable, ends = (
            _Variable(text, scale, scale * np.log(abs(warp)), 0),
            np.log(np.abs(ends - pole) + 1e-300),
        )
    else:
        variable = _Variable(name, scale, -scale * origin, 0)
    if (np.abs(ends).max() / (np.ptp(ends) or 1)) ** degree < _LARGEST_CANCELLATION:
        return _Variable(variable.text, scale, variable.offset, np.abs(ends).max())
    middle = -variable.offset / scale
    return _Variable(f"({_less(variable.text, middle)})", scale, 0, np.abs(ends - middle).max())


def _less(text: str, number: float) -> str:
    return f"{text} - {number:.{_DIGITS + 4}g}".replace("- -", "+ ")


def _multiplied_out(
    variables: list[_Variable], powers: list[list[int]], coefficients: list[float]
) -> dict[tuple[int, ...], float]:
    terms: dict[tuple[int, ...], float] = defaultdict(float)
    for own, coefficient in zip(powers, coefficients, strict=True):
        for lower in product(*(range(power + 1) for power in own)):
            parts = zip(variables, own, lower, strict=True)
            terms[lower] += coefficient * prod(
                comb(p, k) * v.gain**k * v.offset ** (p - k) for v, p, k in parts
            )
    return terms


def _term(coefficient: float, powers: tuple[int, ...], variables: list[_Variable]) -> str:
    pairs = zip(variables, powers, strict=True)
    factors = [own.text + (f"^{power}" if power > 1 else "") for own, power in pairs if power]
    return " * ".join([f"{coefficient:.{_DIGITS}g}", *factors])
