"""The one table reader, and the one CSV writer. Rows are numbered as a spreadsheet numbers them."""

import contextlib
import csv
import io
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from teaching_gym.io import sources
from teaching_gym.io.atomic import write_atomically
from teaching_gym.io.cells import protect
from teaching_gym.io.columns import Column, Table, column_of
from teaching_gym.io.headers import Header, Request
from teaching_gym.io.text import read_text

__all__ = ["FilePath", "Table", "TableSource", "encode_table", "format_table", "is_table", "read_table", "write_table"]

FilePath: TypeAlias = str | os.PathLike[str]
TableSource: TypeAlias = Any
"""The path of a CSV, .csv.gz, .xlsx or .parquet file, or a DataFrame."""

_DELIMITERS = ",;\t|"
_AMOUNTS = ("probability", "reward", "amount", "timestamp")  # they seldom repeat, so equal cells are not looked for
_CHUNK = 512  # rows; few enough to be gone before the garbage collector looks at them twice


def is_table(given: object) -> bool:
    """Whether `read_table` takes `given`: a path or a DataFrame."""
    return isinstance(given, str | os.PathLike) or sources.is_frame(given)


def read_table(
    source: TableSource,
    required: Sequence[str],
    optional: Sequence[str] = (),
    headings: Mapping[str, str] | None = None,
) -> Table:
    """Read the named columns of a table, as people save it. Any fault is a ValueError with the file and the row.

    Args:
        source: the path of a CSV, .csv.gz, .xlsx or .parquet file, or a DataFrame.
        required: columns that must be there. An entry such as "lever|state" asks for at least one of them.
        optional: columns that may be there.
        headings: the table's own heading for some of those names.

    >>> write_table("weights.csv", ["State", "Weight"], [("home", "50%")])
    >>> read_table("weights.csv", ["state", "weight"]).numbers("weight")
    array([0.5])
    """
    request = Request(required, optional, headings or {})
    if sources.is_frame(source):
        return _read_columns("the DataFrame", sources.TypedTable(source), request)
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"a table must be a file's path or a DataFrame, not {type(source).__name__}")
    path, suffix = os.fspath(source), Path(source).suffix.lower()
    if suffix in sources.PARQUET:
        return _read_columns(path, sources.ParquetFile(path), request)
    return _read_workbook(path, request) if suffix in sources.WORKBOOKS else _read_csv(path, request)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return CSV text. Numbers keep every digit, None is an empty cell, and no text can run as a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    protected = cache(protect)  # a long table repeats a few names
    writer.writerow(map(protect, header))
    writer.writerows([protected(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()


def encode_table(text: str) -> bytes:
    """Return a table's bytes. Excel reads accents rightly only after a byte-order mark, which ASCII does not need."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def write_table(path: FilePath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file, whole or not at all, as `format_table` gives it. See `read_table` for an example."""
    if Path(path).suffix.lower() in (".gz", *sources.PARQUET, *sources.WORKBOOKS):
        raise ValueError(f"{path}: tables are written as CSV; end the name in .csv")
    write_atomically(path, encode_table(format_table(header, rows)))


def _read_csv(path: str, request: Request) -> Table:
    stream = io.TextIOWrapper(io.BytesIO(read_text(path).encode()), "utf-8", newline="")  # a StringIO is 4x the size

    def rows(delimiter: str) -> Iterator[list[str]]:
        stream.seek(0)
        with contextlib.suppress(csv.Error):  # quotes may make no sense under another delimiter than the file's
            yield from csv.reader(stream, delimiter=delimiter, skipinitialspace=True)

    headers = {delimiter: request.find_header(rows(delimiter)) for delimiter in _DELIMITERS}
    delimiter = max(headers, key=lambda delimiter: headers[delimiter].fit)
    list(islice(rows(delimiter), len(headers[delimiter].above) + 1))  # moves the stream past the header
    body = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    return _read_rows(path, request, headers[delimiter], body, delimiter)


def _read_workbook(path: str, request: Request) -> Table:
    """Read the one sheet that has the required columns."""
    sheets = sources.open_sheets(path)
    headers = {name: request.find_header(sources.sheet_rows(sheet)) for name, sheet in sheets.items()}
    if len(fitting := [name for name, header in headers.items() if header.fit[0] == len(request.needs)]) > 1:
        raise ValueError(f"{path}: the sheets {fitting[0]!r} and {fitting[1]!r} could both be the table; keep one")
    if not sheets:
        raise ValueError(f"{path}: the workbook shows no sheet")
    name = max(headers, key=lambda name: headers[name].fit)
    body = islice(sources.sheet_rows(sheets[name]), len(headers[name].above) + 1, None)
    return _read_rows(path, request, headers[name], body, None)


def _read_columns(name: str, source: sources.TypedTable | sources.ParquetFile, request: Request) -> Table:
    header = request.find_header([source.header])
    places = request.place(name, header)
    columns = {role: source.column(place, as_seconds=role == "timestamp") for role, place in places.items()}
    return _assemble(name, request, header, places, columns, None)


def _read_rows(path: str, request: Request, header: Header, body: Iterator[list[str]], delimiter: str | None) -> Table:
    places = request.place(path, header)
    return _assemble(path, request, header, places, _gather(_chunks(path, body, header, delimiter), places), delimiter)


def _assemble(
    name: str,
    request: Request,
    header: Header,
    places: dict[str, int],
    columns: dict[str, Column],
    delimiter: str | None,
) -> Table:
    """Return the table of the `columns`, without its blank rows."""
    filled = np.any([column.filled for column in columns.values()], axis=0)
    titles = [
        (row, {role: cells[place].strip() for role, place in places.items()})
        for row, cells in enumerate(header.above, 1)
        if len(cells) >= len(header.cells)
    ]
    others = [heading for place, heading in enumerate(header.cells) if heading.strip() and place not in places.values()]
    numbers = len(header.above) + 2 + np.arange(len(filled))
    return Table(name, columns, numbers, delimiter or ",", titles, others, request.renamed(header)).take(filled)


def _chunks(path: str, body: Iterator[list[str]], header: Header, delimiter: str | None) -> Iterator[list[list[str]]]:
    """Yield the rows, each at least as wide as the header's last heading."""
    width = max(place for place, heading in enumerate(header.cells) if heading.strip()) + 1
    first = len(header.above) + 2
    while True:
        chunk: list[list[str]] = []
        try:
            chunk.extend(islice(body, _CHUNK))
        except csv.Error as error:
            raise ValueError(f"{path}, row {first + len(chunk)}: a quotation mark is out of place ({error})") from None
        if not chunk:
            return
        if delimiter and set(map(len, chunk)) != {width}:
            for number, row in enumerate(chunk, first):
                if "".join(row[width:]).strip():
                    raise ValueError(
                        f"{path}, row {number}: more cells than the header has names; "
                        f"a cell that holds {delimiter!r} needs quotation marks"
                    )
                row += [""] * (width - len(row))
        if width > 2 and header.cells in chunk:  # files joined end to end
            chunk = [[""] * width if row == header.cells else row for row in chunk]
        yield chunk
        first += len(chunk)


def _gather(chunks: Iterable[list[list[str]]], places: dict[str, int]) -> dict[str, Column]:
    """Return the columns at `places`. Equal names share a code."""
    seen = {name: defaultdict[str, int](count().__next__) for name in places if name not in _AMOUNTS}
    cells: dict[str, list[Any]] = {name: [] for name in places}
    for chunk in chunks:
        for name, place in places.items():
            cells[name] += map(seen[name].__getitem__ if name in seen else str.strip, map(itemgetter(place), chunk))
    return {
        name: column_of(seen[name], np.array(gathered, np.int64))
        if name in seen
        else Column([cell or None for cell in gathered], np.arange(len(gathered)))
        for name, gathered in cells.items()
    }
