"""What a callable is named and described as, and which may share a name."""

import functools
from dataclasses import dataclass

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


def described(runtime):
    tool = runtime.tools(format="anthropic").tools[0]
    fields = tool["input_schema"]["properties"]
    return tool["name"], tool["description"], {name: field.get("description") for name, field in fields.items()}


@pytest.mark.parametrize(
    "entries",
    [
        "Args:\n    city: Where to\n        look: a town.\n    days (int):\n        How far.\n\nReturns:\n    Text.",
        ":param city: Where to\n    look: a town.\n:param days: How far.\n:return: Text.",
    ],
)
def test_a_parameters_description_may_be_wrapped(runtime, entries):
    def weather(city: str, days: int): ...

    weather.__doc__ = f"Forecast.\n\n{entries}"
    runtime.skill(weather)
    assert described(runtime) == ("weather", "Forecast.", {"city": "Where to look: a town.", "days": "How far."})


def test_a_docstring_may_be_chinese(runtime):
    @runtime.skill
    def weather(城市: str):
        """查询一个城市的
        天气。

        参数：
            城市：要查询的，
                城市名称。
        """

    assert described(runtime) == ("weather", "查询一个城市的天气。", {"城市": "要查询的，城市名称。"})


def test_an_object_goes_by_its_class(runtime):
    class RefundSKUOrder:
        """Refund an order."""

        def __call__(self, order: str):
            """:param order: Its number."""

    @dataclass
    class Silent:
        def __call__(self): ...

    runtime.skill(RefundSKUOrder())
    assert described(runtime) == ("refund-sku-order", "Refund an order.", {"order": "Its number."})
    with pytest.raises(SkillwayError, match="needs a description"):
        runtime.skill(Silent())
