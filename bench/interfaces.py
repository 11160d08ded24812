"""The ways in which a user reaches sqlgate, each with one persistent client."""

import contextlib
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

from harness import BINARY, Json, Server, tool_call, tool_headers


class Http:
    def __init__(self, server: Server, key: str) -> None:
        self.client, self.key = server.connect(), key

    def call(self, tool: str, arguments: Json) -> bytes:
        body = json.dumps(tool_call(tool, arguments)).encode()
        return self.client.send("POST", "/mcp", body, tool_headers(self.key, tool))[1]


class Stdio:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.input, self.output = process.stdin, process.stdout

    def call(self, tool: str, arguments: Json) -> bytes:
        self.input.write(json.dumps(tool_call(tool, arguments)).encode() + b"\n")
        self.input.flush()
        return self.output.readline()


@contextlib.contextmanager
def stdio(config: Path, key: str) -> Iterator[Stdio]:
    command = [BINARY, "stdio", "--config", str(config), "--key", key]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=1 << 20) as process:
        yield Stdio(process)


def shell(*arguments: str | Path, stdin: str = "") -> bytes:
    return subprocess.check_output([BINARY, *arguments], input=stdin.encode(), stderr=subprocess.DEVNULL)


class Console:
    """Signed in as the first administrator, through the link in the server's log."""

    def __init__(self, server: Server, log: Path) -> None:
        self.client = server.connect()
        self.headers: dict[str, str] = {}
        link = re.findall(r"/welcome\?token=\S+", log.read_text())[-1]
        token = re.findall(r'name="csrf" value="([^"]+)"', self.page(link).decode())[0]
        form = urlencode({"csrf": token, "email": "admin@example.com", "password": "only for this benchmark"})
        self.send("POST", link, form.encode(), 303)

    def page(self, path: str) -> bytes:
        return self.send("GET", path, None, 200)

    def send(self, method: str, path: str, body: bytes | None, expected: int) -> bytes:
        status, reply = self.client.send(method, path, body, self.headers)
        if status != expected:
            raise RuntimeError(f"{method} {path}: {status}")
        cookies = self.client.response.headers.get_all("Set-Cookie")
        if cookies:
            self.headers["Cookie"] = "; ".join(cookie.split(";")[0] for cookie in cookies)
        return reply
