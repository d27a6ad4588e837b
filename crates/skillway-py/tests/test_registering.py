"""What a callable is named and described as, and which may share a name."""

import functools

import pytest
from skillway import SkillwayError

CELL = """
class Shop:
    def __init__(self, owner):
        self.owner = owner

    def balance(self) -> str:
        "Give the balance."
        return self.owner

runtime.skill(Shop(owner).balance, effect="read")
"""


class Shop:
    def __init__(self, owner):
        self.owner = owner

    def balance(self) -> str:
        return self.owner


def echo(text: str) -> str:
    return text


@pytest.mark.parametrize(
    "make",
    [
        lambda owner: Shop(owner).balance,
        lambda owner: functools.partial(echo, owner),
        lambda owner: lambda: owner,
        {
            "A": lambda: "A",
            "B": lambda: "B",
        }.get,
    ],
)
def test_another_function_or_object_cannot_take_a_name(runtime, make):
    register, first = runtime.skill(name="balance", description="Give the balance.", effect="read"), make("A")
    register(first)
    register(first)
    with pytest.raises(SkillwayError, match="`balance` is already the name of .*`name=`"):
        register(make("B"))
    assert runtime.run("balance").data == "A"


def test_a_cell_that_is_run_again_replaces_its_skill(runtime):
    for owner in "AB":
        exec(CELL, {"runtime": runtime, "owner": owner})  # noqa: S102
        assert runtime.run("balance").data == owner
