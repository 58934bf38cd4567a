"""Trim a model for one new unit, from a few of its points."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats, rms
from skrr.runtime.family import Family
from skrr.runtime.formula import Formula
from skrr.runtime.inputs import as_floats, require_finite, to_numpy
from skrr.runtime.model import Model, model_of

_SURPRISE = 6.0  # standard deviations: a few bench units may understate a trim's by half


def recalibrate(model: Any, X: Any, y: Any) -> Model:
    """Return the model of one new unit, given a few of its points.

    A model that was fitted with `groups` has learned how units differ, and the points say where
    this one lies among them. Any other gets an offset and a gain, or from one point an offset.

    Parameters
    ----------
    model : a fitted skrr regressor, or a skrr.Model
        It is not changed.
    X : array or data frame
        The unit's readings, as for `predict`.
    y : array of shape (n_rows,) or (n_rows, n_targets)
        The true values there.

    Returns
    -------
    Model
        It predicts, saves and exports as any other. Its `trims` are the numbers that the C export
        of a model with groups takes at run time, or else each target's offset and gain.

    Warns
    -----
    UserWarning
        If the points are unlike those of any unit in training.

    Examples
    --------
    >>> import skrr
    >>> model = skrr.SparseKernelRidge().fit([[0], [1], [2], [3], [4]], [1, 3, 5, 7, 9])
    >>> unit = skrr.recalibrate(model, [[0], [4]], [5, 21])
    >>> unit.predict([[2]]).round(), unit.trims.round()
    (array([13.]), array([3., 2.]))
    """
    model = model_of(model)
    if model.classes is not None:
        raise ValueError("a classifier cannot be recalibrated; only a regression can")
    family = model.family
    logged = (family or model.formula).logarithmic
    values = model.source_values(X, (family or model).formula.encoding.source)
    eta = _as_eta(model, y, len(values), logged)
    if family is None:
        formula, trims, errors = _by_gain(model, values, eta)
    else:
        formula, trims, errors = _by_family(family, values, eta)

    # Under a log link, errors are shares of the prediction. No other bound is known for this unit.
    growth, bounds = None, model.formula.only_link(logged).bounds
    if logged:
        linked = np.isin(np.arange(len(errors)), logged)
        typical = (np.logaddexp.reduce(2 * (eta * linked)) - np.log(len(eta))) / 2
        growth = np.array([linked, linked * typical])
        errors = errors * np.exp(growth[1])
    return replace(
        model,
        formula=replace(formula, bounds=bounds, logarithmic=logged),
        estimated_rmse=errors,
        intervals=model.intervals and model.intervals.evened(errors, growth),
        trims=trims,
    )


def _as_eta(model: Model, y: Any, n_rows: int, logged: tuple[int, ...]) -> Floats:
    given, names = to_numpy(y), model.targets
    if not n_rows:
        raise ValueError("at least one point is needed to recalibrate")
    if given.shape not in [(n_rows, len(names))] + [(n_rows,)] * (len(names) == 1):
        raise ValueError(
            f"y has shape {given.shape}, but X has {n_rows} rows and the model "
            f"{len(names)} target(s)"
        )
    eta = as_floats(given.reshape(n_rows, -1), names).copy()
    require_finite(eta, names, "target")
    for at in logged:
        if (eta[:, at] <= 0).any():
            raise ValueError(f"target {names[at]!r} has a log link, so its points must be positive")
        eta[:, at] = np.log(eta[:, at])
    return eta


def _by_family(family: Family, values: Floats, eta: Floats) -> tuple[Formula, Floats, Floats]:
    """Return the formula, the trims' posterior mean, and each target's error to expect."""
    means, modes = np.hsplit(family.formula.predictor(values), [eta.shape[1]])
    trims, errors, surprise = np.zeros(len(family)), family.noise.copy(), 0.0
    for target in np.unique(family.owners):
        own, noise = family.owners == target, family.noise[target]
        # The prior is one more observation of each trim, at 0.
        inverse = np.linalg.pinv(np.vstack([modes[:, own] / noise, np.eye(own.sum())]))
        gaps = eta[:, target] - means[:, target]
        trims[own] = inverse[:, : len(eta)] @ gaps / noise
        doubts = family.spreads[own] * np.linalg.norm(inverse, axis=1)
        missed = rms(gaps - modes[:, own] @ trims[own])
        errors[target] = np.hypot.reduce([max(noise, missed), *doubts])
        surprise = max(surprise, missed / noise, np.abs(trims).max())
    if surprise > _SURPRISE:
        message = "these points are unlike those of the units in training; check them, and the unit"
        warnings.warn(message, stacklevel=3)
    return family.of_unit(trims), trims, errors


def _by_gain(model: Model, values: Floats, eta: Floats) -> tuple[Formula, Floats, Floats]:
    """As `_by_family`, with an offset and a gain for each target."""
    count = len(eta)
    found = replace(model.formula, bounds=None).predictor(values)
    centred = found - found.mean(axis=0)
    varies = np.ptp(found, axis=0) > 1e-12 * np.abs(found).max(axis=0)
    length = np.where(varies, np.hypot.reduce(centred), np.inf)
    gains = 1 + (centred / length * (eta - found)).sum(axis=0) / length
    offsets = (eta - gains * found).mean(axis=0)
    missed = np.hypot.reduce(eta - gains * found - offsets) / np.sqrt(max(count - 2, 1))

    before = np.zeros(len(gains)) if model.estimated_rmse is None else model.estimated_rmse.copy()
    logged = list(model.formula.logarithmic)
    before[logged] /= np.exp(found[:, logged].mean(axis=0))
    errors = np.maximum(missed, np.abs(gains) * before) * np.sqrt(1 + (1 + varies) / count)
    formula = model.formula.mixed(np.diag(gains))
    formula = replace(formula, intercept=formula.intercept + offsets)
    return formula, np.ravel([offsets, gains], order="F"), errors
