"""A PostgreSQL of its own that can be restarted, and a relay whose connections can be cut."""

import asyncio
import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path

from databases import Database
from harness import free_port

# PostgreSQL refuses to run as root.
ACCOUNT = "postgres" if os.geteuid() == 0 else None


def program(name: str) -> str:
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda folder: float(folder.parent.name))
    return os.path.join(os.environ.get("SQLGATE_TEST_POSTGRES_BIN", installed[-1] if installed else ""), name)


@dataclass
class Postgres(Database):
    home: Path
    port: int

    def tool(self, name: str, *arguments: str) -> None:
        command = [program(name), "-D", "data", *arguments]
        subprocess.run(command, cwd=self.home, user=ACCOUNT, stdout=subprocess.DEVNULL, check=True)

    def start(self) -> None:
        settings = "--listen_addresses=127.0.0.1 --unix_socket_directories= --fsync=off --max_prepared_transactions=1"
        self.tool("pg_ctl", "start", "-l", "log", "-o", f"-p {self.port} {settings}")

    def restart(self, mode: str) -> None:
        self.tool("pg_ctl", "stop", "-m", mode)
        self.start()


@contextlib.contextmanager
def postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder:
        password, port = secrets.token_hex(12), free_port()
        url = f"postgres://postgres:{password}@127.0.0.1:{port}/postgres?sslmode=disable"
        server = Postgres("postgres", url, Path(folder), port)
        Path(folder, "password").write_text(password)
        if ACCOUNT:
            shutil.chown(folder, ACCOUNT)
        server.tool("initdb", "-U", "postgres", "-A", "md5", "--pwfile", "password", "-E", "UTF8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.tool("pg_ctl", "stop", "-m", "immediate")


class Relay:
    """Passes connections on to a port of loopback. Unlike a restart, a cut leaves the server's queries running."""

    def __init__(self, target: int) -> None:
        self.target, self.port = target, 0
        self.ends: set[asyncio.StreamWriter] = set()

    @classmethod
    @contextlib.asynccontextmanager
    async def to(cls, target: int) -> AsyncIterator["Relay"]:
        relay = cls(target)
        async with await asyncio.start_server(relay.serve, "127.0.0.1", 0) as server:
            relay.port = server.sockets[0].getsockname()[1]
            yield relay
            await relay.cut()
            await asyncio.sleep(0.1)

    async def cut(self) -> None:
        for end in self.ends:
            end.transport.abort()

    async def serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with contextlib.closing(to_client), contextlib.suppress(OSError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self.target)
            with contextlib.closing(to_server):
                await asyncio.gather(self.copy(from_client, to_server), self.copy(from_server, to_client))

    async def copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.ends.add(writer)
        try:
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
            if not writer.is_closing():
                writer.write_eof()
        except OSError:
            writer.transport.abort()
        finally:
            self.ends.discard(writer)
