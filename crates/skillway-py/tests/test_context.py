"""Who a call is made for."""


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
