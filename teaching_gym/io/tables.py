"""The one table reader, and the one CSV writer. Rows are numbered as a spreadsheet numbers them."""

import contextlib
import csv
import difflib
import io
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from operator import itemgetter
from typing import Any, TextIO, TypeAlias

import numpy as np

from teaching_gym.io.atomic import write_atomically
from teaching_gym.io.cells import protect, unprotect
from teaching_gym.io.columns import Column, Table, merged
from teaching_gym.io.text import read_text

__all__ = ["Column", "FilePath", "Table", "encode_table", "format_table", "read_table", "write_table"]

FilePath: TypeAlias = str | os.PathLike[str]

_DELIMITERS = ",;\t|"
_AMOUNTS = ("probability", "reward", "amount")
_MOST_TITLE_ROWS = 50
_CHUNK = 512  # rows; few enough to be gone before the garbage collector looks at them twice


def read_table(path: FilePath, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Read the named columns of a CSV file, as people save it. Any fault is a ValueError with the file and the row.

    An entry of `required` such as "lever|state" asks for at least one of those columns.
    """
    stream = io.TextIOWrapper(io.BytesIO(read_text(path).encode()), "utf-8", newline="")  # a StringIO is 4x the size
    choices = [entry.split("|") for entry in required]
    wanted = [*(name for choice in choices for name in choice), *optional]
    delimiter, above, header = _find_header(path, stream, choices)
    first = len(above) + 2
    places = _place_columns(f"{path}, row {first - 1}", header, wanted)
    stream.seek(0)
    deque(islice(_reader(stream, delimiter), first - 1), 0)
    columns = _gather(_chunks(path, _reader(stream, delimiter, strict=True), first, header), places)
    filled = np.any([column.filled for column in columns.values()], axis=0)
    titles = [
        (row, {name: cells[place].strip() for name, place in places.items()})
        for row, cells in enumerate(above, 1)
        if len(cells) >= len(header)
    ]
    others = [heading for place, heading in enumerate(header) if heading.strip() and place not in places.values()]
    return Table(str(path), columns, first + np.arange(len(filled)), delimiter, titles, others).take(filled)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return CSV text. Numbers keep every digit, None is an empty cell, and no text can run as a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(protect, header))
    writer.writerows([protect(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()


def encode_table(text: str) -> bytes:
    """Return a table's bytes. Excel reads accents rightly only after a byte-order mark, which ASCII does not need."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def write_table(path: FilePath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file atomically, as `format_table` gives it."""
    write_atomically(path, encode_table(format_table(header, rows)))


def _reader(stream: TextIO, delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _find_header(path: FilePath, stream: TextIO, choices: list[list[str]]) -> tuple[str, list[list[str]], list[str]]:
    """Return the delimiter, the rows above the header, and the header."""
    nearest: tuple[tuple[int, int], int, list[str]] = ((0, 0), 0, [])
    best = None
    for delimiter in _DELIMITERS:
        stream.seek(0)
        above: list[list[str]] = []
        with contextlib.suppress(csv.Error):  # quotes may make no sense under another delimiter than the file's
            for row in islice(_reader(stream, delimiter), _MOST_TITLE_ROWS + 1):
                keys = set(map(_key, row))
                merit = (sum(any(_key(name) in keys for name in choice) for choice in choices), len(keys - {""}))
                if merit > nearest[0] and (merit[0] or not nearest[0][0]):
                    nearest, best = (merit, len(above) + 1, row), (delimiter, above.copy())
                if merit[0] == len(choices) and merit[1] > 1:
                    break
                above.append(row)
    (matched, _), number, header = nearest
    if best is None:
        raise ValueError(f"{path}: the file is empty")
    if matched < len(choices):
        keys = set(map(_key, header))
        missing = [" or ".join(choice) for choice in choices if not any(_key(name) in keys for name in choice)]
        shown = ", ".join(repr(cell[:40]) for cell in header[:12])
        raise ValueError(f"{path}, row {number}: no column named {', '.join(missing)}; the header holds {shown}")
    return *best, header


def _place_columns(where: str, header: list[str], wanted: list[str]) -> dict[str, int]:
    keys, by_key = list(map(_key, header)), {_key(name): name for name in wanted}
    absent = [key for key in by_key if key not in keys]
    for heading, key in zip(header, keys, strict=True):
        if key in by_key and keys.count(key) > 1:
            raise ValueError(f"{where}: two columns are named {by_key[key]}")
        alike = [name for name in absent if abs(len(name) - len(key)) <= 1]  # "country" is no misspelt "count"
        if key not in by_key and (near := difflib.get_close_matches(key, alike, 1, 0.8)):
            raise ValueError(
                f"{where}: is the column {heading!r} meant to be {by_key[near[0]]!r}? Rename it either way"
            )
    return {name: keys.index(key) for key, name in by_key.items() if key in keys}


def _chunks(path: FilePath, reader: Any, first: int, header: list[str]) -> Iterator[list[list[str]]]:
    """Yield the rows, each at least as wide as the header's last heading."""
    width = max(place for place, heading in enumerate(header) if heading.strip()) + 1
    while True:
        chunk: list[list[str]] = []
        try:
            chunk.extend(islice(reader, _CHUNK))
        except csv.Error as error:
            raise ValueError(f"{path}, row {first + len(chunk)}: a quotation mark is out of place ({error})") from None
        if not chunk:
            return
        if set(map(len, chunk)) != {width}:
            for number, row in enumerate(chunk, first):
                if "".join(row[width:]).strip():
                    raise ValueError(
                        f"{path}, row {number}: more cells than the header has names; "
                        f"a cell that holds {reader.dialect.delimiter!r} needs quotation marks"
                    )
                row += [""] * (width - len(row))
        if width > 2 and header in chunk:  # files joined end to end
            chunk = [[""] * width if row == header else row for row in chunk]
        yield chunk
        first += len(chunk)


def _gather(chunks: Iterable[list[list[str]]], places: dict[str, int]) -> dict[str, Column]:
    """Return the columns at `places`. Equal names share a code; amounts seldom repeat, so they are not compared."""
    seen = {name: defaultdict[str, int](count().__next__) for name in places if name not in _AMOUNTS}
    cells: dict[str, list[Any]] = {name: [] for name in places}
    for chunk in chunks:
        for name, place in places.items():
            cells[name] += map(seen[name].__getitem__ if name in seen else str.strip, map(itemgetter(place), chunk))
    columns = {}
    for name, gathered in cells.items():
        if name in seen:
            names = [unprotect(cell) if cell else None for cell in map(str.strip, seen[name])]
            columns[name] = merged(names, np.array(gathered, np.int64))
        else:
            columns[name] = Column([cell or None for cell in gathered], np.arange(len(gathered)))
    return columns
