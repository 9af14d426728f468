"""Drives the server through a whole debugging run with the official Python MCP SDK, 1.x or 2.x.

Usage: drive.py SERVER PROGRAM
"""

import asyncio
import contextlib
import sys
from importlib.metadata import version

import mcp
from mcp.client.stdio import stdio_client

RUN = [
    ("debug_start", {}, "[状态:已启动]"),
    ("debug_load", {"executable_path": sys.argv[2]}, "[状态:已加载]"),
    ("debug_set_breakpoint", {"location": "price", "condition": "line.quantity == 4"}, "breakpoint 1"),
    ("debug_run", {}, 'line = {code="n-2", quantity=4}'),
    ("debug_step_over", {}, "product = nullptr"),
    ("debug_evaluate", {"expression": 'catalogue["B-7"]->cents'}, "= 12"),
    ("debug_continue", {}, "crashed: SIGSEGV"),
    ("debug_get_program_output", {}, "N-2: 170 cents so far"),
    ("debug_stop", {}, "[状态:未启动]"),
]


@contextlib.asynccontextmanager
async def connect(server):
    if hasattr(mcp, "Client"):
        async with mcp.Client(stdio_client(server)) as client:
            assert client.protocol_version == "2026-07-28"
            yield client
    else:
        async with stdio_client(server) as streams, mcp.ClientSession(*streams) as session:
            await session.initialize()
            yield session


async def drive(backend):
    async with connect(mcp.StdioServerParameters(command=sys.argv[1], args=["--backend", backend])) as client:
        assert len((await client.list_tools()).tools) == 40
        assert len((await client.list_prompts()).prompts) == 3
        for tool, arguments, expected in RUN:
            text = (await client.call_tool(tool, arguments)).content[0].text
            assert expected in text, text
        refusal = (await client.call_tool("debug_continue", {})).model_dump(by_alias=True)
        assert refusal["isError"]
    print(f"ok: Python SDK {version('mcp')} on {backend}")


for name in ("gdb", "lldb"):
    asyncio.run(asyncio.wait_for(drive(name), 120))
