"""Puts the arguments of a call in the order of the method's parameters."""

import ast
import math
from collections.abc import Mapping, Sequence
from typing import Any

from ._info import MethodInfo, ParameterInfo


def bind(method: MethodInfo, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """The runtime supplies the defaults after the last argument that is given, and this those before it."""
    names = [parameter.name for parameter in method.parameters]
    if len(args) > len(names):
        raise _refusal(method, f"takes at most {len(names)} argument{'s' * (len(names) != 1)}, got {len(args)}")
    count = len(args)
    for name in kwargs:
        if name not in names:
            raise _refusal(method, f"got an unexpected keyword argument {name!r}")
        if names.index(name) < len(args):
            raise _refusal(method, f"got multiple values for argument {name!r}")
        count = max(count, names.index(name) + 1)

    bound = list(args)
    for parameter in method.parameters[len(args) :]:
        if parameter.name in kwargs:
            bound.append(kwargs[parameter.name])
        elif parameter.default is None:
            raise _refusal(method, f"is missing the argument {parameter.name!r}")
        elif len(bound) < count:
            bound.append(_default(method, parameter))
    return bound


def _refusal(method: MethodInfo, cause: str) -> TypeError:
    return TypeError(f"{method.name}() {cause}\n  hint: the method is {method}")


class _Names(ast.NodeTransformer):
    """Replaces the bare words that a default can hold."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        values: dict[str, float | str] = {"inf": math.inf, "nan": math.nan, "cpu": "cpu"}
        return ast.Constant(values[node.id]) if node.id in values else node


def _default(method: MethodInfo, parameter: ParameterInfo) -> Any:
    # Strings are quoted, but not escaped.
    text = parameter.default or ""
    if text.startswith("'"):
        return text[1:-1]
    escaped = text.encode("unicode_escape").decode()
    try:
        return ast.literal_eval(_Names().visit(ast.parse(escaped, mode="eval")))
    except (SyntaxError, ValueError):
        cause = f"needs the argument {parameter.name!r} when a later one is given, since its default is no literal"
        raise _refusal(method, cause) from None
