"""Made-up rows on which an export measures its gap from Python, and the gap that is allowed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skrr.export.request import Request, holds_whole_numbers
from skrr.runtime.arrays import Floats
from skrr.runtime.encoding import Encoding
from skrr.runtime.formula import Formula

N_PROBES = 2048
_CANDIDATES = 512  # values for each column, among which a row near a centre takes the nearest
_LEAST_GAIN = 0.05  # no row in range can move far along a rotation's weaker directions
# An export may stray by the larger of these shares of the estimated error and of the range, ...
_OF_ERROR, _OF_RANGE = 0.1, 1e-5
_IN_PROBABILITY = 0.01
_IN_FLOAT = 1e-3  # ... but in float by no more than this, of the deviation or in probability.
_MARGIN = 0.8  # since other rows may stray a little further than any probe


@dataclass(frozen=True)
class Probes:
    request: Request
    rows: Floats  # of the request's columns

    @cached_property
    def expected(self) -> Floats:
        return self.request.expected(self.rows)

    def with_formula(self, formula: Formula) -> "Probes":
        model = replace(self.request.model, formula=formula)
        return Probes(replace(self.request, model=model), self.rows)

    def gaps(self, found: Floats) -> Floats:
        """Return the largest gap of each output."""
        return np.nan_to_num(np.abs(found - self.expected), nan=np.inf).max(axis=0)

    def allowed(self, single: bool = False) -> Floats:
        """Return the gap that each output may have on these rows."""
        model, expected = self.request.model, self.expected
        if model.classes is not None:
            return _MARGIN * np.full(expected.shape[1], _IN_FLOAT if single else _IN_PROBABILITY)
        # The model does not keep the target's range. Corners that no data reach would overstate it.
        predictions = expected[:, : len(model.targets)]
        low, high = np.quantile(predictions, [0.01, 0.99], axis=0)
        span = np.where(high > low, high - low, np.abs(high))
        error = 0.0 if model.estimated_rmse is None else model.estimated_rmse
        allowed = np.maximum(_OF_ERROR * error, _OF_RANGE * span)
        if single:  # a quarter of the range stands for the deviation
            allowed = np.minimum(allowed, _IN_FLOAT * np.maximum(span / 4, error))
        return _MARGIN * np.resize(allowed, expected.shape[1])

    def accepts(self, gaps: Floats, single: bool = False) -> bool:
        return bool((gaps <= self.allowed(single)).all())


def make_probes(request: Request) -> Probes:
    """Spread rows over the training ranges: at corners, anywhere, and among the centres."""
    rng, formula = np.random.default_rng(0), request.model.formula
    rows, aims = np.empty((N_PROBES, len(request.columns))), _among_centers(formula, rng)
    for slot, position in enumerate(request.columns.tolist()):
        candidates = _candidates(request, position, rng)
        if holds_whole_numbers(request.model, position):
            candidates = candidates.round()
        rows[:, slot] = rng.choice(candidates, N_PROBES)
        corners = rng.choice([np.nanmin(candidates), np.nanmax(candidates)], N_PROBES // 16)
        rows[: len(corners), slot] = corners
        if len(own := np.flatnonzero(formula.encoding.source[: aims.shape[1]] == position)):
            points = formula.encoding.subset(own).encode(np.tile(candidates[:, None], len(own)))
            nearness = aims[:, own] @ points.T - (points * points).sum(axis=1) / 2
            rows[-len(aims) :, slot] = candidates[nearness.argmax(axis=1)]
    return Probes(request, rows)


def _among_centers(formula: Formula, rng: np.random.Generator) -> Floats:
    """Return points on and between centres. In many columns, random rows are far from all."""
    if formula.centers is None:
        return np.empty((0, 0))
    first, second = rng.choice(formula.centers.positions, (2, N_PROBES * 2 // 3))
    points = first + (second - first) * rng.uniform(0, 0.5, (len(first), 1))
    points += rng.normal(size=points.shape) * 0.5 / np.sqrt(points.shape[1])
    if formula.rotation is None:
        return points
    return points @ np.linalg.pinv(formula.rotation, rtol=_LEAST_GAIN)


def _candidates(request: Request, position: int, rng: np.random.Generator) -> Floats:
    """Return values that a column may hold, spread evenly both before and after its warp."""
    model, count = request.model, _CANDIDATES // 2
    encodings = [model.formula.encoding]
    if request.interval is not None:
        intervals = model.require_intervals()
        encodings += [intervals.space, intervals.column_features]
        encodings += [] if intervals.sparseness is None else [intervals.sparseness.encoding]
    own = [each.subset(np.array([at])) for each in encodings for at in _places(each, position)]
    gaps = [np.nan] * (count // 8) * (position in model.schema.gaps or model.ranges is None)
    plain = next((each for each in own if each.tables[0] is None), None)
    if plain is None:
        codes = rng.integers(-1, max(len(each.tables[0]) for each in own) - 1, count)  # type: ignore[arg-type]
        return np.append(codes.astype(np.float64), gaps)
    low, high = (model.ranges or {}).get(position, (plain.low[0], plain.high[0]))
    shares = np.append(rng.random(count - 2), [0, 1])
    if warp := plain.warp[0]:
        ends = np.log1p(warp * (np.clip([low, high], plain.low, plain.high) - plain.origin))
        warped = np.expm1(ends[0] + shares * (ends[1] - ends[0])) / warp + plain.origin
    even = low + np.append(shares, [] if warp else rng.random(count)) * (high - low)
    return np.concatenate([even, np.clip(warped, low, high) if warp else [], gaps])


def _places(encoding: Encoding, position: int) -> list[int]:
    return np.flatnonzero(encoding.source == position).tolist()
