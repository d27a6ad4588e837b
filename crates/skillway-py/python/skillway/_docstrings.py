"""Reads the descriptions of a function and of its parameters from its docstring."""

import re
import unicodedata

SECTION = re.compile(
    r"^(?:(?:Args|Arguments|Parameters|Returns|Raises|Examples?|参数|返回值?|异常|示例)[:：]?$|:param |:return|:raise)",
    re.MULTILINE,
)


def summary(docstring: str) -> str:
    return _unwrapped(SECTION.split(docstring)[0])


def parameter(docstring: str, name: str) -> str:
    """Its entry, with the lines after it that are indented further."""
    entry = rf"^(?= |:param )( *)(?::param )?{re.escape(name)}(?: ?[(（].*?[)）])?(?::(?=\s)|：)(.*(?:\n+\1 +\S.*)*)"
    found = re.search(entry, docstring, re.MULTILINE)
    return _unwrapped(found[2]) if found else ""


def _unwrapped(text: str) -> str:
    joined = ""
    for line in filter(None, (" ".join(line.split()) for line in text.splitlines())):
        joined += line if not joined or (_is_unspaced(joined[-1]) and _is_unspaced(line[0])) else f" {line}"
    return joined


def _is_unspaced(character: str) -> bool:
    """Chinese and Japanese have no space where a line breaks. Korean is as wide, but is broken at its spaces."""
    return unicodedata.east_asian_width(character) in ("W", "F") and "HANGUL" not in unicodedata.name(character, "")
