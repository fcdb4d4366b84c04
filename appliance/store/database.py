"""Opening the records' database at the schema version that this code expects."""

import importlib
import shutil
import sqlite3
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from appliance.schema.errors import ApplianceError, BadInput
from appliance.system.extras import cluster_module
from appliance.system.files import keep_private
from appliance.system.home import read_only

REVISION = "0002"

_POSTGRES_DEFAULTS = {
    "connect_timeout": "3",
    # Without these, a server that vanishes holds a query for a quarter of an hour.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
    "client_encoding": "utf8",
}
_DAMAGED = "it is damaged. Restore it from a backup"
_NOT_WRITABLE = "it cannot be written. Check its owner and mode, and its folder's"
_SQLITE_TROUBLES = {
    sqlite3.SQLITE_FULL: "the disk is full. Free some space, and retry",
    sqlite3.SQLITE_IOERR: "the disk is full or failing. Check it, and retry",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_READONLY: _NOT_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: _NOT_WRITABLE,
}


def open_sqlite(path: Path) -> sa.Engine:
    """The database in `path`, created or migrated as needed."""
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), connect_args={"timeout": 60})
    sa.event.listen(engine, "before_cursor_execute", _with_storable_text, retval=True)

    @sa.event.listens_for(engine, "connect")
    def _configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None
        connection.execute("PRAGMA synchronous=NORMAL")

    @sa.event.listens_for(engine, "begin")
    def _begin(connection: sa.Connection) -> None:
        # A transaction that reads and then writes would otherwise fail at once beside another writer.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    @sa.event.listens_for(engine, "handle_error")
    def _explain(context: sa.engine.ExceptionContext) -> None:
        code = getattr(context.original_exception, "sqlite_errorcode", 0) & 0xFF
        if trouble := _SQLITE_TROUBLES.get(code):
            raise ApplianceError(f"Cannot use the database {path}: {trouble}.")

    with FileLock(f"{path}.lock"):
        # SQLite gives the files beside a database the database's mode.
        if not path.exists():
            path.touch(0o600)
        for file in _with_log(path):
            with suppress(OSError):
                keep_private(file)
        with engine.connect() as connection:
            found = _revision(connection)
        if found != REVISION:
            with engine.raw_connection() as raw, suppress(sqlite3.OperationalError):
                # Where this fails, so does the next step, which says why.
                raw.cursor().execute("PRAGMA journal_mode=WAL")
            with engine.begin() as connection:
                _migrate(connection)
    return engine


def open_sqlite_copy(path: Path, folder: Path) -> sa.Engine:
    """A database that cannot be written, read from a copy in `folder`. It refuses every change.

    In place, SQLite could neither take in its write-ahead log nor migrate an earlier release's tables.
    """
    for file in filter(Path.exists, _with_log(path)):
        shutil.copyfile(file, folder / file.name)
    engine = open_sqlite(folder / path.name)

    @sa.event.listens_for(engine, "before_cursor_execute")
    def _refuse(_connection: object, _cursor: object, statement: str, *_: object) -> None:
        if statement.startswith(("INSERT", "UPDATE", "DELETE")):
            raise read_only(path.parent)

    return engine


def open_postgres(url: str) -> sa.Engine:
    """The database at `url`, migrated as needed. Any number of processes may call this at once."""
    try:
        address = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        address = None
    if address is None or address.get_backend_name() not in ("postgres", "postgresql"):
        raise BadInput(
            "APPLIANCE_DATABASE_URL is not a Postgres URL. Write postgresql://USER:PASSWORD@HOST:PORT/NAME."
        )
    cluster_module("psycopg", "Postgres")
    address = address.set(drivername="postgresql+psycopg", query=_POSTGRES_DEFAULTS | dict(address.query))
    engine = sa.create_engine(address, pool_pre_ping=True, max_overflow=25, hide_parameters=True)
    sa.event.listen(engine, "before_cursor_execute", _with_storable_text, retval=True)
    with engine.begin() as connection:
        take_turn(connection, "migrations")
        if _revision(connection) != REVISION:
            _migrate(connection)
    return engine


def take_turn(db: sa.Connection, name: str) -> None:
    """Hold off other transactions that give this name, until this one ends. SQLite's all take turns."""
    if db.dialect.name == "postgresql":
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(f"appliance {name}".encode()))))


def insert_new(db: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows, and pass over those whose key is taken."""
    if rows:
        dialect = importlib.import_module(f"sqlalchemy.dialects.{db.dialect.name}")
        db.execute(dialect.insert(table).on_conflict_do_nothing(), rows)


def _with_log(path: Path) -> tuple[Path, Path]:
    return path, path.with_name(f"{path.name}-wal")


def _with_storable_text(
    _connection: object, _cursor: object, statement: str, parameters: Any, *_: object
) -> tuple[str, Any]:
    return statement, _storable(parameters)


def _storable(value: Any) -> Any:
    """Postgres takes no NUL, and neither database a lone surrogate. JSON has both escaped already."""
    if isinstance(value, str):
        text = value if value.isascii() else value.encode(errors="backslashreplace").decode()
        return text.replace("\0", "\\x00") if "\0" in text else text
    if isinstance(value, dict):
        return {name: _storable(part) for name, part in value.items()}
    if isinstance(value, list):
        return list(map(_storable, value))
    return tuple(map(_storable, value)) if isinstance(value, tuple) else value


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if found and found > REVISION:
        raise BadInput(
            f"The store has format {found}, and this appliance reads up to {REVISION}. Upgrade the appliance."
        )
    return found


def _migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "appliance.store:migrations")
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
