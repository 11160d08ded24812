"""Runs the scenario in its argument with the official Python client, and prints what it saw as JSON."""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client


async def run(scenario: dict[str, Any]) -> dict[str, Any]:
    """The scenario has the form that client.ts describes."""
    server = scenario["server"]
    user = scenario.get("user")
    questions = []

    async def answer(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        questions.append(params.model_dump(mode="json", by_alias=True, exclude_none=True))
        Path(scenario["user"]["marker"]).touch()
        return types.ElicitResult.model_validate(scenario["user"]["answer"])

    modes = types.ElicitationCapability.model_validate({mode: {} for mode in user["modes"]}) if user else None
    headers = {"X-MCP-Server-Key": server.get("secret", "")}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(
            streamable_http_client(server["url"], http_client=http)
            if "url" in server
            else StdioServerParameters(**server),
            mode="auto" if scenario["revision"] >= "2026-07-28" else "legacy",
            elicitation_callback=answer if user else None,
            elicitation_capabilities=modes,
        ) as client,
    ):
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await client.call_tool(call["name"], call["arguments"]) for call in scenario["calls"]]
        return {
            "revision": client.protocol_version,
            "tools": tools,
            "results": [result.model_dump(mode="json", by_alias=True, exclude_none=True) for result in results],
            "questions": questions,
        }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(run(json.loads(sys.argv[1])))))
