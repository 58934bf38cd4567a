"""Improve a model on many rows, in a few passes over them and many over a sample."""

from skrr.data.rows.blocks import Rows
from skrr.fit.student.basis import Fitted
from skrr.fit.student.losses import Loss

_MOST_ROUNDS, _STEPS = 3, 15
_WORTHWHILE_SHARE = 0.005  # of the loss: a round that gains less is the last


def polish(loss: Loss, sample: Rows, rows: Rows, model: Fitted) -> Fitted:
    model, least = loss.settle(rows, model)
    steps = _STEPS
    for _ in range(_MOST_ROUNDS):
        moved, found = loss.settle(rows, loss.guided(sample, rows, model, steps))
        if found >= least:  # the sample has misled, so stay closer next time
            steps = max(steps // 4, 1)
        elif found > (1 - _WORTHWHILE_SHARE) * least:
            return moved
        else:
            model, least = moved, found
    return model
