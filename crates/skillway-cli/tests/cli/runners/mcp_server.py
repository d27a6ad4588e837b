"""A server from the official SDK: on standard input, or over HTTP when a file for its port is named."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("test")


@server.tool()
def add(a: int, b: int) -> dict[str, int]:
    return {"sum": a + b}


@server.tool(structured_output=False)
def key(context: Context) -> str:
    request = context.request_context.request
    return "key " + (request.headers["x-key"] if request else os.environ["KEY"])


@server.tool()
def refuse() -> str:
    raise ToolError("no such order")


@server.tool()
async def hang(log: str) -> str:
    child = await asyncio.create_subprocess_exec("sleep", "600")
    Path(log).write_text(f"{os.getpid()} {child.pid}")
    await asyncio.sleep(600)
    return "late"


if len(sys.argv) > 1:
    listener = socket.create_server(("127.0.0.1", 0))
    Path(sys.argv[1]).write_text(str(listener.getsockname()[1]))
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
