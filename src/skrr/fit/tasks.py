"""What a fit needs to know of the kind of target: quantities, or classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.sample import Sample
from skrr.data.prepared.table import Prepared
from skrr.fit.losses import Loss
from skrr.fit.results.left_out import LeftOut
from skrr.fit.teacher.model import Teacher
from skrr.fit.teacher.plans import Plan
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.formula import Formula
from skrr.runtime.model import Model


@dataclass(frozen=True)
class Tutor:
    """A teacher, with what is known of its errors. Its answers are a student's targets."""

    task: "Task"  # with the link that the teacher has chosen
    plan: Plan
    teacher: Teacher
    answer: Callable[[Floats], Floats]
    error: Floats  # the deviance to expect of it, for each target or for all the classes
    typical_error: Floats  # the same, to measure a student against
    shift: Floats | None = (
        None  # how each given row's answer moves without it; None if all is noise
    )


class Task(ABC):
    # A student of so many centres gives up half as much accuracy for its size as a large one does.
    small_size: int

    @abstractmethod
    def teach(self, table: Prepared, rng: np.random.Generator) -> Tutor | None:
        """Return None if there is nothing to learn."""

    def typos(self, examples: Examples, tutor: Tutor, doubted: Indices) -> Indices:
        """Return the rows whose targets are not to be believed."""
        return np.empty(0, dtype=np.intp)

    @abstractmethod
    def loss(self, error: Floats, distilled: bool) -> Loss:
        """Return the student's loss, given the deviance that a good model has anyway."""

    @abstractmethod
    def observed(self, sample: Sample) -> Floats:
        """Return the rows' own targets, as that loss takes them."""

    @abstractmethod
    def coded(self, y: Floats) -> Floats:
        """Return the same for targets as the table has them."""

    def confidence(self, answers: Floats) -> Floats:
        """Return a factor on the weight of each of a tutor's answers."""
        return np.ones(len(answers))

    @abstractmethod
    def most_centers(self, n_rows: int) -> int:
        """Return how many centres there may be if no budget is given."""

    @abstractmethod
    def constant(self, table: Prepared) -> Model:
        """Return the model that uses no column."""

    @abstractmethod
    def outputs(self, weights: Floats) -> tuple[Formula, Floats]:
        """Turn a student's weights into a model's: its intercept and link, and the others."""

    @abstractmethod
    def left_out_shift(self, shift: Floats) -> Floats:
        """Turn a shift of a student's targets into one of what `LeftOut` predicts."""

    @abstractmethod
    def rated(self, model: Model, deviance: Floats, left_out: LeftOut, optimism: float) -> Model:
        """Give a model its estimated error, from the deviance to expect and the rows left out."""
