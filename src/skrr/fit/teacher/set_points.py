"""Keep a target that was measured at a few set points from being fitted as a staircase.

A staircase fits such rows exactly, so the evidence prefers it, and so does leaving out a row. Only
leaving out a whole set point shows what happens between them.
"""

from dataclasses import replace

import numpy as np

from skrr.data.prepared.groups import solve_within_groups
from skrr.fit.teacher.forms import polynomial
from skrr.fit.teacher.model import Part, Teacher
from skrr.fit.teacher.newton import ROUGH_ROWS
from skrr.runtime.arrays import Indices

_LEVELS, _LEAST_REPEATS = range(4, 31), 3
# A true step function has rows on both sides of each step, and errs by more than this share of one.
_CLEAR_SHARE = 0.03
_SUSPECT_RATIO = 100.0  # of the squared errors with a set point left out, and with a row


def between_set_points(teacher: Teacher) -> Teacher:
    """Return the teacher, or a polynomial that foretells set points far better."""
    sample, part = teacher.sample, teacher.parts[0]
    values, levels = np.unique(sample.targets[:, 0], return_inverse=True)
    few = len(values) in _LEVELS and len(sample) >= _LEAST_REPEATS * len(values)
    if not few or sample.targets.shape[1] > 1 or sample.groups is not None:
        return teacher
    error, least = float(np.mean(teacher.left_out**2)), _error_between(part, levels)
    if error > (_CLEAR_SHARE * np.diff(values).min()) ** 2 or least < _SUSPECT_RATIO * error:
        return teacher
    head, least = sample.take(slice(ROUGH_ROWS)), least / 2
    for degree in range(1, min(len(values) - 1, 6)):
        for warps in (0 * teacher.warps, None):
            rival = Part.of(polynomial(teacher.columns, head, degree, warps), sample, part.targets)
            if (found := _error_between(rival, levels)) < least:
                part, least = rival, 0.8 * found
    return replace(teacher, parts=[part])


def _error_between(part: Part, levels: Indices) -> float:
    residuals = solve_within_groups(part.fit.inverse, part.fit.dual, levels)[0]
    return float(np.mean(residuals[(levels > 0) & (levels < levels.max())] ** 2))
