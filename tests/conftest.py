import os

# scikit-learn runs its array API check only if this is set before SciPy is imported.
os.environ.setdefault("SCIPY_ARRAY_API", "1")

import pytest
from hypothesis import settings
from tables import classify, fit, make_classes, make_mixed, make_table

from skrr.data.rows import sampling

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=12, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def fitted():
    """The default fit of `make_table()`. Tests must not change it."""
    return fit(*make_table())


@pytest.fixture(scope="session")
def classifier():
    """The default fit of `make_classes()`. Tests must not change it."""
    return classify(*make_classes()[:2])


@pytest.fixture(scope="session")
def mixed():
    """The default fit of `make_mixed()`. Tests must not change it."""
    return fit(*make_mixed())


@pytest.fixture
def small_samples(monkeypatch):
    """Make a table of a few thousand rows count as large."""
    monkeypatch.setattr(sampling, "MOST_ROWS", 2500)
