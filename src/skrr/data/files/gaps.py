"""Tell whether a word such as NA, in a column of text, is a gap or a value such as a region."""

import pyarrow as pa
import pyarrow.compute as pc

from skrr.data.files.tables import Table

_NAMES = pa.array(["na", "nan", "null"])  # the other words for a gap name nothing


def settle_words(table: Table, texts: list[int]) -> list[str]:
    """Keep the words that the table shows to be values. Return a note on each of the others.

    It shows so if the word is in quotes, or its column leaves gaps empty, and no column of
    numbers has it.
    """
    if not table.delimiter:
        return []
    found = {at: words for at in texts if (words := _words(table, at))}
    others = [at for at in range(len(table.names)) if found and at not in texts]
    among_numbers = {word for at in others for word in _words(table, at)}
    for at, words in found.items():
        has_empty = pc.any(pc.equal(table.cells(at).fill_null(""), "")).as_py()
        shown = words if has_empty and len(words) == 1 else words & table.quoted
        table.conventions.kept |= shown - among_numbers
    return [
        f"{word!r} in column {table.names[at]!r} was taken as missing; if it is a value, give "
        f"--keep {word}"
        for at, words in found.items()
        for word in sorted(words - table.conventions.kept)
    ]


def _words(table: Table, position: int) -> set[str]:
    if table.columns[position].type != pa.string():
        return set()
    cells = pc.utf8_trim_whitespace(table.columns[position])
    return set(pc.unique(cells.filter(pc.is_in(pc.utf8_lower(cells), _NAMES))).to_pylist())
