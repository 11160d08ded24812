"""Throughput and memory beside Google's MCP Toolbox, on one PostgreSQL database, in alternating rounds.

sqlgate runs with authentication, a table allowlist and the audit. Toolbox has none of them.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from databases import database
from fixtures import load_ledger
from harness import Server, configured, free_port, listening, serve, tool_call, tool_headers

TOOL = "execute_query_sql"
POOL = 16
MOST_MEMORY = 0.5


@dataclass
class Load:
    name: str
    sql: str
    connections: int
    goal: float


# `load.lua` puts a random id in place of ID.
LOADS = (
    Load("One row by key", "SELECT * FROM entry WHERE id = ID", 16, 2.5),
    Load(
        "A join of 21 rows, grouped",
        "SELECT a.branch, max(e.memo) AS memo, sum(e.amount) AS amount FROM entry e JOIN account a "
        "ON a.id = e.account_id WHERE e.id BETWEEN ID AND ID + 20 GROUP BY a.branch ORDER BY a.branch",
        16,
        1.5,
    ),
    Load("1,000 rows", "SELECT * FROM entry WHERE id >= ID ORDER BY id LIMIT 1000", 1, 5),
)


@dataclass
class Round:
    rate: float
    cpu_microseconds: float


def measure(server: Server, load: Load, seconds: int) -> Round:
    headers = [f"-H{name}: {value}" for name, value in tool_headers("bench", TOOL).items()]
    options = ["-t1", f"-c{load.connections}", f"-d{seconds}", f"-s{Path(__file__).with_name('load.lua')}", *headers]
    body = json.dumps(tool_call(TOOL, {"sql": load.sql}))
    cpu_before = server.cpu_seconds()
    report = subprocess.check_output(["wrk", *options, f"http://127.0.0.1:{server.port}/mcp", "--", body])
    calls, answered, microseconds = map(int, report.splitlines()[-1].split())
    if not 0 < answered == calls:
        sys.exit(f"{load.name}: only {answered} of {calls} calls gave rows")
    return Round(calls * 1e6 / microseconds, (server.cpu_seconds() - cpu_before) * 1e6 / calls)


def toolbox(url: str, folder: Path) -> contextlib.AbstractContextManager[Server]:
    place, port = urlsplit(url), free_port()
    documents = (
        {
            "kind": "source",
            "name": "ledger",
            "type": "postgres",
            "host": place.hostname,
            "port": str(place.port),
            "database": place.path[1:],
            "user": place.username,
            "password": place.password,
            "queryParams": {"sslmode": "disable", "pool_max_conns": str(POOL)},
        },
        {"kind": "tool", "name": TOOL, "type": "postgres-execute-sql", "source": "ledger", "description": "Runs SQL"},
    )
    config = folder / "toolbox.yaml"
    config.write_text("\n---\n".join(map(json.dumps, documents)))
    quiet = ["--log-level=WARN", "--disable-reload", "--disable-version-check"]
    command = [os.environ["TOOLBOX"], f"--config={config}", "--address=127.0.0.1", f"--port={port}", *quiet]
    return listening(command, port, folder / "toolbox.log")


def compare(ours: Server, theirs: Server, rounds: int, seconds: int) -> bool:
    print("| Call | Connections | sqlgate, calls a second | Toolbox | Multiple | Goal | CPU a call: sqlgate, Toolbox |")
    print("|---" * 7 + "|")
    met = True
    for load in LOADS:
        # The first pair only warms both up.
        pairs = [(measure(ours, load, seconds), measure(theirs, load, seconds)) for _ in range(rounds + 1)][1:]
        multiple = median(a.rate / b.rate for a, b in pairs)
        rates = " | ".join(f"{median(pair[side].rate for pair in pairs):,.0f}" for side in (0, 1))
        cpu = ", ".join(f"{median(pair[side].cpu_microseconds for pair in pairs):,.0f} µs" for side in (0, 1))
        print(f"| {load.name} | {load.connections} | {rates} | {multiple:.2f} | {load.goal:g} | {cpu} |", flush=True)
        met &= multiple >= load.goal
    peak, their_peak = ours.mebibytes("VmHWM"), theirs.mebibytes("VmHWM")
    print(f"\nPeak memory: {peak:.0f} MiB against {their_peak:.0f}, {peak / their_peak:.2f} times (goal {MOST_MEMORY})")
    return met and peak <= their_peak * MOST_MEMORY


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench compare", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2, help="of each round")
    options = parser.parse_args(argv)
    with database("postgres") as ledger:
        load_ledger(ledger)
        settings = {
            "policy": {"requests_per_minute": 0, "max_result_bytes": 1 << 20},
            "databases": {"ledger": {"url": ledger.url, "pool_size": POOL}},
            "keys": {"bench": {"database": "ledger", "tables": ["entry", "account"]}},
        }
        with configured(settings) as config, serve(config) as ours, toolbox(ledger.url, config.parent) as theirs:
            return 0 if compare(ours, theirs, options.rounds, options.seconds) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
