"""Sum one file's costs by resource with DuckDB. Text from the file or the user reaches SQL only as a parameter."""

import csv
import glob
import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb
from duckdb import DuckDBPyConnection as Database

from tagfollow.bills import Columns
from tagfollow.errors import BadInput
from tagfollow.provider import Provider
from tagfollow_cli import clouds

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
_LONGEST_HEADER = 100_000
_PARQUET = "read_parquet($path, hive_partitioning = false)"
_CSV = """read_csv(
    $path, auto_detect = false, hive_partitioning = false, compression = $compression, skip = $skip, header = true,
    columns = $columns, delim = $delimiter, quote = '"', escape = '"', null_padding = $short_lines,
    buffer_size = 8000000
)"""
# Fifteen decimals keep the rounding of a billion lines under a millionth. The lines are first summed by their own text,
# so that the pattern runs once for each resource.
_SUMS = """
WITH lines AS (
    SELECT {resource}::VARCHAR AS name, {currency}::VARCHAR AS unit, {cost}::VARCHAR AS text FROM {source}
), parsed AS (
    SELECT *, TRY_CAST(replace(text, $decimal_mark, '.') AS DECIMAL(38, 15)) AS cost FROM lines
), by_name AS (
    SELECT name, unit, sum(cost) AS cost, min(coalesce(text, '')) FILTER (cost IS NULL) AS no_number,
        bool_or(contains(text, '.')) AS points, bool_or(contains(text, ',')) AS commas
    FROM parsed WHERE cost IS NOT NULL OR trim(concat(text, name, unit)) <> '' GROUP BY name, unit
)
SELECT regexp_extract(lower(trim(coalesce(name, ''))), $resource_id, 1), upper(trim(coalesce(unit, ''))),
    sum(cost), min(no_number), bool_or(points), bool_or(commas), bool_or(name <> '')
FROM by_name GROUP BY 1, 2
"""


class _Positions(NamedTuple):
    resource: int
    cost: int
    currency: int | None


class _CsvHeader(NamedTuple):
    names: list[str]
    delimiter: str
    lines_above: int


class Sum(NamedTuple):
    """The total of the lines for one resource in one currency."""

    resource: str  # empty for the lines that name no resource of this cloud
    currency: str
    cost: Decimal
    no_number: str | None  # a cost among them that could not be read
    has_points: bool
    has_commas: bool
    is_named: bool  # whether any of the lines has a value in the resource column


@contextmanager
def connect() -> Iterator[Database]:
    """Open a database that downloads no extensions, and that spills to a temporary folder to limit its memory."""
    with TemporaryDirectory(prefix="tagfollow-") as spill:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": "640MiB",
            "temp_directory": spill,
            "preserve_insertion_order": False,
        }
        with duckdb.connect(config=settings) as database:
            database.execute("SET threads = least(current_setting('threads'), 8)")  # each needs a share of the memory
            database.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
            yield database


def sums_in(database: Database, path: Path, cloud: Provider) -> list[Sum]:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PK\x03\x04":
        raise BadInput(f"{path} is a zip file or a workbook. Unpack it, or save the sheet as CSV.")
    try:
        if magic == b"PAR1":
            sums = _parquet(database, path, cloud)
        else:
            sums = _csv(database, path, cloud, gzipped=magic.startswith(b"\x1f\x8b"))
    except duckdb.Error as error:
        raise BadInput(
            f"{path} cannot be read: {_cause(error)}\nUse the file as the cloud exported it, or download it again."
        ) from None
    _check(path, sums)
    return sums


def _parquet(database: Database, path: Path, cloud: Provider) -> list[Sum]:
    source = {"path": glob.escape(str(path))}
    names = [name for name, *_ in database.execute(f"DESCRIBE FROM {_PARQUET}", source).fetchall()]
    return _query(database, _PARQUET, source | {"decimal_mark": "."}, _positions(path, names, cloud), cloud)


def _csv(database: Database, path: Path, cloud: Provider, *, gzipped: bool) -> list[Sum]:
    header = _csv_header(path, cloud, gzipped=gzipped)
    columns = _positions(path, header.names, cloud)
    source = {
        "path": glob.escape(str(path)),
        "compression": "gzip" if gzipped else "none",
        "skip": header.lines_above,
        "columns": {f"c{n}": "VARCHAR" for n in range(len(header.names))},
        "delimiter": header.delimiter,
        # A spreadsheet separates by semicolons where the comma is the decimal mark.
        "decimal_mark": "," if header.delimiter == ";" else ".",
    }
    try:
        return _query(database, _CSV, source | {"short_lines": True}, columns, cloud)
    except duckdb.Error as error:
        # DuckDB allows both of these only in a mode where an unclosed quote silently swallows the rest of the file.
        if "null_padding in conjunction with quoted new lines" not in str(error):
            raise
        return _query(database, _CSV, source | {"short_lines": False}, columns, cloud)


