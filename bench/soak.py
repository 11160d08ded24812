"""Mixed reads, writes and cancellations on many connections, while PostgreSQL restarts and its connections are cut.

It fails on growing memory, a leaked connection or file, an orphaned query, a lost audit event, an answer that is wrong,
and a write that is not in the database exactly as often as it was reported.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import crowd
from crowd import Connection, Reply
from fragile import Postgres, Relay, postgres
from harness import ADMIN_TOKEN, BINARY, Server, configured, serve

KEYS = [f"agent{n}" for n in range(10)]
ADMIN = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
# The prepared transaction keeps its lock across restarts. So a query on `held` takes no CPU, and never ends by itself.
TABLES = """
CREATE TABLE item AS SELECT n AS id, 'item ' || n AS name FROM generate_series(1, 100000) n;
ALTER TABLE item ADD PRIMARY KEY (id);
CREATE TABLE ledger (id bigserial PRIMARY KEY, mark bigint NOT NULL);
CREATE TABLE tally AS SELECT n AS id, 0 AS writes FROM generate_series(0, 9999) n;
ALTER TABLE tally ADD PRIMARY KEY (id);
CREATE TABLE held (id integer);
BEGIN; LOCK held; PREPARE TRANSACTION 'held';
"""
OURS = "FROM pg_stat_activity WHERE application_name = 'sqlgate'"
# Every client gives up within a second, so a query this old is one that nobody waits for.
ORPHANS = f"SELECT count(*) {OURS} AND state <> 'idle' AND now() - xact_start > interval '15 seconds';"
# What a call may answer during a disturbance, and for so many seconds after it.
DISTURBED, RECOVERY = {"database.unavailable", "database.cancelled"}, 3.0


class Soak:
    def __init__(self, server: Server, database: Postgres, relay: Relay, options: argparse.Namespace) -> None:
        self.server, self.database, self.relay, self.options = server, database, relay, options
        self.end = time.monotonic() + options.seconds
        self.calm_from = 0.0
        # Each call has a number in a comment, by which its event is found.
        self.marks = itertools.count(1)
        self.answered: set[int] = set()
        self.requests: dict[int, str] = {}
        self.reported: dict[int, str] = {}
        self.seen: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)
        self.memory: list[float] = []

    def check(self, holds: bool, fault: str) -> None:
        if not holds:
            self.faults[fault] += 1

    def note(self, kind: str, mark: int, reply: Reply, expected: str, started: float) -> bool:
        outcome = reply.outcome()
        self.answered.add(mark)
        self.seen[f"{kind}: {outcome}"] += 1
        excused = outcome in DISTURBED and started < self.calm_from
        self.check(outcome == expected or excused, f"a {kind} was answered {outcome}")
        return outcome == expected

    async def read(self, client: "Client") -> None:
        mark, first, started = next(self.marks), client.random.randrange(1, 90000), time.monotonic()
        count = 1000 if client.random.random() < 0.02 else 1
        sql = f"/*{mark}*/ SELECT id, name FROM item WHERE id BETWEEN {first} AND {first + count - 1} ORDER BY id"
        reply = await client.connection.ask(client.call(sql, mark))
        if self.note("read", mark, reply, "rows", started):
            expected = [[n, f"item {n}"] for n in range(first, first + count)]
            self.check(reply.result()["rows"] == expected, "a read gave other rows")

    async def write(self, client: "Client") -> None:
        mark, started = next(self.marks), time.monotonic()
        sql = f"/*{mark}*/ INSERT INTO ledger (mark) VALUES ({mark});"
        sql += f"UPDATE tally SET writes = writes + 1 WHERE id = {mark % 10000}"
        reply = await client.connection.ask(crowd.call(client.key, sql, crowd.WRITE))
        if not self.note("write", mark, reply, "pending", started):
            return
        self.requests[mark] = reply.result()["requestId"]
        approve = crowd.head(ADMIN, 0, f"POST /api/v1/approvals/{self.requests[mark]}/approve")
        if client.random.random() < 0.1:
            await client.abandon(approve, 0.02)
        # Two approvers at once, and perhaps a third who has left, must commit it once.
        for decided in await asyncio.gather(client.connection.ask(approve), crowd.ask_once(self.server.port, approve)):
            status = json.loads(decided.body)["status"]
            self.seen[f"approval: {status}"] += 1
            fine = status in ("committed", "approved", "committing") or started < self.calm_from
            self.check(decided.status == 200 and fine, f"an approval was answered {status}")
            if status in ("committed", "failed", "stale"):
                self.check(self.reported.setdefault(mark, status) == status, "two approvers were told different things")

    async def cancel(self, client: "Client") -> None:
        mark = next(self.marks)
        # Half are given up at once, to meet the query while it connects or starts.
        call, wait = client.call(f"/*{mark}*/ SELECT id FROM held", mark), client.random.choice([0.005, 0.5])
        if not client.session or client.random.random() < 0.3:
            self.seen["closed connections"] += 1
            return await client.abandon(call, wait)
        self.seen["cancellations"] += 1
        await client.connection.send(call)
        # The stream's head says that the session has the call. An earlier cancellation would be for nothing.
        await client.connection.reader.readuntil(b"\r\n\r\n")
        await asyncio.sleep(client.random.uniform(0, wait))
        cancellation = crowd.notification(client.key, client.session, "cancelled", {"requestId": mark})
        self.check((await crowd.ask_once(self.server.port, cancellation)).status == 202, "a cancellation was refused")
        await client.connection.reader.readuntil(b"0\r\n\r\n")

    async def work(self, number: int) -> None:
        client = Client(self.server.port, number, await Connection.open(self.server.port))
        pause = self.options.connections / self.options.rate
        while time.monotonic() < self.end:
            await asyncio.sleep(client.random.uniform(0, 2 * pause))
            act, started = client.random.choices([self.read, self.write, self.cancel], [92, 4, 4])[0], time.monotonic()
            try:
                async with asyncio.timeout(60):
                    # Every fourth client keeps sessions, and now and then begins a new one.
                    if number % 4 == 0 and (not client.session or client.random.random() < 0.01):
                        await client.renew_session()
                    await act(client)
            except (*crowd.CLOSED, TimeoutError) as error:
                self.check(False, f"a {act.__name__} got no answer: {type(error).__name__}")
                await client.reconnect()
            self.seconds[act.__name__].append(time.monotonic() - started)
        client.connection.close()

    async def disturb(self) -> None:
        kinds: dict[str, Callable[[], Awaitable[object]]] = {
            "cuts": self.relay.cut,
            "fast restarts": lambda: asyncio.to_thread(self.database.restart, "fast"),
            "terminations": lambda: asyncio.to_thread(self.database.run, f"SELECT pg_terminate_backend(pid) {OURS};"),
            "crashes": lambda: asyncio.to_thread(self.database.restart, "immediate"),
        }
        # After a cut there is time for an orphan to show, before a restart would hide it.
        for name, act in itertools.cycle(kinds.items()):
            if time.monotonic() + 30 > self.end:
                return
            await asyncio.sleep(22)
            self.calm_from = float("inf")
            await act()
            self.calm_from = time.monotonic() + RECOVERY
            self.seen[name] += 1

    async def watch(self) -> None:
        while time.monotonic() < self.end:
            await asyncio.sleep(2)
            self.memory.append(self.server.mebibytes())
            if time.monotonic() > self.calm_from:
                with contextlib.suppress(subprocess.CalledProcessError):
                    self.check(await asyncio.to_thread(self.database.run, ORPHANS) == "0", "a query was orphaned")

    async def metric(self, name: str) -> int:
        text = (await crowd.ask_once(self.server.port, crowd.head(ADMIN, 0, "GET /api/v1/metrics"))).body.decode()
        return round(sum(map(float, re.findall(rf"^sqlgate_{name}\b\S* (\S+)$", text, re.MULTILINE))))

    def sockets(self) -> tuple[int, int]:
        """How many of the server's descriptors are sockets, and how many are not."""
        kinds: Counter[bool] = Counter()
        for descriptor in Path(f"/proc/{self.server.process.pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                kinds[os.readlink(descriptor).startswith("socket:")] += 1
        return kinds[True], kinds[False]

    async def run(self) -> int:
        """Gives how many calls the server counted."""
        await asyncio.sleep(1)
        sockets, files = self.sockets()
        await asyncio.gather(self.disturb(), self.watch(), *map(self.work, range(self.options.connections)))
        # Longer than the pool gives a connection to be cleaned up.
        await asyncio.sleep(12)
        (sockets_now, files_now), idle = self.sockets(), await self.metric("pool_idle")
        states = Counter(self.database.run(f"SELECT state {OURS};").splitlines())
        print(
            f"at rest: {idle} pooled connections, {dict(states)} in the database, {sockets_now - sockets} more sockets"
        )
        print(f"other descriptors: {files} at the start, {files_now} at the end")
        self.check(await self.metric("pool_in_use") == 0, "a place in the pool was never given back")
        self.check(states == Counter(idle=idle), "the database has other connections than the pool")
        self.check(sockets_now - sockets == idle, "a socket was leaked")
        # The admin store opens its readers when it first needs them.
        self.check(files_now <= files + 16, "a file was leaked")
        self.check_memory()
        await self.check_writes()
        return await self.metric("calls_total")

    def check_memory(self) -> None:
        size = len(self.memory) // 4
        quarters = [statistics.median(self.memory[n * size : (n + 1) * size]) for n in range(4)]
        shown = ", ".join(f"{quarter:.0f}" for quarter in quarters)
        print(f"memory by quarter: {shown} MiB, peak {self.server.mebibytes('VmHWM'):.0f} MiB")
        self.check(quarters[3] <= quarters[1] * 1.15, "memory grew by over 15% after the second quarter")

    async def check_writes(self) -> None:
        stored = Counter(map(int, self.database.run("SELECT mark FROM ledger;").split()))
        tallied = int(self.database.run("SELECT sum(writes) FROM tally;"))
        self.check(tallied == stored.total(), "a batch was committed in part")
        self.check(stored.keys() <= self.requests.keys(), "a write that nobody approved was committed")
        for mark, request in self.requests.items():
            reply = await crowd.ask_once(self.server.port, crowd.head(ADMIN, 0, f"GET /api/v1/approvals/{request}"))
            status = json.loads(reply.body)["status"]
            self.seen[f"write in the end: {status}"] += 1
            self.check(self.reported.setdefault(mark, status) == status, "a write's outcome changed")
            times = {"committed": [1], "outcome_unknown": [0, 1], "failed": [0], "stale": [0], "pending": [0]}
            self.check(stored[mark] in times.get(status, []), f"a write that is {status} was made {stored[mark]} times")

    def check_audit(self, config: Path, counted: int) -> None:
        calls: Counter[int] = Counter()
        commits: Counter[str] = Counter()
        audit = [BINARY, "audit", "--config", str(config)]
        with subprocess.Popen([*audit, "export"], stdout=subprocess.PIPE) as export:
            for event in map(json.loads, export.stdout or ()):
                if event["kind"] == "call":
                    calls[int(event["sql"].split("*")[1])] += 1
                elif event["verdict"] == "committed":
                    commits[event["requestId"]] += 1
        print(f"audit: {calls.total()} calls of {counted} counted, and {commits.total()} commits")
        self.check(calls.total() == counted and self.answered <= calls.keys(), "a call's event was lost")
        self.check(calls.total() == len(calls), "a call has two events")
        committed = Counter(self.requests[mark] for mark, status in self.reported.items() if status == "committed")
        self.check(commits == committed, "the audit has other commits than were reported")
        self.check(subprocess.call([*audit, "verify"]) == 0, "the audit does not verify")


class Client:
    def __init__(self, port: int, number: int, connection: Connection) -> None:
        self.port, self.connection, self.session = port, connection, ""
        self.key, self.random = KEYS[number % len(KEYS)], random.Random(number)

    def call(self, sql: str, mark: int) -> bytes:
        return crowd.session_call(self.key, self.session, sql, mark) if self.session else crowd.call(self.key, sql)

    async def renew_session(self) -> None:
        if self.session:
            await self.connection.ask(crowd.head(crowd.session_headers(self.key, self.session), 0, "DELETE /mcp"))
        self.session = await self.connection.open_session(self.key)

    async def reconnect(self) -> None:
        self.connection.close()
        self.connection = await Connection.open(self.port)

    async def abandon(self, request: bytes, within: float) -> None:
        await self.connection.send(request)
        await asyncio.sleep(self.random.uniform(0, within))
        await self.reconnect()


async def soak(options: argparse.Namespace, database: Postgres) -> Counter[str]:
    database.run(TABLES)
    async with Relay.to(database.port) as relay:
        key = {"database": "soak", "tables": ["*"], "write_tables": ["ledger", "tally"], "approval": "inbox"}
        settings = {
            # No timeout may end a query that a cancellation missed.
            "policy": {"requests_per_minute": 0, "max_concurrent": 64, "timeout_seconds": 3600},
            "databases": {"soak": {"url": database.url.replace(f":{database.port}/", f":{relay.port}/")}},
            "keys": dict.fromkeys(KEYS, key),
        }
        with configured(settings) as config:
            with serve(config) as server:
                run = Soak(server, database, relay, options)
                counted = await run.run()
            run.check(server.process.returncode == 0, "the server did not stop cleanly")
            run.check("panicked" not in config.with_name("log").read_text(), "the server panicked")
            run.check_audit(config, counted)
    for name, count in sorted(run.seen.items()):
        print(f"{count:9} {name}")
    for name, seconds in sorted(run.seconds.items()):
        print(
            f"a {name} took {statistics.median(seconds) * 1000:.1f} ms at the median, and {max(seconds):.1f} s at most"
        )
    return run.faults


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--seconds", type=int, default=1200, help="the length; 120 or more has every disturbance")
    parser.add_argument("--connections", type=int, default=500, help="how many clients there are")
    parser.add_argument("--rate", type=int, default=500, help="calls a second, of all clients together")
    options = parser.parse_args(argv)
    crowd.allow_many_files()
    with postgres() as database:
        faults = asyncio.run(soak(options, database))
    for fault, count in faults.items():
        print(f"FAILED: {fault} ({count} times)")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
