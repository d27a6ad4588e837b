"""Who a call is made for."""

import pytest
import skillway


def test_a_view_with_a_caller_does_not_act_for_the_systems_user(runtime):
    assert runtime.with_context(caller="web").context.user is None
    assert runtime.with_context(user="ada").with_context(caller="web").context.user == "ada"


def test_none_clears_and_what_is_left_out_stays(runtime):
    runtime.skill(lambda: 1, name="write", description="Write.")
    ada = runtime.with_context(user="ada", task="one", on_approval=lambda _: True)
    assert ada.with_context(user=None).context == ada.context | {"user": None}
    assert ada.with_context(task=None).context == ada.context | {"task": None}
    assert ada.with_context(user=None).run("write").status == "success"
    assert ada.with_context(on_approval=None).run("write").status == "needs_approval"


@pytest.mark.parametrize("opened", [{}, {"caller": "web"}])
def test_a_functions_own_calls_are_for_its_user(opened):
    runtime = skillway.Runtime([], **opened)
    runtime.skill(lambda: skillway.current_call().context, name="who", description="Say who.", effect="read")

    @runtime.skill(effect="read")
    async def outer() -> list:
        """Ask who, more often than the loop guard allows."""
        views = [*[runtime] * 4, runtime.with_context(user="bob"), runtime.with_context(user=None)]
        return [(await view.aio.run("who")).unwrap() for view in views]

    seen = runtime.with_context(caller="web", user="ada", timezone="Asia/Tokyo", task="one").run("outer").unwrap()
    assert [context.get("user") for context in seen] == [*["ada"] * 4, "bob", None]
    assert {(context["caller"], context["timezone"]) for context in seen} == {("web", "Asia/Tokyo")}
