"""Hands a library to a model through the OpenAI SDK. Usage: openai_agent.py SKILLS MODEL REQUEST"""

import json
import sys

import skillway
from openai import OpenAI, omit
from openai.types.chat import ChatCompletionMessageParam

skills, model, request = sys.argv[1:]
runtime = skillway.Runtime(
    skills, task="example", on_approval=lambda call: input(f"{call.skill} {call.input}? ") == "y"
)
offered = runtime.tools(request, format="openai")

client = OpenAI()
messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": request}]
for _ in range(10):
    message = (
        client.chat.completions.create(model=model, messages=messages, tools=offered.tools or omit).choices[0].message
    )
    calls = [call for call in message.tool_calls or [] if call.type == "function"]
    if not calls:
        print(message.content)
        break
    messages.append(json.loads(message.to_json()))
    for call in calls:
        result = runtime.call_tool(offered, call.function.name, call.function.arguments)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result, ensure_ascii=False)})
