"""Hands a library to a LangGraph graph. Usage: langgraph_agent.py SKILLS MODEL REQUEST"""

import json
import sys
from typing import Any

import skillway
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

skills, model_name, request = sys.argv[1:]
runtime = skillway.Runtime(
    skills, task="example", on_approval=lambda call: input(f"{call.skill} {call.input}? ") == "y"
)
offered = runtime.tools(request, format="openai")
chat = ChatOpenAI(model=model_name)
model = chat.bind_tools(offered.tools) if offered.tools else chat


def think(state: MessagesState) -> dict[str, Any]:
    return {"messages": [model.invoke(state["messages"])]}


def act(state: MessagesState) -> dict[str, Any]:
    message = state["messages"][-1]
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    results = [(call["id"], runtime.call_tool(offered, call["name"], call["args"])) for call in calls]
    return {
        "messages": [
            ToolMessage(json.dumps(result, ensure_ascii=False), tool_call_id=call_id) for call_id, result in results
        ]
    }


graph = StateGraph(MessagesState).add_node("model", think).add_node("tools", act)
graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
print(graph.compile().invoke(MessagesState(messages=[HumanMessage(request)]))["messages"][-1].text)
