"""An HTTP client for asyncio, for the benchmarks that hold many connections and misbehave on some of them."""

import asyncio
import json
import resource
from dataclasses import dataclass

from harness import Json, tool_call, tool_headers, tool_result

QUERY, WRITE = "execute_query_sql", "execute_dml_sql"
# What a connection that the server has closed can raise.
CLOSED = (OSError, asyncio.IncompleteReadError)


def allow_many_files() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def head(headers: dict[str, str], length: int, line: str = "POST /mcp") -> bytes:
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{line} HTTP/1.1\r\nHost: localhost\r\n{fields}Content-Length: {length}\r\n\r\n".encode()


def request(headers: dict[str, str], message: Json) -> bytes:
    body = json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode()
    return head(headers, len(body)) + body


def call(key: str, sql: str, tool: str = QUERY) -> bytes:
    return request(tool_headers(key, tool), tool_call(tool, {"sql": sql}))


def session_headers(key: str, session: str = "") -> dict[str, str]:
    """For the revision 2025-11-25, whose clients keep a session."""
    shared = {name: value for name, value in tool_headers(key, "").items() if not name.lower().startswith("mcp-")}
    return shared | ({"Mcp-Session-Id": session} if session else {})


def initialize(key: str, client: str = "bench") -> bytes:
    params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": client, "version": "1"}}
    return request(session_headers(key), {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})


def session_call(key: str, session: str, sql: str, number: int) -> bytes:
    params = {"name": QUERY, "arguments": {"sql": sql}}
    message = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
    return request(session_headers(key, session), message)


def notification(key: str, session: str, name: str, params: Json) -> bytes:
    message = {"jsonrpc": "2.0", "method": f"notifications/{name}", "params": params}
    return request(session_headers(key, session), message)


@dataclass
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes

    def result(self) -> Json:
        """What the tool gave, whether it came alone or as the last event of a stream."""
        is_stream = self.headers["content-type"] == "text/event-stream"
        return tool_result(self.body.rpartition(b"data:")[2].partition(b"\n")[0] if is_stream else self.body)

    def outcome(self) -> str:
        """An HTTP status, an error's code, a write's status, or how a result ended."""
        if self.status != 200:
            return str(self.status)
        if b'"content"' not in self.body[:200] + self.body[-200:]:
            return "answered"
        result = self.result()
        return str(result.get("error", {}).get("code") or result.get("status") or result.get("truncatedBy", "rows"))


@dataclass
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def open(cls, port: int) -> "Connection":
        return cls(*await asyncio.open_connection("127.0.0.1", port))

    async def send(self, data: bytes) -> None:
        # In parts, or each connection would copy all that it cannot send yet.
        for start in range(0, len(data), 1 << 18):
            self.writer.write(data[start : start + (1 << 18)])
            await self.writer.drain()

    async def reply(self) -> Reply:
        status, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        parts = [await self.reader.readexactly(int(headers.get("content-length", 0)))]
        while "transfer-encoding" in headers:
            length = int(await self.reader.readuntil(b"\r\n"), 16)
            parts.append((await self.reader.readexactly(length + 2))[:-2])
            if not length:
                break
        return Reply(int(status.split()[1]), headers, b"".join(parts))

    async def ask(self, data: bytes) -> Reply:
        await self.send(data)
        return await self.reply()

    async def open_session(self, key: str) -> str:
        session = (await self.ask(initialize(key))).headers["mcp-session-id"]
        await self.ask(notification(key, session, "initialized", {}))
        return session

    def close(self) -> None:
        self.writer.transport.abort()


async def ask_once(port: int, data: bytes) -> Reply:
    connection = await Connection.open(port)
    try:
        return await connection.ask(data)
    finally:
        connection.close()
