"""Lets a test drive the official Python client: `bridge.py REVISION COMMAND...`, with JSON-RPC lines on the standard streams."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters, types


def say(**message):
    print(json.dumps(message), flush=True)


def dump(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def main(revision, command, *args):
    replies = asyncio.Queue()

    async def dialog(_context, params):
        say(id="dialog", method="elicitation/create", params=dump(params))
        return types.ElicitResult(**await replies.get())

    async def notice(message):
        if isinstance(message, types.ToolListChangedNotification):
            say(method=message.method)

    async def listen(ready):
        async with client.listen(tools_list_changed=True) as changes:
            ready.set()
            async for _ in changes:
                say(method="notifications/tools/list_changed")

    async def answer(request):
        params = request["params"]
        match request["method"]:
            case "initialize":
                result = {
                    "protocolVersion": client.protocol_version,
                    "instructions": client.instructions,
                }
            case "tools/list":
                result = dump(await client.list_tools())
            case "tools/call":
                result = dump(await client.call_tool(params["name"], params["arguments"]))
            case "prompts/get":
                result = dump(await client.get_prompt(params["name"], params["arguments"]))
            case "resources/read":
                result = dump(await client.read_resource(params["uri"]))
        say(id=request["id"], result=result)

    is_modern = revision >= "2026"
    server = command if "://" in command else StdioServerParameters(command=command, args=args, env=dict(os.environ))
    client = Client(
        server,
        mode="auto" if is_modern else "legacy",
        elicitation_callback=dialog,
        message_handler=None if is_modern else notice,
    )
    async with client, asyncio.TaskGroup() as group:
        tasks = {}
        if is_modern:
            ready = asyncio.Event()
            tasks["listen"] = group.create_task(listen(ready))
            await ready.wait()
        while line := await asyncio.to_thread(sys.stdin.readline):
            message = json.loads(line)
            if "result" in message:
                replies.put_nowait(message["result"])
            elif "id" in message:
                tasks[message["id"]] = group.create_task(answer(message))
            elif message["method"] == "notifications/cancelled":
                tasks[message["params"]["requestId"]].cancel()
        for task in tasks.values():
            task.cancel()


asyncio.run(main(*sys.argv[1:]))
