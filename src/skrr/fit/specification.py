"""What a user may demand of a regression: a largest error, and directions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skrr.fit.results.left_out import LeftOut
from skrr.fit.student.model import Student
from skrr.fit.student.path import Entry, Path
from skrr.fit.student.sizes import loosen, smallest_within
from skrr.fit.writing import Fit, Writer
from skrr.runtime.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Specification:
    max_error: Floats | None = None  # for each target
    signs: Indices | None = None  # for each column: 1 to rise, -1 to fall, or 0

    def choose(self, path: Path, usual: Entry, writer: Writer, left_out: LeftOut) -> Entry:
        """Bring the path within the specification, and choose again if need be."""
        if writer.constrain is not None:
            usual = _constrained(path, usual, writer.constrain)
        if (limits := self.max_error) is None:
            return usual

        def judge(entry: Entry) -> tuple[float, int]:
            model = writer.bare(entry.student)
            errors = np.abs(left_out.examples.y - left_out.predictions(model))
            size = writer.table.expansion.restore_formula(model.formula).n_numbers
            return float((errors / limits).max()), size

        path.entries += [usual] * (usual not in path.entries)
        return smallest_within(path, judge)

    def check(self, fit: Fit) -> None:
        """Refuse a fit that misses the limit, and say what it reaches."""
        if self.max_error is None or (fit.largest_errors <= self.max_error).all():
            return
        at = np.argmax(fit.largest_errors / self.max_error)
        named = f" for {fit.model.targets[at]!r}" if len(self.max_error) > 1 else ""
        step = 10 ** (np.floor(np.log10(fit.largest_errors[at])) - 2)
        reached = np.ceil(fit.largest_errors[at] / step) * step  # so that asking for it succeeds
        raise ValueError(
            f"no model was found whose largest error{named} on rows left out is within "
            f"{self.max_error[at]:g}; the least that can be reached is {reached:.3g}, with "
            f"{fit.model.n_bytes:,} bytes"
        )


def _constrained(path: Path, usual: Entry, constrain: Callable[[Student], Student]) -> Entry:
    """Constraints cost time, so the search has run free, and only its results are held to them."""

    def held(entry: Entry) -> Entry:
        student = constrain(entry.student)
        return entry if student is entry.student else path.measure(student)

    final, others = held(usual), path.around(usual)
    if final is not usual:  # a larger student may have the room to obey at less cost
        others += [own for own in path.entries if own.size > usual.size and path.is_good(own)]
    constant = path.entries[0]
    entries = [final, *(held(own) for own in dict.fromkeys(others) if own not in (usual, constant))]
    path.entries, path.constrain = [constant, *filter(path.holds, entries)], constrain
    if final is usual:
        return usual
    loosen(path, usual, final)
    return path.chosen()
