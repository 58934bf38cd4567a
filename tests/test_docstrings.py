"""`help()` is enough to use each public name: its examples run, and it names every parameter."""

import doctest
import inspect
import re

import matplotlib
import pytest

import skrr

matplotlib.use("agg")  # examples draw on new axes, which must open no window


def documented(name):
    """Return a public name and its public methods, inherited ones included."""
    own = getattr(skrr, name)
    methods = inspect.getmembers(own, inspect.isroutine) if inspect.isclass(own) else []
    public = (each for key, each in methods if not key.startswith("_"))
    return [own, *(each for each in public if getattr(each, "__module__", "").startswith("skrr"))]


@pytest.mark.parametrize("name", skrr.__all__)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for each in documented(name):
        text, names = inspect.getdoc(each) or "", {name: getattr(skrr, name)}
        test = doctest.DocTestParser().get_doctest(text, names, repr(each), None, 0)
        assert not runner.run(test).failed


@pytest.mark.parametrize("name", skrr.__all__)
def test_a_list_of_parameters_is_complete(name):
    for each in documented(name):
        section = re.search(r"Parameters\n-+\n(.*?)(\n\n|$)", inspect.getdoc(each) or "", re.DOTALL)
        if section:
            lines = re.findall(r"^(\w[\w, ]*?)(?: : .*)?$", section[1], re.MULTILINE)
            listed = {parameter for line in lines for parameter in line.split(", ")}
            assert listed == set(inspect.signature(each).parameters) - {"self"}, each.__qualname__