def _query(database: Database, source: str, parameters: dict[str, Any], at: _Positions, cloud: Provider) -> list[Sum]:
    columns = {name: "NULL" if index is None else f"#{index + 1}" for name, index in at._asdict().items()}
    query = _SUMS.format(source=source, **columns)
    rows = database.execute(query, parameters | {"resource_id": cloud.bills.resource_id}).fetchall()
    return list(map(Sum._make, rows))


def _cause(error: duckdb.Error) -> str:
    """Return DuckDB's message without the offending line's text, and without advice about DuckDB's own settings."""
    if "state machine" in str(error):
        return "it mixes line endings, or a field contains a stray quote."
    lines = re.split(r"\n\s*(?:Possible |file = |LINE \d)", str(error))[0].strip().splitlines()
    return ". ".join(dict.fromkeys((lines[0].partition("Error: ")[2] or lines[0], lines[-1]) if lines[1:] else lines))


def _check(path: Path, sums: list[Sum]) -> None:
    if no_numbers := [each.no_number for each in sums if each.no_number is not None]:
        raise BadInput(
            f'{path} has a cost that is not a number: "{max(no_numbers)[:80]}". '
            "Use the file as the cloud exported it, or write costs as 1234.56, with no symbol or grouping."
        )
    if any(each.has_points for each in sums) and any(each.has_commas for each in sums):
        raise BadInput(f"{path} has both points and commas in its costs. Write them all as 1234.56, with no grouping.")
    strays = [each for each in sums if each.cost and not (each.currency or each.resource)]
    if strays and any(each.currency for each in sums):
        raise BadInput(
            f"{path} has costs with neither a resource nor a currency. If that is a line of totals, remove it."
        )


def _csv_header(path: Path, cloud: Provider, *, gzipped: bool) -> _CsvHeader:
    """Return the first line that names a cost column. A spreadsheet may have put a title above it."""
    with (gzip.open if gzipped else open)(path, "rt", encoding="utf-8-sig", errors="replace") as text:
        lines = [text.readline(_LONGEST_HEADER) for _ in range(_MOST_TITLE_LINES)]
    if "\0" in lines[0]:
        raise BadInput(f'{path} is neither UTF-8 text nor Parquet. Use the export itself, or save it as "CSV UTF-8".')
    headers = [
        _CsvHeader(next(csv.reader([line], delimiter=delimiter), []), delimiter, number)
        for number, line in enumerate(lines)
        for delimiter in _DELIMITERS
    ]
    for header in headers:
        if any(_format_of(header.names, each) for each in clouds.providers()):
            return header
    raise _no_cost_column(path, cloud)


def _positions(path: Path, names: Sequence[str], cloud: Provider) -> _Positions:
    columns = _format_of(names, cloud)
    cost = _find(names, columns.cost) if columns else None
    if columns is None or cost is None:
        if other := next((each for each in clouds.providers() if _format_of(names, each)), None):
            raise BadInput(f"{path} has the columns of a bill from {other.name}. Give it to `report {other.name}`.")
        raise _no_cost_column(path, cloud)
    if (resource := _find(names, columns.resource)) is None:
        raise BadInput(
            f"{path} has no resource ids: no column is named {' or '.join(columns.resource)}. "
            f"{cloud.bills.how_to_get_ids}"
        )
    return _Positions(resource, cost, _find(names, columns.currency))


def _no_cost_column(path: Path, cloud: Provider) -> BadInput:
    known = " or ".join(name for columns in cloud.bills.columns for name in columns.cost)
    return BadInput(f"{path} is not a bill: no column is named {known}. Give --costs only the cloud's cost exports.")


def _format_of(names: Sequence[str], cloud: Provider) -> Columns | None:
    return next((columns for columns in cloud.bills.columns if _find(names, columns.cost) is not None), None)


def _find(names: Sequence[str], wanted: Iterable[str]) -> int | None:
    folded = list(map(_fold, names))
    return next((folded.index(name) for name in map(_fold, wanted) if name in folded), None)


def _fold(name: str) -> str:
    """Normalise a column name. A translated export gives the English name in brackets."""
    english = re.search(r"\(([^()]+)\)\s*$", name)
    return re.sub(r"[\W_]", "", english[1] if english else name).lower()
