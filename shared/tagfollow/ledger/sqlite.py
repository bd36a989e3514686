"""The ledger in a SQLite file, for use without a deployment. One file can serve many places."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from tagfollow.cloud.pace import batches

from .store import FORMAT, Ledger, Row, RowKind, Swap, ledger_error, new_revision, too_new

LOCK_SECONDS = 10.0
_APPLICATION_ID = int.from_bytes(b"tagf")
_SCHEMA = """
CREATE TABLE rows (
    scope TEXT, kind TEXT, key TEXT, body TEXT NOT NULL, revision TEXT NOT NULL, PRIMARY KEY (scope, kind, key)
) WITHOUT ROWID
"""
_SELECT = "SELECT key, body, revision FROM rows WHERE scope = ? AND kind = ? AND "
_PAGE = 500


class SqliteLedger(Ledger):
    def __init__(self, path: str | Path, place: str) -> None:
        self.name, self._path, self.place = str(path), Path(path).expanduser(), place

    def get(self, kind: RowKind, keys: Collection[str]) -> dict[str, Row]:
        with self._open() as db:
            return {row.key: row for batch in batches(keys, _PAGE) for row in self._select(db, kind, batch)}

    def scan(self, kind: RowKind, start: str = "", stop: str = "") -> Iterator[Row]:
        """Read a page at a time, so that no lock is held while the caller works."""
        after = ""
        while True:
            with self._open() as db:
                query = f"{_SELECT} key > ? AND key >= ? AND (? = '' OR key < ?) ORDER BY key LIMIT {_PAGE}"
                page = db.execute(query, (self.place, kind, after, start, stop, stop)).fetchall()
            yield from map(Row._make, page)
            if len(page) < _PAGE:
                return
            after = page[-1][0]

    def swap(self, kind: RowKind, swaps: Sequence[Swap]) -> dict[str, str]:
        if not swaps:
            return {}
        with self._open(write=True) as db:
            keys = batches((swap.key for swap in swaps), _PAGE)
            stored = {row.key: row.revision for batch in keys for row in self._select(db, kind, batch)}
            bodies = {swap.key: swap.body for swap in swaps if stored.get(swap.key) == swap.revision}
            return self._write(db, kind, bodies)

    def put(self, kind: RowKind, bodies: Mapping[str, str | None]) -> None:
        if bodies:
            with self._open(write=True) as db:
                self._write(db, kind, bodies)

    def places(self) -> list[str]:
        with self._open() as db:
            return [place for (place,) in db.execute("SELECT DISTINCT scope FROM rows ORDER BY scope")]

    def _select(self, db: sqlite3.Connection, kind: RowKind, keys: list[str]) -> Iterator[Row]:
        return map(Row._make, db.execute(f"{_SELECT} key IN ({','.join('?' * len(keys))})", (self.place, kind, *keys)))

    def _write(self, db: sqlite3.Connection, kind: RowKind, bodies: Mapping[str, str | None]) -> dict[str, str]:
        revisions = {key: new_revision() for key in bodies}
        for key, body in bodies.items():
            if body is None:
                db.execute("DELETE FROM rows WHERE scope = ? AND kind = ? AND key = ?", (self.place, kind, key))
            else:
                db.execute("REPLACE INTO rows VALUES (?, ?, ?, ?, ?)", (self.place, kind, key, body, revisions[key]))
        return revisions

    @contextmanager
    def _open(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Open a transaction. A read neither creates the file nor changes it."""
        path = self._path if write or self._path.exists() else ":memory:"
        try:
            with closing(sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None)) as db:
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                if db.execute("SELECT 1 FROM sqlite_master").fetchone():
                    self._check(db)
                elif write:
                    db.execute(_SCHEMA)
                    db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                    db.execute(f"PRAGMA user_version = {FORMAT}")
                else:
                    db.execute(_SCHEMA.replace("TABLE", "TEMP TABLE"))
                yield db
                db.execute("COMMIT")
        except sqlite3.Error as error:
            raise ledger_error(self._path.name, str(error)) from None

    def _check(self, db: sqlite3.Connection) -> None:
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise ledger_error(self._path.name, "it is another program's database")
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise too_new(version)
