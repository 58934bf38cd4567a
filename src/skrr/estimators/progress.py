"""Report a solver's progress to scikit-learn's callbacks."""

from typing import Any

STEPS = 20


class Progress:
    """Turns the share of work done into a fixed number of subtasks, which a bar can count."""

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        self._arguments = {"estimator": estimator, "X": X, "y": y}
        self._root = estimator._init_callback_context(max_subtasks=STEPS)
        self._root.call_on_fit_task_begin(**self._arguments)
        self._done, self._stopped = 0, False
        self._begin_step()

    def proceed(self, share: float) -> bool:
        """Report progress; return False once a callback has asked to stop."""
        while self._done < min(int(share * STEPS), STEPS - 1) and not self._stopped:
            self._end_step()
            self._begin_step()
        return not self._stopped

    def finish(self) -> None:
        """End the fit's task. The estimator must be fitted by now."""
        self.proceed(1)
        self._end_step()
        self._root.call_on_fit_task_end(**self._arguments, reconstruction_attributes={})

    def _begin_step(self) -> None:
        self._step = self._root.subcontext(task_name="step")
        self._step.call_on_fit_task_begin(**self._arguments)

    def _end_step(self) -> None:
        self._stopped |= bool(self._step.call_on_fit_task_end(**self._arguments))
        self._done += 1
