"""Threads, signals, forks and the interpreter's exit."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import skillway


def test_calls_from_many_threads_run_at_once(runtime):
    everyone = threading.Barrier(8)

    @runtime.skill(effect="read", timeout="30s")
    def meet(number: int) -> int:
        """Wait for the others."""
        everyone.wait(20)
        return number

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda number: runtime.run("meet", {"number": number}).unwrap(), range(32))) == [
            *range(32)
        ]


def test_more_runs_than_open_files_take_turns_even_when_they_nest(python):
    assert python("""
        import asyncio, resource

        resource.setrlimit(resource.RLIMIT_NOFILE, (400, 400))
        runtime.skill(lambda: 1, name="inner", description="Answer.", effect="read", timeout="50s")

        @runtime.skill(effect="read", pool="cpu", timeout="50s")
        async def outer() -> int:
            "Ask another."
            return (await runtime.aio.run("inner")).unwrap()

        async def main():
            print(sum(run.unwrap() for run in await asyncio.gather(*(runtime.aio.run("outer") for _ in range(500)))))

        asyncio.run(main())
    """) == ["500"]


def test_old_runs_are_pruned(home):
    (home / "config.toml").write_text('[retention]\nruns = "1ms"\n')
    deadline, first = time.monotonic() + 20, skillway.Runtime([]).run("nothing").trace_id
    while first in [run.trace_id for run in skillway.Runtime([]).runs(limit=10_000)]:
        assert time.monotonic() < deadline
        skillway.Runtime([]).run("nothing")


def test_ctrl_c_cancels_the_run(python, write_skill):
    write_skill("slow", {"run": {"command": ["sleep", "100"]}, "timeout": "100s"})
    assert python("""
        import os, signal, threading, time

        def interrupt():
            while not runtime.runs(status="running"):
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        try:
            runtime.run("slow")
        except KeyboardInterrupt:
            print(runtime.runs()[0].error_code)
    """) == ["cancelled"]


@pytest.mark.parametrize(("effect", "code"), [("read", "cancelled"), ("write", "outcome_unknown")])
def test_cancelling_a_task_cancels_the_run(runtime, effect, code):
    async def main():
        started = asyncio.Event()

        @runtime.skill(effect=effect, timeout="30s")
        async def slow() -> None:
            """Wait."""
            started.set()
            await asyncio.sleep(30)

        task = asyncio.create_task(runtime.aio.run("slow", yes=True))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert runtime.runs()[0].error_code == code


def test_the_interpreter_exits_with_work_under_way(python):
    assert python("""
        import asyncio, threading, time

        runtime.skill(lambda: time.sleep(1000), name="stuck", description="Wait.", effect="read", timeout="10ms")
        runtime.skill(lambda: 1, name="quick", description="Answer.", effect="read")
        print(runtime.run("stuck").error.code)

        def keep_calling():
            while True:
                runtime.run("quick")

        async def keep_awaiting():
            while True:
                await runtime.aio.run("quick")

        for work in [keep_calling, keep_calling, lambda: asyncio.run(keep_awaiting())]:
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
    """) == ["timeout"]


def test_a_fork_works_before_the_first_call_and_says_why_not_after(python):
    assert python("""
        import os, sys

        runtime.skill(lambda: "ran", name="quick", description="Answer.", effect="read")

        def in_child(work):
            if os.fork() == 0:
                try:
                    print(work())
                except skillway.SkillwayError as error:
                    print("forked" in error.message)
                sys.exit()
            assert os.wait()[1] == 0

        in_child(lambda: runtime.run("quick").data)
        runtime.run("quick").unwrap()
        in_child(lambda: runtime.run("quick").data)
        in_child(skillway.Runtime)
        print(runtime.run("quick").data)
    """) == ["ran", "True", "True", "ran"]


def test_a_loop_that_ends_after_a_cancelled_call_logs_nothing(python):
    assert python("""
        import asyncio, threading

        async def main():
            started = asyncio.Event()

            @runtime.skill(effect="read", timeout="30s")
            async def slow() -> None:
                "Wait."
                started.set()
                await asyncio.sleep(30)

            task = asyncio.create_task(runtime.aio.run("slow"))
            await started.wait()
            task.cancel()
            await asyncio.wait([task])

        asyncio.run(main())
        for thread in threading.enumerate():
            if thread.name == "skillway-function":
                thread.join()
        print(runtime.runs()[0].error_code)
    """) == ["cancelled"]
