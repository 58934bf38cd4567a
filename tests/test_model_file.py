import contextlib
import gzip
import json
import os
import pickle
import stat
import subprocess
import sys
import zlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from tables import fit, make_table

import skrr
from skrr.runtime import model_file

X, Y = make_table()


@pytest.fixture
def path(tmp_path, fitted):
    skrr.save(fitted, tmp_path / "model.skrr")
    return tmp_path / "model.skrr"


def rewrite(path, change):
    document = json.loads(gzip.decompress(path.read_bytes()))
    change(document)
    path.write_bytes(gzip.compress(json.dumps(document, separators=(",", ":")).encode()))


@pytest.mark.parametrize(
    "y", [Y, Y[:, None], pd.DataFrame({"é": Y, '"': X[:, 0]}), 0 * Y, np.ones((200, 2))]
)
@pytest.mark.parametrize("table", [X, pd.DataFrame(X, columns=["a", "温度", "c\n", "d"])])
def test_a_loaded_model_predicts_identically(table, y, tmp_path):
    model = fit(table, y)
    skrr.save(model, tmp_path / "first")
    loaded = skrr.load(str(tmp_path / "first"))
    assert_array_equal(loaded.predict(table), model.predict(table), strict=True)
    skrr.save(loaded, tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()
    assert (tmp_path / "first").stat().st_size < 2500


def test_loading_and_predicting_need_numpy_alone(path, fitted):
    program = (
        "import sys, skrr; print(skrr.load(sys.argv[1]).predict([[0, 1, 1, 0]])[0]);"
        "print(*{name.split('.')[0] for name in sys.modules})"
    )
    output = subprocess.check_output([sys.executable, "-c", program, path], text=True).split()
    assert float(output[0]) == fitted.predict([[0, 1, 1, 0]])[0]
    assert not {"sklearn", "scipy", "pandas", "pyarrow", "array_api_compat"} & set(output)


def test_every_truncation_and_changed_byte_is_noticed(path):
    whole = path.read_bytes()
    # Bytes 3 to 9 are gzip's flags, time and system, which say nothing about the model.
    changed = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(10, len(whole))]
    for content in [whole[:size] for size in range(len(whole)) if size != 1] + changed:
        path.write_bytes(content)
        # A changed byte can spell the very same text, by another copy of a repeated string.
        with contextlib.suppress(OSError, EOFError, zlib.error):
            if content and gzip.decompress(content) == gzip.decompress(whole):
                continue
        with pytest.raises(skrr.ModelFileError, match="damaged"):
            skrr.load(path)


@pytest.mark.parametrize(
    "content",
    [b"a,b\n1,2\n", pickle.dumps({}), *(gzip.compress(text, mtime=0) for text in (b"a,b", b"{}"))],
)
def test_a_foreign_file(content, path):
    path.write_bytes(content)
    with pytest.raises(skrr.ModelFileError, match="not a skrr model"):
        skrr.load(path)


def test_a_newer_file(path):
    rewrite(path, lambda document: document.update(version=99, centers="elsewhere"))
    with pytest.raises(skrr.ModelFileError, match=r"newer skrr.*upgrade"):
        skrr.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document.pop("centers"),
        lambda document: document["trend"]["powers"][0].__setitem__(0, 10**6),
        lambda document: document.update(log_link=[1]),
        lambda document: document.update(ranges=[]),
        lambda document: document["trend"]["coefficients"].pop(),
        lambda document: document.update(version="1"),
        lambda document: document.update(intercept=[float("nan")]),
        lambda document: document.update(column_names=["a"]),
        lambda document: document["encoding"]["source"].__setitem__(0, 4),
        lambda document: document["encoding"]["warp"].__setitem__(0, 1e6),
    ],
)
def test_a_file_that_contradicts_itself(change, path):
    rewrite(path, change)
    with pytest.raises(skrr.ModelFileError, match="damaged"):
        skrr.load(path)


def test_a_file_past_the_limit(path, monkeypatch):
    monkeypatch.setattr(model_file, "LARGEST_TEXT", 100)
    with pytest.raises(skrr.ModelFileError, match="limit of 100 bytes"):
        skrr.load(path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def fail(descriptor):
        raise OSError("the disk is full")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="full"):
        skrr.save(fit(X, 0 * Y), path)
    with pytest.raises(TypeError, match="fitted"):
        skrr.save(skrr.SparseKernelRidge(), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_saving_follows_a_link_and_keeps_a_private_file_private(path):
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    skrr.save(fit(X, 0 * Y), link)
    assert link.is_symlink()
    assert skrr.load(path).n_centers == 0
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
