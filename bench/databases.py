"""Databases on the servers of `scripts/servers`, made and read with each engine's own client."""

import contextlib
import os
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

ENGINES = ("postgres", "mysql", "mariadb", "sqlite", "firebird")


@dataclass
class Database:
    engine: str
    url: str

    def run(self, script: str) -> str:
        """Runs statements that end in semicolons, and gives what the client printed."""
        if self.engine == "sqlite":
            with contextlib.closing(sqlite3.connect(self.url.removeprefix("sqlite://"))) as connection:
                connection.executescript(script)
            return ""
        url = urlsplit(self.url)
        if self.engine == "postgres":
            command = ["psql", "-XqAt", "-vON_ERROR_STOP=1", url._replace(netloc=url.netloc.split("@")[1]).geturl()]
        elif self.engine == "firebird":
            command = ["isql-fb", "-quiet", "-bail", "-charset", "UTF8", firebird_location(url)]
        else:
            address = [f"-h{url.hostname}", f"-P{url.port}", f"-u{url.username}"]
            command = [self.engine, "--no-defaults", "-BN", *address, url.path[1:]]
        login = dict.fromkeys(("PGUSER", "ISC_USER"), url.username or "")
        login |= dict.fromkeys(("PGPASSWORD", "MYSQL_PWD", "ISC_PASSWORD"), url.password or "")
        return subprocess.check_output(command, input=script, text=True, env=os.environ | login).strip()


def firebird_location(url: SplitResult) -> str:
    return f"{url.hostname}/{url.port}:{url.path[1:]}"


@contextlib.contextmanager
def database(engine: str, purpose: str = "bench") -> Iterator[Database]:
    """An empty database that is removed when the block ends."""
    name = f"{purpose}_{os.getpid()}"
    if engine == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            made = Database(engine, f"sqlite://{folder}/{name}.db")
            made.run("VACUUM;")
            yield made
        return
    server = Database(engine, os.environ[f"SQLGATE_TEST_{engine.upper()}_URL"])
    url = urlsplit(server.url)
    if engine == "firebird":
        url = url._replace(path=url.path.replace("main.fdb", f"{name}.fdb"))
        server.run(f"CREATE DATABASE '{firebird_location(url)}' PAGE_SIZE 16384 DEFAULT CHARACTER SET UTF8;")
    else:
        url = url._replace(path=f"/{name}")
        server.run(f"CREATE DATABASE {name};")
    try:
        yield Database(engine, url.geturl())
    finally:
        if engine == "firebird":
            Path(url.path[1:]).unlink()
        else:
            server.run(f"DROP DATABASE {name}{' WITH (FORCE)' if engine == 'postgres' else ''};")
