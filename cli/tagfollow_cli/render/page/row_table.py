"""The data of a page's table, and the groups of its rows that the summary links to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from tagfollow.model import Tags
from tagfollow_cli.text import plain, shown

Cell = str | tuple[str, ...]


class Column(NamedTuple):
    name: str  # in the address; the script knows `resource`, `vm`, `gib` and `cost`
    label: str
    style: Literal["text", "kind", "id", "number", "money", "prose"] = "text"
    empty: str = ""  # what an empty cell reads as
    unit: str = ""  # of its sum


class RowTable:
    def __init__(
        self,
        columns: Sequence[Column],
        rows: Iterable[tuple[object, Sequence[Cell]]],
        vm_tags: Mapping[str, Tags],
        place_names: Mapping[str, str],
    ) -> None:
        """Each row is the report's own record, by which a group names it, and its cells."""
        self.columns = columns
        self._place_names = _told_apart(place_names)
        self._texts: dict[Cell, int] = {}
        self._groups: dict[str, list[int]] = {}
        self._rows: list[list[int]] = []
        self._numbers: dict[int, int] = {}  # by identity, since two records can be equal
        for record, cells in rows:
            self._numbers[id(record)] = len(self._rows)
            self._rows.append([self._index(cell) for cell in cells])
        self._vms = [
            (plain(vm), [(self._index(shown(key)), self._index(shown(value))) for key, value in tags.items()])
            for vm, tags in vm_tags.items()
        ]

    def __len__(self) -> int:
        return len(self._rows)

    def place_name(self, place: str) -> str:
        return self._place_names.get(place, place)

    def link(self, title: str, records: Iterable[object]) -> str | None:
        """The address that opens exactly these records' rows, if there are any."""
        numbers, title = sorted(self._numbers[id(record)] for record in records), plain(title)
        if not numbers:
            return None
        names = (title if attempt == 1 else f"{title} ({attempt})" for attempt in count(1))
        return self.where(group=next(name for name in names if self._groups.setdefault(name, numbers) == numbers))

    @staticmethod
    def where(**cells: str) -> str:
        """The address that opens the rows with these cells, by the columns' names."""
        return "#" + urlencode({column: plain(text) for column, text in cells.items()})

    def data(self) -> dict[str, object]:
        """For the script, once every link is made. A cell is an index into `texts`, since ids and messages repeat."""
        return {
            "columns": [column._asdict() for column in self.columns],
            "texts": [plain(cell) if isinstance(cell, str) else "\n".join(map(plain, cell)) for cell in self._texts],
            "rows": self._rows,
            "groups": list(self._groups.items()),
            "vms": self._vms,
            "placeNames": list(self._place_names.items()),
        }

    def _index(self, cell: Cell) -> int:
        return self._texts.setdefault(cell, len(self._texts))


def _told_apart(names: Mapping[str, str]) -> dict[str, str]:
    """Subscriptions can share a name, such as the offer's "Pay-As-You-Go"."""
    uses = Counter(names.values())
    return {id: plain(name if uses[name] == 1 else f"{name} ({id})") for id, name in names.items()}


def tag_cell(text: str | None) -> str:
    return "" if text is None else shown(text)


def size_cell(gib: int) -> str:
    return str(gib) if gib else ""
