"""Hands a library to a model through the Anthropic SDK, with asyncio. Usage: anthropic_agent.py SKILLS MODEL REQUEST"""

import asyncio
import json
import sys

import skillway
from anthropic import AsyncAnthropic
from anthropic.types import MessageParam, ToolResultBlockParam


def confirm(call: skillway.Approval) -> bool:
    # It blocks the loop, so that calls made at once are asked about one at a time.
    return input(f"{call.skill} {call.input}? ") == "y"


async def main(skills: str, model: str, request: str) -> None:
    runtime = skillway.AsyncRuntime(skills, task="example", on_approval=confirm)
    offered = await runtime.tools(request, format="anthropic")

    client = AsyncAnthropic()
    messages: list[MessageParam] = [{"role": "user", "content": request}]
    for _ in range(10):
        message = await client.messages.create(model=model, max_tokens=1024, messages=messages, tools=offered.tools)
        calls = [block for block in message.content if block.type == "tool_use"]
        if not calls:
            print(*(block.text for block in message.content if block.type == "text"))
            break
        results = await asyncio.gather(*(runtime.call_tool(offered, call.name, call.input) for call in calls))
        blocks = [
            ToolResultBlockParam(
                type="tool_result", tool_use_id=call.id, content=json.dumps(result, ensure_ascii=False)
            )
            for call, result in zip(calls, results)
        ]
        messages += [{"role": "assistant", "content": message.content}, {"role": "user", "content": blocks}]


asyncio.run(main(*sys.argv[1:]))
