"""A runtime for agent skills. `Runtime` and `AsyncRuntime` are the ways in.

>>> import skillway
>>> runtime = skillway.Runtime("examples/skills")
>>> runtime.ask("How many days are there from 2027-01-02 to 2027-03-15?").reply
'72 days.'
"""

# The `skillway` command passes through this file before each of an agent's prompts, so it imports nothing until a name
# is asked for; not even `typing`.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from ._api import *

    __version__: str
else:

    def __getattr__(name):
        if not name.startswith("_") or name in ("__all__", "__version__"):
            from . import _api, _skillway

            public = {name: getattr(_api, name) for name in _api.__all__}
            globals().update(public, __all__=_api.__all__, __version__=_skillway.VERSION)
            if name in globals():
                return globals()[name]
        raise AttributeError(f"module 'skillway' has no attribute {name!r}")

    def __dir__():
        from . import _api

        return [*_api.__all__, "__version__"]
