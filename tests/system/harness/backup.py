"""PostgreSQL's own programs: a dump, its restore, and a standby."""

import shutil
from pathlib import Path

import psycopg

from harness.programs import run
from harness.servers import Postgres


def program(name):
    found = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    return max(found, key=lambda path: float(path.parts[-3]), default=None) or shutil.which(name)


def dump(s):
    path = s.folder / f"backup-{len(list(s.folder.glob('backup-*')))}"
    run(program("pg_dump"), "--format=custom", "--file", path, s.database, check=True)
    return path


def restore(s, path):
    """Into a new database, which takes the place of the old one all at once."""
    address = s.postgres.create_database(f"{s.prefix}_new")
    run(program("pg_restore"), "--dbname", address, path, check=True)
    s.disconnect()
    with psycopg.connect(s.postgres.address(), autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {s.prefix} WITH (FORCE)")
        connection.execute(f"ALTER DATABASE {s.prefix}_new RENAME TO {s.prefix}")


def restore_in_place(s, path):
    """The tables are made anew under the connections that are open."""
    options = "--clean", "--single-transaction", "--dbname", s.database
    run(program("pg_restore"), *options, path, check=True)


def standby_of(primary, folder):
    (folder / "postgres").mkdir(parents=True)
    options = "--write-recovery-conf", "--checkpoint=fast", "--no-sync"
    data = folder / "postgres/data"
    run(program("pg_basebackup"), "-d", primary.address(), "-D", data, *options, check=True)
    standby = Postgres(folder)
    standby.password = primary.password
    return standby.wait()
