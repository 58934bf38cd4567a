"""Backward deletion against solving every smaller problem."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skrr.solvers.deletion import deletion_order, loss_shares


@pytest.mark.parametrize("targets", [1, 3])
def test_each_step_deletes_the_column_that_is_missed_least(targets):
    rng = np.random.default_rng(0)
    Z, y = rng.normal(size=(40, 12)), rng.normal(size=(40, targets))
    hessian, cross = Z.T @ Z + 0.1 * np.eye(12), Z.T @ y

    def loss(kept):
        return -np.sum(cross[kept] * np.linalg.solve(hessian[np.ix_(kept, kept)], cross[kept]))

    kept, order, losses = list(range(12)), [], [loss(list(range(12)))]
    while kept:
        order.append(min(kept, key=lambda column: loss([k for k in kept if k != column])))
        kept.remove(order[-1])
        losses.append(loss(kept))
    assert_array_equal(deletion_order(hessian, cross), order)
    assert_array_equal(deletion_order(hessian, cross, 5), order[:5])
    assert_allclose(loss_shares(hessian, cross, np.array(order)).sum(axis=1), np.diff(losses))
