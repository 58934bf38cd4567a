"""scikit-learn's callbacks, and the command's progress bar, which does without them."""

import re
import sys
from inspect import signature

import numpy as np
from numpy.testing import assert_array_equal
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from tables import NOISE, make_table, rmse

from skrr import SparseKernelRidge
from skrr.cli.progress import progress_bar


class Recorder(FitCallback):
    def __init__(self, stop=False):
        self.stop, self.begun, self.ended = stop, 0, 0

    def setup(self, estimator, context):
        self.total = context.max_subtasks

    def on_fit_task_begin(self, estimator, context):
        self.begun += 1

    def on_fit_task_end(self, estimator, context):
        self.ended += 1
        return self.stop

    def teardown(self, estimator, context):
        self.closed = True


def test_callbacks_see_every_step_and_change_nothing(fitted):
    X, y = make_table()
    recorder = Recorder()
    model = SparseKernelRidge().set_callbacks(recorder).fit(X, y)
    assert recorder.begun == recorder.ended == recorder.total + 1
    assert recorder.closed
    assert_array_equal(model.predict(X), fitted.predict(X))


def test_a_callback_can_stop_the_search_with_a_usable_model():
    X, y = make_table()
    model = SparseKernelRidge().set_callbacks(Recorder(stop=True)).fit(X, y)
    assert len(model.path_.n_bytes) <= 2  # the mean, and the first size that was tried
    assert rmse(model.predict(X), y) < 3 * NOISE


def test_scikit_learns_own_callbacks(capsys):
    # scikit-learn 1.10 has other names for the parameter and the log.
    is_old = "scoring" in signature(ScoringMonitor).parameters
    monitor = ScoringMonitor(**{"scoring" if is_old else "scoring_train": "r2"})
    SparseKernelRidge().set_callbacks(ProgressBar(), monitor).fit(*make_table())
    assert "100%" in capsys.readouterr().out
    log = getattr(monitor.get_logs(), "data_as_pandas" if is_old else "train_scores_as_pandas")
    assert np.nanmax(log["r2"].astype(float)) > 0.9


def test_the_commands_bar_follows_the_work_and_never_goes_back(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress_bar("Working") as proceed:
        assert all(map(proceed, [0.1, 0.5, 0.3, 1]))
    assert re.findall(r"(\d+)%", capsys.readouterr().err) == ["0", "10", "50", "95", "100"]
