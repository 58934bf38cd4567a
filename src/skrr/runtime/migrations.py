"""Bring a model file's document up to the current format, one version at a time."""

from typing import Any

Document = dict[str, Any]


def migrate(document: Document) -> Document:
    while (step := _STEPS.get(document["version"])) is not None:
        document = step(document)
    return document


def _from_format_1(old: Document) -> Document:
    def encoding(stored: Document) -> Document:
        curves = [None] * len(stored["source"])
        return stored | {"warp": stored["bend"], "curves": curves, "cycles": []}

    dates = [[position, None] for position in old["schema"]["dates"]]
    absent = dict.fromkeys(["edges", "trend", "rotation", "precisions", "ranges", "intervals"])
    new: Document = (
        old | absent | {"version": 2, "log_link": [], "encoding": encoding(old["encoding"])}
    )
    new["schema"] = old["schema"] | {"dates": dates, "gaps": [], "whole": [], "decimal": None}
    new |= {"family": None, "trims": None}
    new["bounds"] = [old["output_low"], old["output_high"]]
    if (spread := old.get("spread")) is not None:
        new["intervals"] = spread | dict.fromkeys(["floor", "growth", "sparseness"])
        new["intervals"] |= {
            "space": encoding(spread["space"]),
            "column_features": encoding(spread["column_ramps"]),
            "own_features": encoding(spread["own_ramps"]),
        }
    return new


_STEPS = {1: _from_format_1}
