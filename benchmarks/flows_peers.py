"""One chain of steps in DBOS, LangGraph or a bare loop, for `flows.py`. Prints the seconds that the whole run took.

Usage: flows_peers.py bare|dbos|langgraph NORMAL|FULL DATABASE PORT STEPS
"""

# The peers are installed only to run the benchmark.
# mypy: disable-error-code="import-not-found, import-untyped, untyped-decorator, misc"

import functools
import sqlite3
import sys
import time
from collections.abc import Callable
from typing import Any, TypedDict

from flows_server import WARM_UP, exchange

Chain = Callable[[int], int]


class State(TypedDict):
    count: int
    steps: int


def configure(connection: sqlite3.Connection, level: str) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute(f"PRAGMA synchronous = {level}")


def bare_chain(_level: str, _database: str, port: int) -> Chain:
    return lambda steps: functools.reduce(lambda count, _: exchange(port, count), range(steps), 0)


def dbos_chain(level: str, database: str, port: int) -> Chain:
    from dbos import DBOS
    from sqlalchemy import Engine, event

    @event.listens_for(Engine, "connect")
    def connected(connection: sqlite3.Connection, _: Any) -> None:
        configure(connection, level)

    DBOS(config={"name": "flows", "system_database_url": f"sqlite:///{database}", "log_level": "ERROR"})

    @DBOS.step()
    def step(count: int) -> int:
        return exchange(port, count)

    @DBOS.workflow()
    def chain(steps: int) -> int:
        count = 0
        for _ in range(steps):
            count = step(count)
        return count

    DBOS.launch()
    return lambda steps: int(chain(steps))


def langgraph_chain(level: str, database: str, port: int) -> Chain:
    from langchain_core.runnables import RunnableConfig
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    connection = sqlite3.connect(database, check_same_thread=False)
    configure(connection, level)
    # One node in a loop, so that the graph's size adds nothing to a step.
    builder = StateGraph(State)
    builder.add_node("step", lambda state: {"count": exchange(port, state["count"])})
    builder.add_edge(START, "step")
    builder.add_conditional_edges("step", lambda state: "step" if state["count"] < state["steps"] else END)
    graph = builder.compile(checkpointer=SqliteSaver(connection))

    def chain(steps: int) -> int:
        config: RunnableConfig = {"configurable": {"thread_id": str(time.time_ns())}, "recursion_limit": steps + 1}
        return int(graph.invoke(State(count=0, steps=steps), config, durability="sync")["count"])

    return chain


def main() -> None:
    peer, level, database, port, steps = sys.argv[1:]
    chain = {"bare": bare_chain, "dbos": dbos_chain, "langgraph": langgraph_chain}[peer](level, database, int(port))
    chain(WARM_UP)
    began = time.perf_counter()
    count = chain(int(steps))
    seconds = time.perf_counter() - began
    if count != int(steps):
        sys.exit(f"{peer} counted to {count}")
    print(seconds)


if __name__ == "__main__":
    main()
