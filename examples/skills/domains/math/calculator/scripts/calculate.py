"""Evaluates arithmetic by walking its syntax tree. Fixed precision bounds the work of every operation."""

from __future__ import annotations

import ast
import decimal
import operator
import re
import unicodedata
from collections.abc import Callable, Mapping
from decimal import Decimal

from skill_io import SkillError, serve

SHOWN_DIGITS = 50
# The further digits absorb rounding, so that 1 / 3 * 3 is 1.
WORKING = decimal.Context(
    prec=SHOWN_DIGITS + 10,
    Emax=300,
    Emin=-300,
    traps=[decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow, decimal.Underflow],
)
SYMBOLS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**", "π": "pi"})
CONSTANTS = {
    "pi": Decimal("3.14159265358979323846264338327950288419716939937510582097494"),
    "e": Decimal(1).exp(WORKING),
}


def floor(value: Decimal) -> Decimal:
    return value.to_integral_value(decimal.ROUND_FLOOR)


def modulo(left: Decimal, right: Decimal) -> Decimal:
    """Has the sign of the divisor, which Decimal's own remainder does not."""
    rest = left % right
    return rest + right if rest and (rest < 0) != (right < 0) else rest


FUNCTIONS: dict[str, Callable[[Decimal], Decimal]] = {
    "sqrt": Decimal.sqrt,
    "abs": Decimal.copy_abs,
    "exp": Decimal.exp,
    "ln": Decimal.ln,
    "log10": Decimal.log10,
    "floor": floor,
    "ceil": lambda value: -floor(-value),
}
OPERATORS: dict[type[ast.operator], Callable[[Decimal, Decimal], Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda left, right: floor(left / right),
    ast.Mod: modulo,
    ast.Pow: operator.pow,
}


def normalise(expression: str) -> str:
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹]+", r"^\g<0>", expression)
    text = " ".join(unicodedata.normalize("NFKC", text).translate(SYMBOLS).split()).rstrip("=? ")
    text = re.sub(r"(?<![\d.,])[1-9]\d{0,2}(,\d{3})+(?![\d,])", lambda number: number[0].replace(",", ""), text)
    text = re.sub(r"(?<![\w.])0+(?=\d)", "", text)
    # A percent sign that touches its number and has no operand after it is a percentage.
    return re.sub(r"([\d.]+)%(?!\s*[\w.(])", r"(\1/100)", text)


def evaluate(node: ast.expr, source: str) -> Decimal:
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        # From the text, because the parser has already rounded a fraction to binary.
        return Decimal(node.value if isinstance(node.value, int) else ast.get_source_segment(source, node) or "")
    if isinstance(node, ast.Name) and node.id in CONSTANTS:
        return CONSTANTS[node.id]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, (ast.UAdd, ast.USub)):
        value = evaluate(node.operand, source)
        return -value if isinstance(node.op, ast.USub) else value
    if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
        return OPERATORS[type(node.op)](evaluate(node.left, source), evaluate(node.right, source))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        function = FUNCTIONS.get(node.func.id)
        if function and len(node.args) == 1 and not node.keywords:
            return function(+evaluate(node.args[0], source))
    raise SkillError("BAD_EXPRESSION", f"`{ast.get_source_segment(source, node)}` is not arithmetic")


def calculate(request: Mapping[str, str]) -> dict[str, object]:
    source = normalise(request["expression"])
    try:
        if "#" in source:
            raise SyntaxError("a comment would hide the rest")
        with decimal.localcontext(WORKING) as context:
            value = evaluate(ast.parse(source, mode="eval").body, source)
            context.prec = SHOWN_DIGITS
            value = (value + 0).normalize()
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise SkillError("BAD_EXPRESSION", f"`{source}` is not an arithmetic expression") from error
    except (decimal.Overflow, decimal.Underflow) as error:
        raise SkillError("OUT_OF_RANGE", "a value is beyond 1e300, or nearer to zero than 1e-300") from error
    except ArithmeticError as error:
        raise SkillError("UNDEFINED", f"`{source}` has no value") from error
    if not value.is_finite():
        raise SkillError("UNDEFINED", f"`{source}` has no value")
    text = f"{value:f}" if abs(value.adjusted()) < SHOWN_DIGITS else f"{value:e}"
    is_integer = value == value.to_integral_value() and abs(value) < 2**63
    return {"result": int(value) if is_integer else float(value), "text": text}


if __name__ == "__main__":
    serve(calculate)
